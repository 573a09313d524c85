//! How many workers there should be.

mod preserve_n;
mod queue_length;

use serde::Deserialize;

use self::preserve_n::PreserveN;
use self::queue_length::QueueLength;
use crate::model::{NodeId, Time};

/// A worker that is booting or taking jobs. Times are as this controller saw them.
#[derive(Clone, Debug)]
pub struct Worker {
    pub id: NodeId,
    pub busy: u32,
    /// Absent while it boots.
    pub ready_since: Option<Time>,
    pub idle_since: Option<Time>,
}

#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    pub now: Time,
    pub waiting: u64,
    pub running: u64,
    pub slots: u32,
    /// Oldest first.
    pub workers: &'a [Worker],
    /// The size that `reconfigure-n` asked for.
    pub target: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// The controller picks any workers that must go.
    Size(u32),
    Change {
        launch: u32,
        remove: Vec<NodeId>,
    },
}

/// Whatever a policy remembers dies with its controller.
pub trait Policy {
    fn decide(&mut self, situation: &Situation<'_>) -> Decision;
}

/// The plan's `controller.policy`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PolicyPlan {
    PreserveN(PreserveN),
    QueueLength(QueueLength),
    External(External),
}

/// Someone else scales the pool.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct External {
    /// The replay starts once this many workers have appeared.
    pub min: u32,
}

impl Default for PolicyPlan {
    fn default() -> Self {
        Self::PreserveN(PreserveN::default())
    }
}

impl PolicyPlan {
    pub fn name(&self) -> &'static str {
        match self {
            Self::PreserveN(_) => "preserve-n",
            Self::QueueLength(_) => "queue-length",
            Self::External(_) => "external",
        }
    }

    /// The size that the pool reaches before second 0.
    pub fn initial_size(&self) -> u32 {
        match self {
            Self::PreserveN(policy) => policy.n,
            Self::QueueLength(policy) => policy.min,
            Self::External(policy) => policy.min,
        }
    }

    /// The key at fault, and why.
    pub fn flaw(&self) -> Option<(&'static str, String)> {
        match self {
            Self::QueueLength(policy) => policy.flaw(),
            Self::PreserveN(_) | Self::External(_) => None,
        }
    }

    /// `None` if the scaling is someone else's.
    pub fn start(&self) -> Option<Box<dyn Policy>> {
        match self {
            Self::PreserveN(policy) => Some(Box::new(policy.clone())),
            Self::QueueLength(policy) => Some(Box::new(policy.clone())),
            Self::External(_) => None,
        }
    }
}

//! What the controller decided, on what evidence, and what kept it from doing more.

use serde::{Deserialize, Serialize};

/// Recorded for each tick that gives orders, or at which another limit begins to hold the pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Decided {
    pub waiting: u64,
    pub running: u64,
    /// Workers that were to stay.
    pub ready: u32,
    pub booting: u32,
    /// The size that the policy's rule came to, before any limit.
    pub wanted: u32,
    pub launched: u32,
    pub removed: u32,
    /// Silent workers, and those that never became ready. They are in none of the other counts.
    pub given_up: u32,
    /// Why the size is not the wanted one. It holds until the next decision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Limit {
    Minimum,
    Maximum,
    MaxNodes,
    Backoff,
    Cooldown,
    Stabilization,
    Rate,
    Booting,
    /// The load could not be read, so `waiting` and `running` mean nothing.
    NoMetrics,
}

/// A size that a policy wanted and did not ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Restraint {
    pub wanted: u32,
    pub limit: Limit,
}

impl Decided {
    /// Ready and booting workers, once its orders are carried out.
    pub fn size(&self) -> u32 {
        (self.ready + self.booting + self.launched).saturating_sub(self.removed)
    }

    /// The limit, if it keeps the pool smaller than is wanted.
    pub fn brake(&self) -> Option<Limit> {
        self.limit.filter(|_| self.wanted > self.size())
    }
}

impl Limit {
    /// Completes "held by".
    pub fn words(self) -> &'static str {
        match self {
            Self::Minimum => "the policy's minimum",
            Self::Maximum => "the policy's maximum",
            Self::MaxNodes => "pool.max_nodes",
            Self::Backoff => "the wait after failed launches",
            Self::Cooldown => "the policy's cooldown",
            Self::Stabilization => "the policy's wait for a lasting change",
            Self::Rate => "the policy's limit on its steps",
            Self::Booting => "the policy's wait for a booting worker",
            Self::NoMetrics => "the lack of metrics",
        }
    }
}

impl Restraint {
    /// Present if `wanted` lies outside the bounds.
    pub fn of_bounds(wanted: u32, min: u32, max: u32) -> Option<Self> {
        let limit = if wanted > max { Limit::Maximum } else { Limit::Minimum };
        (!(min..=max).contains(&wanted)).then_some(Self { wanted, limit })
    }
}

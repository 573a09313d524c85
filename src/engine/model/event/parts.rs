//! What events are made of. These are stored with them, under the same rule.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::engine::model::cluster::Amounts;
use crate::engine::model::{JobId, Span, Time, WorkerId};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Process {
    /// `driver`, `controller` or `worker`.
    pub role: String,
    pub name: String,
    pub host: String,
    pub version: String,
    pub commit: Option<String>,
}

/// The jobs `first`, `first + 1`, … Repeating a job's submission is harmless.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Submission {
    pub first: JobId,
    pub count: u64,
    /// Waits count from here.
    pub planned: Time,
    /// How long each job should take; zero where that is unknown.
    pub work: Span,
    /// Nodes or tasks that each job occupies.
    pub width: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<Box<JobDetail>>,
}

impl Submission {
    pub fn new(first: JobId, count: u64, planned: Time, work: Span) -> Self {
        Self { first, count, planned, work, width: 1, user: None, detail: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobDetail {
    /// The source's own id, where that is not a plain number: `4[1].host`, `123_7`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Totals over the job's tasks.
    #[serde(default, skip_serializing_if = "Amounts::is_empty")]
    pub resources: Amounts,
    /// What a log says that it held, over all its nodes. In `resources` it would take five times the memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpus: Option<u32>,
}

/// Pairs an attempt's start with its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptKey {
    pub job: JobId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "node")]
    pub worker: Option<WorkerId>,
    /// Any number that differs between attempts of one job on one node.
    pub serial: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Completed,
    Failed,
    /// It failed, and the job is to be tried again.
    Retried,
    Killed,
    Timeout,
    Evicted,
    Unknown,
}

impl Outcome {
    /// What an attempt that ends so makes of its job. After any other, the job may run again.
    pub fn settles(self) -> Option<JobState> {
        match self {
            Self::Completed => Some(JobState::Completed),
            Self::Failed => Some(JobState::Failed),
            Self::Retried | Self::Killed | Self::Timeout | Self::Evicted | Self::Unknown => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unproven {
    /// The start of an attempt that did not complete.
    Starts,
    Failures,
    /// What became of a job that has no end on record, and whether another ended twice.
    Ends,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum JobState {
    Completed,
    Failed,
    Unfinished,
    Lost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumIter, strum::IntoStaticStr)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum StepKind {
    Submit,
    Kill,
    KillController,
    Reclaim,
    Pause,
    NoCapacity,
    Partition,
    Slow,
    BrokerDown,
    MetricsDown,
    KillJob,
    Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Finished,
    Deadline,
    Interrupted,
    Failed,
}

/// Several processes may report one worker's end. The cause that is listed first here wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EndCause {
    /// By a KILL step or `fetchkill`.
    Killed,
    /// By a RECLAIM step.
    Reclaimed,
    Unresponsive,
    LaunchFailed,
    ScaledIn,
    Lifetime,
    Teardown,
    /// It was no longer there, and nobody knows why.
    Gone,
}

impl EndCause {
    /// Adds a report of a worker's end to what was known: the earliest time holds, and the most telling cause.
    pub fn merge(known: Option<(Time, Self)>, at: Time, cause: Self) -> (Time, Self) {
        known.map_or((at, cause), |(other_at, other)| (other_at.min(at), other.min(cause)))
    }

    /// Whether a report of a worker's end at `at` stands, if the worker last `returned` then.
    pub fn outlasts(self, at: Time, returned: Option<Time>) -> bool {
        self != Self::Gone || returned.is_none_or(|returned| returned <= at)
    }

    pub fn is_injected_fault(self) -> bool {
        matches!(self, Self::Killed | Self::Reclaimed)
    }
}

macro_rules! display_as_stored {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(out)
            }
        }
    )*};
}
display_as_stored!(Outcome, StepKind, Ending, EndCause);

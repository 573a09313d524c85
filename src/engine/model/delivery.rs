//! How jobs pass between a queue and its workers: when one is acknowledged, taken back, tried again or given up.

use serde::{Deserialize, Serialize};

use super::random::Draw;
use super::{JobId, Span};

/// Kombu's Redis transport looks for overdue messages at every tenth tick of a 10 s timer.
pub const SWEEP_PERIOD: Span = Span::secs(100);
/// A worker's greeting of the others usually counts as one tick.
pub const FIRST_SWEEP_PERIOD: Span = Span::secs(90);

/// The default describes epumgmt's own worker on a queue that sets no limits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Delivery {
    /// For how long a silent worker keeps its jobs. Without it, until the worker is replaced.
    pub lease: Option<Span>,
    /// For how long any worker keeps a job.
    pub timeout: Option<Span>,
    /// How often a job may come back before it is dropped.
    pub limit: Option<u32>,
    pub ack: Ack,
    /// Jobs that a worker holds beyond those that it runs, for each slot.
    pub reserve: u32,
    pub comeback: Comeback,
    /// From SIGTERM to SIGKILL. Without it, a draining worker has all the time it needs.
    pub grace: Option<Span>,
    /// From SIGTERM until the worker breaks its jobs off, puts them back and ends.
    pub gives_up_after: Option<Span>,
    /// Whether a worker takes one job, and then ends.
    pub is_single_use: bool,
    pub retries: Retries,
    /// Whether the broker sends jobs unasked, and takes them back when the connection closes.
    pub is_pushed: bool,
    pub on_job_kill: OnJobKill,
}

/// What a worker does when the process of one of its jobs is killed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnJobKill {
    /// It is a failure like any other.
    #[default]
    Retry,
    /// The job fails, whatever retries it has.
    Fail,
    /// A job that is not acknowledged yet goes back to the queue.
    Requeue,
}

/// When a worker tells the queue to forget a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ack {
    /// As it starts, so it dies with its worker.
    Early,
    /// Once it has ended.
    #[default]
    Late,
}

/// When an unacknowledged job goes back to the queue without its worker's doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Comeback {
    /// When the worker dies.
    #[default]
    AtDeath,
    /// This long after the worker's death, as it renews its hold while it lives.
    AfterDeath(Span),
    /// This long after it was taken, whether or not the worker lives.
    Timeout(Span),
    /// As `Timeout`, but only once a living worker looks, which each does as it starts and every `SWEEP_PERIOD`.
    Swept(Span),
}

impl Comeback {
    /// The longest that a dead worker's job stays away, while others live.
    pub fn longest(self) -> Span {
        match self {
            Self::AtDeath => Span::ZERO,
            Self::AfterDeath(delay) | Self::Timeout(delay) => delay,
            Self::Swept(timeout) => timeout + SWEEP_PERIOD,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Retries {
    /// How often a job that failed is tried again.
    pub count: u8,
    pub delay: Span,
    /// The share of attempts that are made to fail.
    pub failure_rate: f64,
    /// Whether a job keeps its slot during the delay, rather than going through the queue again.
    pub in_place: bool,
}

impl Retries {
    /// Whether the attempt that follows this many failures is made to fail. It is the same live and simulated.
    pub fn is_doomed(&self, seed: u64, job: JobId, failures: u8) -> bool {
        self.failure_rate > 0.0 && Draw::new(seed, "failure").of(job.0).of(failures.into()).share() < self.failure_rate
    }

    /// How many of the job's attempts are made to fail. With more than `count`, the job fails.
    pub fn failures_of(&self, seed: u64, job: JobId) -> usize {
        (0..=self.count).take_while(|&failures| self.is_doomed(seed, job, failures)).count()
    }
}

pub const JOB_KILLED: &str = "its process was killed by KILL_JOB";
pub const INJECTED_FAILURE: &str = "made to fail by job.failure_rate";

/// Why this setup loses, repeats and delays jobs, each with the setting that changes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reasons {
    /// Of a job whose worker died under it.
    pub lost: Option<String>,
    /// Of a job that started again after its worker died.
    pub rerun: Option<String>,
    /// Of a job that two living workers ran.
    pub duplicated: Option<String>,
    /// Of a job that a dead worker held, and that did not come back at once.
    pub stranded: Option<String>,
    /// Of a job that was running when a worker's grace ran out.
    pub cut_off: Option<String>,
    /// Whether the plan says that a job leaves the queue for good when it starts.
    #[serde(default)]
    pub is_acknowledged_early: bool,
}

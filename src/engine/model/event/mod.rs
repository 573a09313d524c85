//! What happened in a run. Live runs, simulations, schedulers and imports all produce these, and analysis reads
//! nothing else. They are stored: add variants and optional fields, but never rename or remove one.
//!
//! A new event needs its handling in `HistoryBuilder`.

mod parts;
mod sink;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::parts::{
    AttemptKey, EndCause, Ending, JobDetail, JobState, Outcome, Process, StepKind, Submission, Unproven,
};
pub use self::sink::{EventSink, Ticket};
use super::cluster::Cluster;
use super::delivery::Reasons;
use super::scaling::Decided;
use super::twin::Twin;
use super::{JobId, Span, Time, WorkerId};

/// Times inside an event are always workload times, whichever clock stamped the event itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    ProcessStarted(Box<Process>),
    ClusterDescribed(Box<Cluster>),
    DeliveryDescribed(Box<Reasons>),
    TwinReported(Box<Twin>),

    /// The driver began the workload's `step`, counted in time order, `lag` of real time late.
    StepIssued {
        step: u32,
        kind: StepKind,
        planned: Time,
        lag: Span,
    },
    /// Written before the signals are sent, so that a resumed driver picks no new victims.
    VictimsChosen {
        step: u32,
        #[serde(rename = "nodes")]
        workers: Vec<WorkerId>,
    },
    /// The fault was meant to strike, and found no worker.
    FaultMissed {
        step: u32,
    },
    /// For a fault that leaves no other trace. Without workers it is on the whole pool, and without a length it lasts.
    FaultApplied {
        step: u32,
        kind: StepKind,
        #[serde(rename = "nodes")]
        workers: Vec<WorkerId>,
        length: Option<Span>,
        /// Which of the plan's `faults` a FAULT ran.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<Box<str>>,
    },
    /// The workers of this KILL_JOB step have been told. It has tested nothing unless one logs a `JobKilled`.
    JobKillOrdered {
        step: u32,
        #[serde(rename = "nodes")]
        workers: Vec<WorkerId>,
    },
    StepDone {
        step: u32,
    },
    StepFailed {
        step: u32,
        cause: String,
    },
    ReplayEnded(Ending),

    JobsSubmitted(Submission),
    /// Names a job whose submission is not in the logs.
    JobDescribed {
        job: JobId,
        detail: Box<JobDetail>,
    },
    /// It was handed in `length` before it could start, which is its submission's `planned`.
    JobHeld {
        job: JobId,
        length: Span,
    },
    /// It did no work for `length` of its attempts' time.
    JobSuspended {
        job: JobId,
        length: Span,
    },
    /// The worker has taken it from the queue, and may start it much later or never.
    JobReceived {
        job: JobId,
        #[serde(rename = "node")]
        worker: WorkerId,
    },
    JobStarted {
        attempt: AttemptKey,
        /// The time limit that a scheduler granted.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        request: Option<Span>,
    },
    JobEnded {
        attempt: AttemptKey,
        outcome: Outcome,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        exit_code: Option<i32>,
    },
    /// A worker's output tells of an end that its framework's events should tell of too.
    EndPrinted {
        job: JobId,
        #[serde(rename = "node")]
        worker: WorkerId,
        outcome: Outcome,
        length: Option<Span>,
    },
    /// A step has killed the process of one of the worker's jobs.
    JobKilled {
        #[serde(rename = "node")]
        worker: WorkerId,
    },
    /// Says more of an attempt that ended `Failed` or `Retried`.
    FailureDescribed {
        job: JobId,
        cause: String,
        /// The file with its output, inside the run's folder.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        output: Option<String>,
    },
    /// The attempt that ended `Failed` at this instant was `Retried`, as its worker went on to say.
    FailureRetried {
        job: JobId,
    },
    /// The job will not run again. An attempt that ends `Failed` and is the job's last needs no such event.
    JobFailed {
        job: JobId,
        cause: String,
    },
    /// A person withdrew it. It has a `JobFailed` too.
    JobCancelled {
        job: JobId,
    },
    /// Accepted, and now neither queued, running nor ended.
    JobsLost {
        first: JobId,
        count: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cause: Option<String>,
    },

    #[serde(rename = "node_requested")]
    WorkerRequested {
        #[serde(rename = "node")]
        worker: WorkerId,
    },
    /// The machine exists.
    #[serde(rename = "node_started")]
    WorkerStarted {
        #[serde(rename = "node")]
        worker: WorkerId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        host: Option<String>,
    },
    /// Its worker takes jobs.
    #[serde(rename = "node_ready")]
    WorkerReady {
        #[serde(rename = "node")]
        worker: WorkerId,
    },
    #[serde(rename = "node_draining")]
    WorkerDraining {
        #[serde(rename = "node")]
        worker: WorkerId,
    },
    #[serde(rename = "node_paused")]
    WorkerPaused {
        #[serde(rename = "node")]
        worker: WorkerId,
    },
    #[serde(rename = "node_woke")]
    WorkerWoke {
        #[serde(rename = "node")]
        worker: WorkerId,
    },
    #[serde(rename = "node_ended")]
    WorkerEnded {
        #[serde(rename = "node")]
        worker: WorkerId,
        cause: EndCause,
    },
    /// It was taken to be `Gone` before now, and was only out of reach.
    #[serde(rename = "node_returned")]
    WorkerReturned {
        #[serde(rename = "node")]
        worker: WorkerId,
    },
    /// The pool granted fewer machines than were asked for. With `shortage` it had no more; otherwise it failed.
    LaunchRefused {
        cause: String,
        shortage: bool,
    },
    /// The pool grants no machines for `length` of workload time.
    CapacityWithheld {
        length: Span,
    },

    /// A service got an instance of its own, which is paid for but is no worker.
    ServiceInstanceStarted {
        service: String,
        price_per_hour: Option<f64>,
    },
    ServiceInstanceEnded {
        service: String,
    },

    /// The driver cannot reach the broker, by no step of the workload.
    BrokerLost,
    BrokerFound,

    ControllerStarted,
    ControllerDecided(Decided),
    ControllerKilled,
    /// It was found dead, and no workload step had killed it.
    ControllerCrashed,
    ControllerStopped,

    /// Rows of the run's source file, or events of its workers, could not be read. They may have told of any job.
    InputDamaged(String),
    /// The evidence cannot show this, so the checks that need it are unknown.
    Unproven {
        what: Unproven,
        reason: String,
    },
    /// A sign that the plan does not fit the user's workers. It ends a run in which nothing has worked yet.
    Misfit(String),
    /// The same, unless something else than its output says that the worker is ready.
    #[serde(rename = "node_silent")]
    WorkerSilent {
        #[serde(rename = "node")]
        worker: WorkerId,
        text: String,
    },
    /// Something that a reader of the results should know. Equal texts are counted, not repeated.
    Notice(String),
    /// Teardown asked the pool what remains. `leaked` is absent for a pool that epumgmt does not own.
    TornDown {
        leaked: Option<Vec<String>>,
    },
}

impl Event {
    /// The first format that has this event. Its line says no more, so that workers and drivers of different
    /// releases understand each other for as long as they can.
    pub fn format(&self) -> u32 {
        match self {
            Self::InputDamaged(_)
            | Self::TwinReported(_)
            | Self::JobHeld { .. }
            | Self::JobSuspended { .. }
            | Self::JobCancelled { .. }
            | Self::FaultMissed { .. }
            | Self::DeliveryDescribed(_)
            | Self::JobReceived { .. }
            | Self::JobEnded { outcome: Outcome::Retried, .. }
            | Self::FailureDescribed { .. }
            | Self::Unproven { .. }
            | Self::Misfit(_) => 2,
            Self::ControllerDecided(_)
            | Self::FaultApplied { .. }
            | Self::JobKillOrdered { .. }
            | Self::EndPrinted { .. }
            | Self::FailureRetried { .. }
            | Self::JobKilled { .. }
            | Self::WorkerReturned { .. }
            | Self::WorkerSilent { .. }
            | Self::BrokerLost
            | Self::BrokerFound => 3,
            Self::StepIssued { kind, .. } if *kind as u8 > StepKind::NoCapacity as u8 => 3,
            _ => 1,
        }
    }

    /// The jobs that this event settles, and how. Every reader that must know when a job is over asks here.
    pub fn settles(&self) -> Option<(Range<u64>, JobState)> {
        let (first, count, state) = match *self {
            Self::JobEnded { attempt: AttemptKey { job, .. }, outcome, .. } => (job, 1, outcome.settles()?),
            Self::JobFailed { job, .. } => (job, 1, JobState::Failed),
            Self::JobsLost { first, count, .. } => (first, count, JobState::Lost),
            _ => return None,
        };
        Some((first.0..first.0.saturating_add(count), state))
    }

    /// Whether it is a worker's word on a job.
    pub fn is_news_of_a_job(&self) -> bool {
        matches!(
            self,
            Self::JobReceived { .. }
                | Self::JobStarted { .. }
                | Self::JobEnded { .. }
                | Self::FailureDescribed { .. }
                | Self::FailureRetried { .. }
        )
    }

    /// The worker whose life this event is part of.
    pub fn worker(&self) -> Option<&WorkerId> {
        match self {
            Self::WorkerRequested { worker }
            | Self::WorkerStarted { worker, .. }
            | Self::WorkerReady { worker }
            | Self::WorkerDraining { worker }
            | Self::WorkerPaused { worker }
            | Self::WorkerWoke { worker }
            | Self::WorkerReturned { worker }
            | Self::WorkerEnded { worker, .. } => Some(worker),
            _ => None,
        }
    }
}

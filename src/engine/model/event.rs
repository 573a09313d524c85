//! What happened in a run. Live runs, simulations, schedulers and imports all produce these, and analysis reads
//! nothing else. They are stored: add variants and optional fields, but never rename or remove one.
//!
//! A new event needs its handling in `HistoryBuilder`.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::cluster::{Amounts, Cluster};
use super::delivery::Reasons;
use super::scaling::Decided;
use super::twin::Twin;
use super::{JobId, Span, Time, WorkerId};

/// Takes events in any order. The other methods are shorthands, which a sink may handle faster than their events.
pub trait EventSink {
    fn record(&mut self, at: Time, event: Event);

    /// The submission of one job without details, at its planned time.
    fn record_job(&mut self, job: JobId, planned: Time, work: Span, width: u32, user: Option<&Arc<str>>) {
        let submission = Submission { width, user: user.cloned(), ..Submission::new(job, 1, planned, work) };
        self.record(planned, Event::JobsSubmitted(submission));
    }

    /// The start and the end of an attempt that ran on no named worker, for a source that knows both at once.
    fn record_attempt(&mut self, job: JobId, serial: u32, time: Range<Time>, request: Span, outcome: Outcome) {
        let attempt = AttemptKey { job, worker: None, serial };
        self.record(time.start, Event::JobStarted { attempt: attempt.clone(), request: Some(request) });
        self.record(time.end, Event::JobEnded { attempt, outcome, exit_code: None });
    }

    /// The start of an attempt, for a source that will hand the returned ticket back at its end.
    fn record_start(&mut self, at: Time, job: JobId, worker: &WorkerId, serial: u32) -> Ticket {
        let attempt = AttemptKey { job, worker: Some(worker.clone()), serial };
        self.record(at, Event::JobStarted { attempt, request: None });
        Ticket(serial)
    }

    fn record_end(&mut self, at: Time, job: JobId, worker: &WorkerId, Ticket(serial): Ticket, outcome: Outcome) {
        let attempt = AttemptKey { job, worker: Some(worker.clone()), serial };
        self.record(at, Event::JobEnded { attempt, outcome, exit_code: None });
    }
}

/// Means something only to the sink that gave it out.
#[derive(Clone, Copy, Debug)]
pub struct Ticket(pub u32);

impl EventSink for Vec<(Time, Event)> {
    fn record(&mut self, at: Time, event: Event) {
        self.push((at, event));
    }
}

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
            Self::JobReceived { .. } | Self::JobStarted { .. } | Self::JobEnded { .. } | Self::FailureDescribed { .. }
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

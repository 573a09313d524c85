//! Every job, attempt and worker of one replay, in workload time.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::engine::model::cluster::Cluster;
use crate::engine::model::delivery::Reasons;
pub use crate::engine::model::event::JobState;
use crate::engine::model::event::{EndCause, Ending, JobDetail, Outcome, Process, StepKind, Unproven};
use crate::engine::model::scaling::{Decided, Limit};
use crate::engine::model::twin::Twin;
use crate::engine::model::{JobId, Span, Time, WorkerId};
use crate::engine::workload::fault::Effect;

#[derive(Debug, Default)]
pub struct History {
    /// By id.
    pub jobs: Vec<Job>,
    /// By job, then by start.
    pub attempts: Vec<Attempt>,
    /// In launch order.
    pub workers: Vec<Worker>,
    /// By the service's name.
    pub service_instances: BTreeMap<String, ServiceInstance>,
    /// Times without a controller, in order.
    pub outages: Vec<Outage>,
    /// Those that no step caused, in order.
    pub broker_outages: Vec<Outage>,
    pub controller_starts: Vec<Time>,
    /// The controllers', in order. Runs of earlier releases, and pools that someone else scales, have none.
    pub decisions: Vec<(Time, Decided)>,
    /// What injected faults did, in order of their start.
    pub faults: Vec<Strike>,
    /// The workload's steps that were issued, in order.
    pub steps: Vec<Step>,
    /// Those that could not be carried out, and why.
    pub failed_steps: Vec<(Step, String)>,
    pub ending: Option<(Time, Ending)>,
    /// The time of the latest event.
    pub horizon: Time,
    pub(super) first_submit: Option<Time>,
    pub(super) last_end: Option<Time>,
    pub torn_down: bool,
    pub leaked: Option<Vec<String>>,
    pub cluster: Option<Cluster>,
    pub twin: Option<Box<Twin>>,
    pub users: Vec<Arc<str>>,
    /// Each once, as many jobs have the same claim, and many attempts the same grant.
    pub(super) claims: Vec<Claim>,
    pub(super) grants: Vec<Grant>,
    pub details: FxHashMap<JobId, JobDetail>,
    /// Why jobs failed, where more is known than an exit code.
    pub failure_causes: FxHashMap<JobId, String>,
    /// Of each job's latest attempt that failed, where it was described.
    pub failures: FxHashMap<JobId, Failure>,
    /// Jobs that a worker held and had not started when it ended, each with that worker's index. By job.
    pub stranded: Vec<(JobId, u32)>,
    pub delivery: Reasons,
    /// What the evidence cannot show, and why.
    pub unproven: BTreeMap<Unproven, String>,
    /// Why jobs were lost, where that is known, by the first of each run of ids.
    pub loss_causes: BTreeMap<JobId, (u64, String)>,
    pub cancelled: FxHashSet<JobId>,
    /// How long before `Job::submitted` jobs were handed in.
    pub holds: FxHashMap<JobId, Span>,
    pub suspensions: FxHashMap<JobId, Span>,
    /// Jobs with an attempt that ended, but whose start is not in the logs.
    pub unseen_starts: FxHashSet<JobId>,
    /// What shows that events have been lost or altered.
    pub damage: Vec<String>,
    /// Each text, and how often it was recorded.
    pub notices: BTreeMap<String, u64>,
    pub processes: Vec<Process>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Failure {
    pub at: Time,
    pub cause: String,
    /// The path of the file with its output.
    pub output: Option<String>,
}

/// Kept small, as there may be millions.
#[derive(Clone, Debug)]
pub struct Job {
    pub id: JobId,
    /// The planned time. Where `submit_known` is false, the job's first trace.
    pub submitted: Time,
    /// When it first completed, failed for good or was found lost; the history's horizon if it is unfinished.
    pub settled: Time,
    /// Zero where unknown.
    pub work: Span,
    /// Indices into `History::attempts`.
    pub attempts: Range<u32>,
    pub(super) claim: u32,
    pub completions: u16,
    pub state: JobState,
    pub submit_known: bool,
}

/// What a job occupies, and for whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Claim {
    /// Nodes or tasks.
    pub width: u32,
    /// An index into `History::users`.
    pub user: Option<u32>,
}

/// For `Job::claim`: one node and no user, which needs no entry.
pub(super) const PLAIN_CLAIM: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub job: JobId,
    pub start: Time,
    /// Where the outcome is `Unknown`, the last time at which it may have been running.
    pub end: Time,
    pub(super) grant: u32,
    /// As bytes, which need no padding.
    pub(super) exit_code: Option<[u8; 2]>,
    pub outcome: Outcome,
}

/// Where an attempt ran, and for how long it could.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grant {
    /// An index into `History::workers`.
    pub worker: Option<u32>,
    /// A scheduler's time limit; zero without one.
    pub request: Span,
}

#[derive(Clone, Debug)]
pub struct Worker {
    pub id: WorkerId,
    pub host: Option<String>,
    pub requested: Option<Time>,
    pub started: Option<Time>,
    pub ready: Option<Time>,
    pub draining: Option<Time>,
    pub ended: Option<(Time, EndCause)>,
    pub pauses: Vec<Range<Time>>,
}

#[derive(Clone, Debug, Default)]
pub struct ServiceInstance {
    pub started: Option<Time>,
    pub ended: Option<Time>,
    pub price_per_hour: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outage {
    pub start: Time,
    /// The end of the replay, if it did not come back.
    pub end: Time,
    pub recovered: bool,
}

/// What one fault did to one worker, or to the pool as a whole.
#[derive(Clone, Debug)]
pub struct Strike {
    pub kind: StepKind,
    /// The time of its step, which the strikes of one fault share; its own for one without, as from `fetchkill`.
    pub planned: Time,
    pub effect: Effect,
    /// From when it was first felt until it was over. A worker's end is over when the worker is gone.
    pub time: Range<Time>,
    /// An index into `History::workers`.
    pub worker: Option<u32>,
    /// Which of the plan's `faults` a FAULT ran.
    pub name: Option<Box<str>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub index: u32,
    pub kind: StepKind,
    pub planned: Time,
    /// Real time.
    pub lag: Span,
    /// The same for its last issue, if a resumed driver had to repeat it.
    pub last_lag: Span,
    /// Whether it is a fault that found no worker.
    pub missed: bool,
}

impl History {
    pub fn claim_of(&self, job: &Job) -> Claim {
        self.claims.get(job.claim as usize).copied().unwrap_or(Claim { width: 1, user: None })
    }

    pub fn grant_of(&self, attempt: &Attempt) -> Grant {
        self.grants[attempt.grant as usize]
    }

    pub fn attempts_of(&self, job: &Job) -> &[Attempt] {
        &self.attempts[job.attempts.start as usize..job.attempts.end as usize]
    }

    /// Absent for a job that never started, or whose submission or a start of which is not in the logs.
    pub fn wait_of(&self, job: &Job) -> Option<Span> {
        let first =
            self.attempts_of(job).first().filter(|_| job.submit_known && !self.unseen_starts.contains(&job.id))?;
        // Clocks on two machines never agree exactly.
        Some((first.start - job.submitted).max(Span::ZERO))
    }

    /// Whether it ended with a worker that no step of the workload struck, as one that a scaler took away.
    pub fn is_killed_without_fault(&self, attempt: &Attempt) -> bool {
        attempt.outcome == Outcome::Killed
            && self.worker_of(attempt).is_some_and(|worker| self.was_spared_by_faults(attempt, worker))
    }

    fn was_spared_by_faults(&self, attempt: &Attempt, worker: &Worker) -> bool {
        // A pod outlives a container that crashes, whose exit code the attempt then has.
        if attempt.exit_code.is_some() && worker.ended.is_none_or(|(ended, _)| attempt.end < ended) {
            return true;
        }
        let Some((ended, cause)) = worker.ended else { return false };
        // A worker that woke may yet lose the job, or be given up, for its silence.
        let awake_since = if attempt.end < ended || cause == EndCause::Unresponsive { attempt.start } else { ended };
        let was_paused = worker.pauses.iter().any(|pause| pause.start <= attempt.end && pause.end >= awake_since);
        !(cause.is_injected_fault() || cause == EndCause::Teardown || was_paused || self.was_disturbed(attempt, cause))
    }

    /// Whether a fault that spares workers may have ended it. A scaler that takes a worker away is not excused so.
    fn was_disturbed(&self, attempt: &Attempt, cause: EndCause) -> bool {
        let ends_with_worker =
            self.worker_of(attempt).and_then(|worker| worker.ended).is_some_and(|(at, _)| at <= attempt.end);
        let may_end_it = |strike: &Strike| {
            (strike.effect.is_on_network() || matches!(strike.effect, Effect::EndJobs | Effect::RunCommand))
                && strike.worker.is_none_or(|worker| Some(worker) == self.grant_of(attempt).worker)
                && strike.time.start <= attempt.end
                && strike.time.end >= attempt.start
        };
        !(ends_with_worker && cause == EndCause::ScaledIn) && self.faults.iter().any(may_end_it)
    }

    pub fn suspension_of(&self, job: &Job) -> Span {
        self.suspensions.get(&job.id).copied().unwrap_or_default()
    }

    /// Why it failed or was lost, where more is known than an exit code.
    pub fn cause_of(&self, job: &Job) -> Option<&str> {
        match job.state {
            JobState::Failed => self
                .failure_causes
                .get(&job.id)
                .or_else(|| Some(&self.failures.get(&job.id)?.cause))
                .map(String::as_str),
            JobState::Lost => {
                let (first, (count, cause)) = self.loss_causes.range(..=job.id).next_back()?;
                (job.id.0 - first.0 < *count).then_some(cause)
            }
            JobState::Completed | JobState::Unfinished => None,
        }
    }

    /// The file with the output of the attempt with which it failed.
    pub fn output_of(&self, job: &Job) -> Option<&str> {
        self.failures.get(&job.id).filter(|_| job.state == JobState::Failed)?.output.as_deref()
    }

    pub fn job(&self, id: JobId) -> Option<&Job> {
        self.jobs.binary_search_by_key(&id, |job| job.id).ok().map(|index| &self.jobs[index])
    }

    pub fn is_cancelled(&self, job: &Job) -> bool {
        job.state == JobState::Failed && self.cancelled.contains(&job.id)
    }

    /// The id as its workload, trace or batch system wrote it.
    pub fn label_of(&self, job: JobId) -> String {
        self.details.get(&job).and_then(|detail| detail.label.clone()).unwrap_or_else(|| job.to_string())
    }

    pub fn worker_of(&self, attempt: &Attempt) -> Option<&Worker> {
        self.grant_of(attempt).worker.map(|index| &self.workers[index as usize])
    }

    pub fn user_of(&self, job: &Job) -> Option<&str> {
        self.claim_of(job).user.map(|index| &*self.users[index as usize])
    }

    pub fn first_submit(&self) -> Option<Time> {
        self.first_submit
    }

    /// The end of the last attempt that is known to have ended, or of a job that completed without one on record.
    pub fn last_end(&self) -> Option<Time> {
        self.last_end
    }

    /// When the replay ended, or the latest event if it has not.
    pub fn end(&self) -> Time {
        self.ending.map_or(self.horizon, |(at, _)| at)
    }

    /// When workers were ended by injected faults, in order.
    pub fn kills(&self) -> Vec<Time> {
        let kills = self.faults.iter().filter(|fault| matches!(fault.effect, Effect::EndWorkers(_)));
        let mut kills: Vec<Time> = kills.map(|fault| fault.time.end).collect();
        kills.sort_unstable();
        kills
    }

    /// The latest that began by then.
    pub fn outage_at(&self, at: Time) -> Option<&Outage> {
        self.outages[..self.outages.partition_point(|outage| outage.start <= at)].last()
    }

    /// Each decision, with the time for which it stood: until the next, or until its controller died.
    pub fn decided_times(&self) -> impl Iterator<Item = (Range<Time>, &Decided)> {
        let nexts = self.decisions.iter().skip(1).map(|&(at, _)| at).chain([self.end()]);
        self.decisions.iter().zip(nexts).filter_map(|((at, decided), next)| {
            let outage = self.outages.get(self.outages.partition_point(|outage| outage.end <= *at));
            let end = outage.map_or(next, |outage| outage.start.min(next)).min(self.end());
            (*at < end).then_some((*at..end, decided))
        })
    }

    /// When a limit kept the pool smaller than its policy wanted, in order.
    pub fn held_back(&self) -> impl Iterator<Item = (Range<Time>, Limit, &Decided)> {
        self.decided_times().filter_map(|(time, decided)| Some((time, decided.brake()?, decided)))
    }

    /// In order.
    pub fn controller_kills(&self) -> impl Iterator<Item = Time> {
        self.faults.iter().filter(|fault| fault.effect == Effect::StopController).map(|fault| fault.time.start)
    }
}

impl Attempt {
    pub fn exit_code(&self) -> Option<i16> {
        self.exit_code.map(i16::from_ne_bytes)
    }
}

impl Job {
    pub fn never_started(&self) -> bool {
        self.attempts.is_empty() && self.completions == 0
    }
}

impl Worker {
    /// From its start to its end, or to `horizon` if it still lives. Absent if it never started.
    pub fn life(&self, horizon: Time) -> Option<Range<Time>> {
        let start = self.started.or(self.ready)?;
        Some(start..self.ended.map_or(horizon, |(at, _)| at).max(start))
    }
}

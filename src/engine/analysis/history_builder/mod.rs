//! Folds events into a history. Their order does not matter, so logs need no merging and are never held in memory.

mod faults;
mod indices;
mod jobs;
mod pool;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::indices::Indices;
use super::history::{Attempt, Failure, Grant, History, Job, JobState, PLAIN_CLAIM, Step, Worker};
use crate::engine::model::event::{AttemptKey, EndCause, Event, EventSink, Outcome, Submission, Ticket};
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::{JobId, Span, Time, WorkerId};

type Key = (JobId, Option<u32>, u32);
/// That a job failed, was lost, or completed in an attempt whose start is not on record.
type Declared = (JobId, Time, JobState);

#[derive(Clone, Copy)]
struct End {
    at: Time,
    outcome: Outcome,
    exit_code: Option<i16>,
}

/// At one instant a controller goes down before the next comes up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ControllerChange {
    Down,
    Up,
}

#[derive(Default)]
pub struct HistoryBuilder {
    history: History,
    indices: Indices,
    starts_without_end: FxHashMap<Key, usize>,
    ends_without_start: FxHashMap<Key, End>,
    verdicts: Vec<Declared>,
    retried_failures: FxHashSet<(JobId, Time)>,
    /// When which worker took each job.
    receipts: Vec<(JobId, Time, WorkerId)>,
    pause_changes: Vec<(u32, Time, bool)>,
    controller_changes: Vec<(Time, ControllerChange)>,
    controller_kills: Vec<Time>,
    shortages: Vec<Range<Time>>,
    applied_faults: Vec<faults::Applied>,
    /// Each with its time and its step.
    job_kill_orders: Vec<(Time, u32, Vec<WorkerId>)>,
    job_kills: Vec<(Time, WorkerId)>,
    /// Whether it was found or lost.
    broker_changes: Vec<(Time, bool)>,
    /// When workers were found gone, which a later return takes back.
    absences: Vec<(u32, Time)>,
    returns: FxHashMap<u32, Time>,
    misfits: FxHashMap<String, (String, u64)>,
    silences: Vec<(WorkerId, String)>,
    step_failures: FxHashMap<u32, String>,
    finished_steps: Vec<u32>,
    missed_steps: FxHashSet<u32>,
}

fn keep_earliest(known: &mut Option<Time>, at: Time) {
    *known = Some(known.map_or(at, |earlier| earlier.min(at)));
}

/// Doubling a long list would ask for gigabytes that are never used.
#[inline(always)]
fn push_sparingly<T>(records: &mut Vec<T>, record: T) {
    if records.len() == records.capacity() {
        records.reserve_exact(records.len().clamp(16, 1 << 19));
    }
    records.push(record);
}

impl End {
    fn close(self, attempt: &mut Attempt) {
        attempt.end = self.at.max(attempt.start);
        attempt.outcome = self.outcome;
        attempt.exit_code = self.exit_code.map(i16::to_ne_bytes);
    }
}

impl EventSink for HistoryBuilder {
    /// Spares a long trace an event and a shared name for each job.
    fn record_job(&mut self, job: JobId, planned: Time, work: Span, width: u32, user: Option<&Arc<str>>) {
        let claim = self.claim_index(width, user);
        self.history.horizon = self.history.horizon.max(planned);
        push_sparingly(&mut self.history.jobs, Job { work, claim, submit_known: true, ..unsubmitted(job, planned) });
    }

    /// There is nothing to pair up, which spares a long trace two hash look-ups for each attempt.
    fn record_attempt(&mut self, job: JobId, _serial: u32, time: Range<Time>, request: Span, outcome: Outcome) {
        let Range { start, end } = time;
        self.history.horizon = self.history.horizon.max(end);
        let attempt = Attempt { end, outcome, ..begun(job, self.grant_index(None, request), start) };
        push_sparingly(&mut self.history.attempts, attempt);
    }

    /// The ticket is the attempt's place, which spares a long simulation the same.
    fn record_start(&mut self, at: Time, job: JobId, worker: &WorkerId, _serial: u32) -> Ticket {
        self.history.horizon = self.history.horizon.max(at);
        let attempt = begun(job, self.grant_index(Some(worker), Span::ZERO), at);
        push_sparingly(&mut self.history.attempts, attempt);
        Ticket(self.history.attempts.len() as u32 - 1)
    }

    fn record_end(&mut self, at: Time, _job: JobId, _worker: &WorkerId, Ticket(place): Ticket, outcome: Outcome) {
        self.history.horizon = self.history.horizon.max(at);
        End { at, outcome, exit_code: None }.close(&mut self.history.attempts[place as usize]);
    }

    fn record(&mut self, at: Time, event: Event) {
        let is_remark =
            matches!(event, Event::Notice(_) | Event::InputDamaged(_) | Event::Misfit(_) | Event::WorkerSilent { .. });
        if !is_remark && !matches!(event, Event::ProcessStarted(_) | Event::ControllerDecided(_)) {
            self.history.horizon = self.history.horizon.max(at);
        }
        // An attempt's end is kept with the attempt, as a later one may overrule it.
        if !matches!(event, Event::JobEnded { .. })
            && let Some((jobs, state)) = event.settles()
        {
            self.verdicts.extend(jobs.map(|job| (JobId(job), at, state)));
        }
        match event {
            Event::ProcessStarted(process) => self.history.processes.push(*process),
            Event::ClusterDescribed(cluster) => self.history.cluster = Some(*cluster),
            Event::DeliveryDescribed(reasons) => self.history.delivery = *reasons,
            Event::TwinReported(twin) => self.history.twin = Some(twin),
            Event::StepIssued { step, kind, planned, lag } => {
                self.history.steps.push(Step { index: step, kind, planned, lag, last_lag: lag, missed: false });
            }
            Event::VictimsChosen { .. } | Event::EndPrinted { .. } | Event::ControllerStopped => {}
            Event::FaultMissed { step } => _ = self.missed_steps.insert(step),
            Event::FaultApplied { step, kind, workers, length, name } => {
                let time = at..length.map_or(Time::NEVER, |length| at + length);
                self.applied_faults.push(faults::Applied { step, kind, workers, time, name });
            }
            Event::JobKillOrdered { step, workers } => self.job_kill_orders.push((at, step, workers)),
            Event::JobKilled { worker } => self.job_kills.push((at, worker)),
            Event::BrokerLost => self.broker_changes.push((at, false)),
            Event::BrokerFound => self.broker_changes.push((at, true)),
            Event::StepDone { step } => self.finished_steps.push(step),
            Event::StepFailed { step, cause } => drop(self.step_failures.insert(step, cause)),
            Event::ReplayEnded(ending) => {
                // A replay that was interrupted and resumed ends twice.
                if self.history.ending.is_none_or(|(earlier, _)| earlier <= at) {
                    self.history.ending = Some((at, ending));
                }
            }
            Event::JobsSubmitted(submission) => self.submit(submission),
            Event::JobDescribed { job, detail } => drop(self.history.details.insert(job, *detail)),
            Event::JobHeld { job, length } => *self.history.holds.entry(job).or_default() += length,
            Event::JobSuspended { job, length } => *self.history.suspensions.entry(job).or_default() += length,
            Event::JobCancelled { job } => _ = self.history.cancelled.insert(job),
            Event::JobStarted { attempt, request } => self.start(at, &attempt, request.unwrap_or_default()),
            Event::JobEnded { attempt, outcome, exit_code } => {
                let end = End { at, outcome, exit_code: exit_code.and_then(|code| code.try_into().ok()) };
                let key = self.key(&attempt);
                match self.starts_without_end.remove(&key) {
                    Some(index) => end.close(&mut self.history.attempts[index]),
                    None => drop(self.ends_without_start.insert(key, end)),
                }
            }
            Event::JobReceived { job, worker } => self.receipts.push((job, at, worker)),
            Event::FailureDescribed { job, cause, output } => {
                let known = self.history.failures.remove(&job);
                self.history.failures.extend(known.max(Some(Failure { at, cause, output })).map(|last| (job, last)));
            }
            Event::FailureRetried { job } => _ = self.retried_failures.insert((job, at)),
            Event::JobFailed { job, cause } => drop(self.history.failure_causes.insert(job, cause)),
            Event::JobsLost { first, count, cause } => {
                self.history.loss_causes.extend(cause.map(|cause| (first, (count, cause))));
            }
            Event::WorkerRequested { worker } => keep_earliest(&mut self.worker(&worker).requested, at),
            Event::WorkerStarted { worker, host } => {
                let worker = self.worker(&worker);
                keep_earliest(&mut worker.started, at);
                worker.host = worker.host.take().max(host);
            }
            Event::WorkerReady { worker } => keep_earliest(&mut self.worker(&worker).ready, at),
            Event::WorkerDraining { worker } => keep_earliest(&mut self.worker(&worker).draining, at),
            Event::WorkerPaused { worker } => self.change_pause(&worker, at, true),
            Event::WorkerWoke { worker } => self.change_pause(&worker, at, false),
            Event::WorkerEnded { worker, cause: EndCause::Gone } => {
                let index = self.worker_index(&worker);
                self.absences.push((index, at));
            }
            Event::WorkerReturned { worker } => {
                let index = self.worker_index(&worker);
                self.returns.entry(index).and_modify(|last| *last = at.max(*last)).or_insert(at);
            }
            Event::WorkerEnded { worker, cause } => {
                self.indices.forget_address(&worker);
                let ended = &mut self.worker(&worker).ended;
                *ended = Some(EndCause::merge(*ended, at, cause));
            }
            Event::LaunchRefused { cause, .. } => {
                *self.history.notices.entry(format!("workers could not be launched: {cause}")).or_default() += 1;
            }
            Event::CapacityWithheld { length } => self.shortages.push(at..at + length),
            Event::ServiceInstanceStarted { service, price_per_hour } => {
                let instance = self.history.service_instances.entry(service).or_default();
                keep_earliest(&mut instance.started, at);
                instance.price_per_hour = price_per_hour;
            }
            Event::ServiceInstanceEnded { service } => {
                keep_earliest(&mut self.history.service_instances.entry(service).or_default().ended, at);
            }
            Event::ControllerStarted => {
                self.history.controller_starts.push(at);
                self.controller_changes.push((at, ControllerChange::Up));
            }
            Event::ControllerDecided(decided) => self.history.decisions.push((at, decided)),
            Event::ControllerKilled => {
                self.controller_kills.push(at);
                self.controller_changes.push((at, ControllerChange::Down));
            }
            Event::ControllerCrashed => self.controller_changes.push((at, ControllerChange::Down)),
            Event::InputDamaged(text) if self.history.damage.contains(&text) => {}
            Event::InputDamaged(text) => self.history.damage.push(text),
            Event::Unproven { what, reason } => {
                let known = self.history.unproven.remove(&what);
                self.history.unproven.extend(known.max(Some(reason)).map(|reason| (what, reason)));
            }
            Event::Notice(text) => *self.history.notices.entry(text).or_default() += 1,
            Event::Misfit(text) => {
                // Of those that differ only in a worker's last output, one will do.
                let alike = self.misfits.entry(text.lines().next().unwrap_or_default().to_owned()).or_default();
                *alike = (text.max(std::mem::take(&mut alike.0)), alike.1 + 1);
            }
            Event::WorkerSilent { worker, text } => self.silences.push((worker, text)),
            Event::TornDown { leaked } => {
                self.history.torn_down = true;
                // A later teardown can only find fewer survivors.
                self.history.leaked = self.history.leaked.take().into_iter().chain(leaked).min_by_key(Vec::len);
            }
        }
    }
}

impl HistoryBuilder {
    /// Makes room for this many jobs and one attempt of each.
    pub fn with_capacity(jobs: usize) -> Self {
        let mut builder = Self::default();
        builder.history.jobs.reserve_exact(jobs);
        builder.history.attempts.reserve_exact(jobs);
        builder
    }

    fn worker(&mut self, id: &WorkerId) -> &mut Worker {
        let index = self.worker_index(id);
        &mut self.history.workers[index as usize]
    }

    fn change_pause(&mut self, worker: &WorkerId, at: Time, paused: bool) {
        let index = self.worker_index(worker);
        self.pause_changes.push((index, at, paused));
    }

    fn key(&mut self, attempt: &AttemptKey) -> Key {
        (attempt.job, attempt.worker.as_ref().map(|worker| self.worker_index(worker)), attempt.serial)
    }

    fn submit(&mut self, submission: Submission) {
        let Submission { first, count, planned, work, width, user, detail } = submission;
        let claim = self.claim_index(width, user.as_ref());
        for id in (0..count).map_while(|offset| first.0.checked_add(offset).map(JobId)) {
            push_sparingly(&mut self.history.jobs, Job { work, claim, submit_known: true, ..unsubmitted(id, planned) });
            if let Some(detail) = &detail {
                self.history.details.insert(id, (**detail).clone());
            }
        }
    }

    fn start(&mut self, at: Time, attempt: &AttemptKey, request: Span) {
        let key @ (job, worker, _) = self.key(attempt);
        let mut attempt = begun(job, self.index_of_grant(Grant { worker, request }), at);
        let early_end = if self.ends_without_start.is_empty() { None } else { self.ends_without_start.remove(&key) };
        match early_end {
            Some(end) => end.close(&mut attempt),
            None => drop(self.starts_without_end.insert(key, self.history.attempts.len())),
        }
        push_sparingly(&mut self.history.attempts, attempt);
    }

    pub fn finish(mut self) -> History {
        self.history.notices.extend(self.misfits.drain().map(|(_, alike)| alike));
        self.note_silences();
        self.settle_absences();
        self.close_attempts();
        self.settle_jobs();
        self.find_pauses();
        self.order_workers();
        self.find_stranded();
        self.find_outages();
        self.find_broker_outages();
        self.find_missed_job_kills();
        self.settle_steps();
        self.list_faults();
        self.history.processes.shared_sort();
        self.history.decisions.shared_sort();
        self.history
    }

    fn settle_steps(&mut self) {
        // A resumed driver issues unconfirmed steps again. The first issue is the one that has a lag.
        self.history.steps.sort_unstable_by_key(|step| (step.index, step.lag));
        self.history.steps.dedup_by(|later, first| {
            let is_repeat = later.index == first.index;
            if is_repeat {
                first.last_lag = later.lag;
            }
            is_repeat
        });
        if !self.missed_steps.is_empty() {
            self.history.steps.iter_mut().for_each(|step| step.missed = self.missed_steps.contains(&step.index));
        }
        if self.step_failures.is_empty() {
            return;
        }
        for step in &self.finished_steps {
            self.step_failures.remove(step);
        }
        let failure = |step: &Step| Some((*step, self.step_failures.remove(&step.index)?));
        self.history.failed_steps = self.history.steps.iter().filter_map(failure).collect();
    }
}

fn begun(job: JobId, grant: u32, start: Time) -> Attempt {
    Attempt { job, start, end: Time::NEVER, grant, exit_code: None, outcome: Outcome::Unknown }
}

fn unsubmitted(id: JobId, first_trace: Time) -> Job {
    Job {
        id,
        submitted: first_trace,
        settled: first_trace,
        work: Span::ZERO,
        attempts: 0..0,
        claim: PLAIN_CLAIM,
        completions: 0,
        state: JobState::Unfinished,
        submit_known: false,
    }
}

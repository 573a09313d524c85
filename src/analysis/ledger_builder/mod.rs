//! Folds events into a ledger. Their order does not matter, so logs need no merging and are never held in memory.

mod faults;
mod jobs;
mod pool;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::ledger::{Attempt, Job, JobState, Ledger, Node, Step};
use crate::model::event::{AttemptKey, EndCause, Event, EventSink, Outcome, Submission, Ticket};
use crate::model::{JobId, NodeId, Span, Time};

type Key = (JobId, Option<u32>, u32);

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
pub struct LedgerBuilder {
    ledger: Ledger,
    node_indices: FxHashMap<NodeId, u32>,
    user_indices: FxHashMap<Arc<str>, u32>,
    /// By the address of a name in `Ledger::users`, which a scheduler passes again with each job.
    user_addresses: FxHashMap<usize, u32>,
    starts_without_end: FxHashMap<Key, usize>,
    ends_without_start: FxHashMap<Key, End>,
    /// Jobs declared failed or lost.
    verdicts: Vec<(JobId, Time, JobState)>,
    pause_changes: Vec<(u32, Time, bool)>,
    controller_changes: Vec<(Time, ControllerChange)>,
    controller_kills: Vec<Time>,
    shortages: Vec<Range<Time>>,
    step_failures: FxHashMap<u32, String>,
    finished_steps: Vec<u32>,
    missed_steps: FxHashSet<u32>,
}

fn keep_earliest(known: &mut Option<Time>, at: Time) {
    *known = Some(known.map_or(at, |earlier| earlier.min(at)));
}

impl End {
    fn close(self, attempt: &mut Attempt) {
        attempt.end = self.at.max(attempt.start);
        attempt.outcome = self.outcome;
        attempt.exit_code = self.exit_code;
    }
}

impl EventSink for LedgerBuilder {
    /// Spares a long trace an event and a shared name for each job.
    fn record_job(&mut self, job: JobId, planned: Time, work: Span, width: u32, user: Option<&Arc<str>>) {
        let user = user.map(|name| self.user_index(name));
        self.ledger.horizon = self.ledger.horizon.max(planned);
        self.ledger.jobs.push(Job { work, width, user, submit_known: true, ..unsubmitted(job, planned) });
    }

    /// There is nothing to pair up, which spares a long trace two hash look-ups for each attempt.
    fn record_attempt(&mut self, job: JobId, _serial: u32, time: Range<Time>, request: Span, outcome: Outcome) {
        let Range { start, end } = time;
        self.ledger.horizon = self.ledger.horizon.max(end);
        self.ledger.attempts.push(Attempt { job, start, end, request, node: None, exit_code: None, outcome });
    }

    /// The ticket is the attempt's place, which spares a long simulation the same.
    fn record_start(&mut self, at: Time, job: JobId, node: &NodeId, _serial: u32) -> Ticket {
        self.ledger.horizon = self.ledger.horizon.max(at);
        let attempt = begun(job, Some(self.node_index(node)), at, Span::ZERO);
        self.ledger.attempts.push(attempt);
        Ticket(self.ledger.attempts.len() as u32 - 1)
    }

    fn record_completion(&mut self, at: Time, _job: JobId, _node: &NodeId, Ticket(place): Ticket) {
        self.ledger.horizon = self.ledger.horizon.max(at);
        End { at, outcome: Outcome::Completed, exit_code: None }.close(&mut self.ledger.attempts[place as usize]);
    }

    fn record(&mut self, at: Time, event: Event) {
        if !matches!(event, Event::Notice(_) | Event::ProcessStarted(_)) {
            self.ledger.horizon = self.ledger.horizon.max(at);
        }
        // An attempt's end is kept with the attempt, as a later one may overrule it.
        if !matches!(event, Event::JobEnded { .. })
            && let Some((jobs, state)) = event.settles()
        {
            self.verdicts.extend(jobs.map(|job| (JobId(job), at, state)));
        }
        match event {
            Event::ProcessStarted(process) => self.ledger.processes.push(*process),
            Event::ClusterDescribed(cluster) => self.ledger.cluster = Some(*cluster),
            Event::StepIssued { step, kind, planned, lag } => {
                self.ledger.steps.push(Step { index: step, kind, planned, lag, last_lag: lag, missed: false });
            }
            Event::VictimsChosen { .. } | Event::ControllerStopped => {}
            Event::FaultMissed { step } => _ = self.missed_steps.insert(step),
            Event::StepDone { step } => self.finished_steps.push(step),
            Event::StepFailed { step, cause } => drop(self.step_failures.insert(step, cause)),
            Event::ReplayEnded(ending) => {
                // A replay that was interrupted and resumed ends twice.
                if self.ledger.ending.is_none_or(|(earlier, _)| earlier <= at) {
                    self.ledger.ending = Some((at, ending));
                }
            }
            Event::JobsSubmitted(submission) => self.submit(submission),
            Event::JobDescribed { job, detail } => drop(self.ledger.details.insert(job, *detail)),
            Event::JobHeld { job, length } => *self.ledger.holds.entry(job).or_default() += length,
            Event::JobSuspended { job, length } => *self.ledger.suspensions.entry(job).or_default() += length,
            Event::JobCancelled { job } => _ = self.ledger.cancelled.insert(job),
            Event::JobStarted { attempt, request } => self.start(at, &attempt, request.unwrap_or_default()),
            Event::JobEnded { attempt, outcome, exit_code } => {
                let end = End { at, outcome, exit_code: exit_code.and_then(|code| code.try_into().ok()) };
                let key = self.key(&attempt);
                match self.starts_without_end.remove(&key) {
                    Some(index) => end.close(&mut self.ledger.attempts[index]),
                    None => drop(self.ends_without_start.insert(key, end)),
                }
            }
            Event::JobFailed { job, cause } => drop(self.ledger.failure_causes.insert(job, cause)),
            Event::JobsLost { first, count, cause } => {
                self.ledger.loss_causes.extend(cause.map(|cause| (first, (count, cause))));
            }
            Event::NodeRequested { node } => keep_earliest(&mut self.node(&node).requested, at),
            Event::NodeStarted { node, host } => {
                let node = self.node(&node);
                keep_earliest(&mut node.started, at);
                node.host = node.host.take().max(host);
            }
            Event::NodeReady { node } => keep_earliest(&mut self.node(&node).ready, at),
            Event::NodeDraining { node } => keep_earliest(&mut self.node(&node).draining, at),
            Event::NodePaused { node } => self.change_pause(&node, at, true),
            Event::NodeWoke { node } => self.change_pause(&node, at, false),
            Event::NodeEnded { node, cause } => {
                let ended = &mut self.node(&node).ended;
                *ended = Some(EndCause::merge(*ended, at, cause));
            }
            Event::LaunchRefused { cause, .. } => {
                *self.ledger.notices.entry(format!("workers could not be launched: {cause}")).or_default() += 1;
            }
            Event::CapacityWithheld { length } => self.shortages.push(at..at + length),
            Event::ServiceInstanceStarted { service, price_per_hour } => {
                let instance = self.ledger.service_instances.entry(service).or_default();
                keep_earliest(&mut instance.started, at);
                instance.price_per_hour = price_per_hour;
            }
            Event::ServiceInstanceEnded { service } => {
                keep_earliest(&mut self.ledger.service_instances.entry(service).or_default().ended, at);
            }
            Event::ControllerStarted => {
                self.ledger.controller_starts.push(at);
                self.controller_changes.push((at, ControllerChange::Up));
            }
            Event::ControllerKilled => {
                self.controller_kills.push(at);
                self.controller_changes.push((at, ControllerChange::Down));
            }
            Event::ControllerCrashed => self.controller_changes.push((at, ControllerChange::Down)),
            Event::Notice(text) => *self.ledger.notices.entry(text).or_default() += 1,
            Event::TornDown { leaked } => {
                self.ledger.torn_down = true;
                // A later teardown can only find fewer survivors.
                self.ledger.leaked = self.ledger.leaked.take().into_iter().chain(leaked).min_by_key(Vec::len);
            }
        }
    }
}

impl LedgerBuilder {
    /// Makes room for this many jobs and one attempt of each.
    pub fn with_capacity(jobs: usize) -> Self {
        let mut builder = Self::default();
        builder.ledger.jobs.reserve_exact(jobs);
        builder.ledger.attempts.reserve_exact(jobs);
        builder
    }

    fn node_index(&mut self, id: &NodeId) -> u32 {
        if let Some(&index) = self.node_indices.get(id) {
            return index;
        }
        let index = self.ledger.nodes.len() as u32;
        self.node_indices.insert(id.clone(), index);
        self.ledger.nodes.push(Node {
            id: id.clone(),
            host: None,
            requested: None,
            started: None,
            ready: None,
            draining: None,
            ended: None,
            pauses: Vec::new(),
        });
        index
    }

    fn node(&mut self, id: &NodeId) -> &mut Node {
        let index = self.node_index(id);
        &mut self.ledger.nodes[index as usize]
    }

    fn change_pause(&mut self, node: &NodeId, at: Time, paused: bool) {
        let index = self.node_index(node);
        self.pause_changes.push((index, at, paused));
    }

    fn key(&mut self, attempt: &AttemptKey) -> Key {
        (attempt.job, attempt.node.as_ref().map(|node| self.node_index(node)), attempt.serial)
    }

    fn user_index(&mut self, name: &Arc<str>) -> u32 {
        let address = Arc::as_ptr(name).addr();
        if let Some(&index) = self.user_addresses.get(&address).or_else(|| self.user_indices.get(name)) {
            return index;
        }
        let index = self.ledger.users.len() as u32;
        self.user_indices.insert(name.clone(), index);
        self.user_addresses.insert(address, index);
        self.ledger.users.push(name.clone());
        index
    }

    fn submit(&mut self, submission: Submission) {
        let Submission { first, count, planned, work, width, user, detail } = submission;
        let user = user.map(|name| self.user_index(&name));
        for id in (0..count).map(|offset| JobId(first.0 + offset)) {
            self.ledger.jobs.push(Job { work, width, user, submit_known: true, ..unsubmitted(id, planned) });
            if let Some(detail) = &detail {
                self.ledger.details.insert(id, (**detail).clone());
            }
        }
    }

    fn start(&mut self, at: Time, attempt: &AttemptKey, request: Span) {
        let key @ (job, node, _) = self.key(attempt);
        let mut attempt = begun(job, node, at, request);
        let early_end = if self.ends_without_start.is_empty() { None } else { self.ends_without_start.remove(&key) };
        match early_end {
            Some(end) => end.close(&mut attempt),
            None => drop(self.starts_without_end.insert(key, self.ledger.attempts.len())),
        }
        self.ledger.attempts.push(attempt);
    }

    pub fn finish(mut self) -> Ledger {
        self.close_attempts();
        self.settle_jobs();
        self.find_pauses();
        self.order_nodes();
        self.find_outages();
        self.settle_steps();
        self.list_faults();
        self.ledger.processes.sort();
        self.ledger
    }

    fn settle_steps(&mut self) {
        // A resumed driver issues unconfirmed steps again. The first issue is the one that has a lag.
        self.ledger.steps.sort_unstable_by_key(|step| (step.index, step.lag));
        self.ledger.steps.dedup_by(|later, first| {
            let is_repeat = later.index == first.index;
            if is_repeat {
                first.last_lag = later.lag;
            }
            is_repeat
        });
        if !self.missed_steps.is_empty() {
            self.ledger.steps.iter_mut().for_each(|step| step.missed = self.missed_steps.contains(&step.index));
        }
        if self.step_failures.is_empty() {
            return;
        }
        for step in &self.finished_steps {
            self.step_failures.remove(step);
        }
        let failure = |step: &Step| Some((*step, self.step_failures.remove(&step.index)?));
        self.ledger.failed_steps = self.ledger.steps.iter().filter_map(failure).collect();
    }
}

fn begun(job: JobId, node: Option<u32>, start: Time, request: Span) -> Attempt {
    Attempt { job, start, end: Time::NEVER, request, node, exit_code: None, outcome: Outcome::Unknown }
}

fn unsubmitted(id: JobId, first_trace: Time) -> Job {
    Job {
        id,
        submitted: first_trace,
        settled: first_trace,
        work: Span::ZERO,
        attempts: 0..0,
        user: None,
        width: 1,
        completions: 0,
        state: JobState::Unfinished,
        submit_known: false,
    }
}

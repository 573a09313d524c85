//! Folds events into a ledger. Their order does not matter, so logs need no merging and are never held in memory.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::ledger::{Attempt, Job, JobState, Ledger, Node, Outage, Step};
use crate::model::event::{AttemptKey, EndCause, Ending, Event, EventSink, Outcome, Submission};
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
    starts_without_end: FxHashMap<Key, usize>,
    ends_without_start: FxHashMap<Key, End>,
    /// Jobs declared failed or lost.
    verdicts: Vec<(JobId, Time, JobState)>,
    pause_changes: Vec<(u32, Time, bool)>,
    controller_changes: Vec<(Time, ControllerChange)>,
    step_failures: FxHashMap<u32, String>,
    finished_steps: Vec<u32>,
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

    fn record(&mut self, at: Time, event: Event) {
        if !matches!(event, Event::Notice(_) | Event::ProcessStarted(_)) {
            self.ledger.horizon = self.ledger.horizon.max(at);
        }
        match event {
            Event::ProcessStarted(process) => self.ledger.processes.push(*process),
            Event::ClusterDescribed(cluster) => self.ledger.cluster = Some(*cluster),
            Event::StepIssued { step, kind, planned, lag } => {
                self.ledger.steps.push(Step { index: step, kind, planned, lag, failure: None });
            }
            Event::VictimsChosen { .. } | Event::ControllerStopped => {}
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
            Event::JobStarted { attempt, request } => self.start(at, &attempt, request.unwrap_or_default()),
            Event::JobEnded { attempt, outcome, exit_code } => {
                let end = End { at, outcome, exit_code: exit_code.and_then(|code| code.try_into().ok()) };
                let key = self.key(&attempt);
                match self.starts_without_end.remove(&key) {
                    Some(index) => end.close(&mut self.ledger.attempts[index]),
                    None => drop(self.ends_without_start.insert(key, end)),
                }
            }
            Event::JobFailed { job, cause } => {
                self.verdicts.push((job, at, JobState::Failed));
                self.ledger.failure_causes.insert(job, cause);
            }
            Event::JobsLost { first, count } => {
                self.verdicts.extend((0..count).map(|offset| (JobId(first.0 + offset), at, JobState::Lost)));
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
            Event::CapacityWithheld { length } => self.ledger.shortages.push(at..at + length),
            Event::ControllerStarted => {
                self.ledger.controller_starts.push(at);
                self.controller_changes.push((at, ControllerChange::Up));
            }
            Event::ControllerKilled => {
                self.ledger.controller_kills.push(at);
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
        if let Some(&index) = self.user_indices.get(name) {
            return index;
        }
        let index = self.ledger.users.len() as u32;
        self.user_indices.insert(name.clone(), index);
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
        let mut attempt =
            Attempt { job, start: at, end: Time::NEVER, request, node, exit_code: None, outcome: Outcome::Unknown };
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
        self.ledger.shortages.sort_by_key(|shortage| shortage.start);
        self.ledger.processes.sort();
        self.ledger
    }

    /// The pool outlives a replay that was cut short, but what it does after the deadline must not rescue the verdict.
    fn cutoff(&self) -> Time {
        match self.ledger.ending {
            Some((at, Ending::Deadline)) => at,
            _ => Time::NEVER,
        }
    }

    fn close_attempts(&mut self) {
        let cutoff = self.cutoff();
        let Ledger { attempts, nodes, horizon, .. } = &mut self.ledger;
        attempts.retain_mut(|attempt| {
            if attempt.end == Time::NEVER {
                let (at, outcome) = match attempt.node.and_then(|index| nodes[index as usize].ended) {
                    Some((at, EndCause::Teardown)) => (at, Outcome::Unknown),
                    Some((at, _)) => (at, Outcome::Killed),
                    None => (*horizon, Outcome::Unknown),
                };
                End { at, outcome, exit_code: None }.close(attempt);
            }
            if attempt.end > cutoff {
                End { at: cutoff, outcome: Outcome::Unknown, exit_code: None }.close(attempt);
            }
            attempt.start <= cutoff
        });
        let order = |attempt: &Attempt| (attempt.job, attempt.start, attempt.end, attempt.outcome as u8);
        let name = |attempt: &Attempt| attempt.node.map(|index| &nodes[index as usize].id);
        attempts.sort_unstable_by(|a, b| order(a).cmp(&order(b)).then_with(|| name(a).cmp(&name(b))));
    }

    fn settle_jobs(&mut self) {
        let cutoff = self.cutoff();
        let mut verdicts = std::mem::take(&mut self.verdicts);
        verdicts.extend(self.ends_without_start.drain().filter_map(|((job, ..), end)| match end.outcome {
            Outcome::Completed => Some((job, end.at, JobState::Completed)),
            Outcome::Failed => Some((job, end.at, JobState::Failed)),
            _ => None,
        }));
        verdicts.retain(|&(_, at, _)| at <= cutoff);
        verdicts.sort_unstable_by_key(|&(job, at, _)| (job, at));

        let Ledger { jobs, attempts, horizon, .. } = &mut self.ledger;
        sort_by_id(jobs);
        add_unsubmitted(jobs, attempts.iter().map(|attempt| (attempt.job, attempt.start)));
        add_unsubmitted(jobs, verdicts.iter().map(|&(job, at, _)| (job, at)));
        let (mut next_attempt, mut later_verdicts) = (0, verdicts.as_slice());
        for job in jobs {
            let count = attempts[next_attempt..].iter().take_while(|attempt| attempt.job == job.id).count();
            let own_attempts = &attempts[next_attempt..next_attempt + count];
            job.attempts = next_attempt as u32..(next_attempt + count) as u32;
            next_attempt += count;
            let own_verdicts;
            (own_verdicts, later_verdicts) =
                later_verdicts.split_at(later_verdicts.iter().take_while(|verdict| verdict.0 == job.id).count());
            settle(job, own_attempts, own_verdicts, cutoff.min(*horizon));
        }
    }

    fn find_pauses(&mut self) {
        self.pause_changes.sort_unstable();
        let horizon = self.ledger.horizon;
        for &(index, at, paused) in &self.pause_changes {
            let node = &mut self.ledger.nodes[index as usize];
            let end = node.ended.map_or(horizon, |(end, _)| end);
            match node.pauses.last_mut().filter(|pause| pause.end > at) {
                Some(pause) if !paused => pause.end = at,
                None if paused && at < end => node.pauses.push(at..end),
                _ => {}
            }
        }
    }

    fn order_nodes(&mut self) {
        if self.ledger.nodes.is_empty() {
            return;
        }
        let mut nodes: Vec<(usize, Node)> = self.ledger.nodes.drain(..).enumerate().collect();
        nodes.sort_by_cached_key(|(_, node)| {
            let first_seen = node.requested.or(node.started).or(node.ready).unwrap_or(Time::NEVER);
            // By length first, so that w10 follows w9.
            (first_seen, node.id.as_str().len(), node.id.clone())
        });
        let mut new_indices = vec![0; nodes.len()];
        for (new, (old, node)) in nodes.into_iter().enumerate() {
            new_indices[old] = new as u32;
            self.ledger.nodes.push(node);
        }
        for index in self.ledger.attempts.iter_mut().filter_map(|attempt| attempt.node.as_mut()) {
            *index = new_indices[*index as usize];
        }
    }

    fn find_outages(&mut self) {
        self.controller_changes.sort_unstable();
        self.ledger.controller_starts.sort_unstable();
        self.ledger.controller_kills.sort_unstable();
        let mut down_since = None;
        for &(at, change) in &self.controller_changes {
            match change {
                ControllerChange::Down => down_since = down_since.or(Some(at)),
                ControllerChange::Up => {
                    self.ledger.outages.extend(down_since.take().map(|start| Outage {
                        start,
                        end: at,
                        recovered: true,
                    }));
                }
            }
        }
        let end = self.ledger.end();
        self.ledger.outages.extend(down_since.map(|start| Outage { start, end: end.max(start), recovered: false }));
    }

    fn settle_steps(&mut self) {
        // A resumed driver issues unconfirmed steps again. The first issue is the one that has a lag.
        self.ledger.steps.sort_unstable_by_key(|step| (step.index, step.lag));
        self.ledger.steps.dedup_by_key(|step| step.index);
        if self.step_failures.is_empty() {
            return;
        }
        for step in &self.finished_steps {
            self.step_failures.remove(step);
        }
        for step in &mut self.ledger.steps {
            step.failure = self.step_failures.remove(&step.index);
        }
    }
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

/// Keeps the earliest submission of each job.
fn sort_by_id(jobs: &mut Vec<Job>) {
    if !jobs.is_sorted_by(|a, b| a.id < b.id) {
        jobs.sort_unstable_by_key(|job| (job.id, job.submitted));
        jobs.dedup_by_key(|job| job.id);
    }
}

/// Adds an entry for each id in `traces` that `jobs` lacks. Both come sorted, and `jobs` stays so.
fn add_unsubmitted(jobs: &mut Vec<Job>, traces: impl Iterator<Item = (JobId, Time)>) {
    let (submitted, mut next) = (jobs.len(), 0);
    for (id, at) in traces {
        next += jobs[next..submitted].iter().take_while(|job| job.id < id).count();
        if next == submitted || jobs[next].id != id {
            jobs.push(unsubmitted(id, at));
        }
    }
    if jobs.len() > submitted {
        sort_by_id(jobs);
    }
}

fn settle(job: &mut Job, attempts: &[Attempt], verdicts: &[(JobId, Time, JobState)], horizon: Time) {
    let declared = |state: JobState| verdicts.iter().filter(move |verdict| verdict.2 == state).map(|verdict| verdict.1);
    let completed = attempts.iter().filter(|attempt| attempt.outcome == Outcome::Completed);
    let completions = completed.map(|attempt| attempt.end).chain(declared(JobState::Completed));
    job.completions = completions.clone().count().try_into().unwrap_or(u16::MAX);
    let failed_last = attempts.last().filter(|attempt| attempt.outcome == Outcome::Failed).map(|attempt| attempt.end);
    (job.state, job.settled) = if let Some(at) = completions.min() {
        (JobState::Completed, at)
    } else if let Some(at) = failed_last.or_else(|| declared(JobState::Failed).next()) {
        (JobState::Failed, at)
    } else if let Some(at) = declared(JobState::Lost).next() {
        (JobState::Lost, at)
    } else {
        (JobState::Unfinished, horizon)
    };
}

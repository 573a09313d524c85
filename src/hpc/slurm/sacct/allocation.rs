//! Tells which rows are one job. Ids repeat between clusters, and start again on a rebuilt one.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use super::Attempt;
use crate::engine::model::{Span, Time, WorkerId};
use crate::hpc::slurm::{JobRef, State, hostlist};

/// A requeued job is submitted anew when it has ended, give or take this and a spreadsheet's lost seconds.
const AT_ONCE: Span = Span::secs(120);
/// A finished job can be requeued until the controller forgets it, usually after five minutes.
const REMEMBERED: Span = Span::secs(900);
/// A job that Slurm itself requeues is submitted anew once its nodes have cleaned up or are given up on.
const SLOWEST_REQUEUE: Span = Span::secs(86_400);
/// Where only the next start is known, its wait is part of the gap. A job that Slurm calls requeued gets as long.
const LONGEST_WAIT: Span = Span::secs(14 * 86_400);

/// An attempt without its usage, small enough to hold millions.
#[derive(Clone, Debug)]
pub struct Allocation {
    pub id: JobRef,
    pub cluster: Arc<str>,
    pub user: Arc<str>,
    /// A digest, which only tells jobs apart.
    name: u32,
    pub state: Option<State>,
    pub cancelled_by_root: bool,
    pub exit_code: Option<i32>,
    pub submit: Option<Time>,
    pub eligible: Option<Time>,
    /// Absent if it never ran.
    pub start: Option<Time>,
    pub end: Option<Time>,
    /// Without the time for which it was suspended.
    pub elapsed: Option<Span>,
    pub time_limit: Option<Span>,
    pub nodes: Option<u32>,
    pub cpus: Option<u32>,
    pub gpus: Option<u32>,
    pub first_node: Option<WorkerId>,
}

impl Allocation {
    pub fn of(attempt: &Attempt) -> Self {
        let &Attempt { submit, eligible, start, end, elapsed, time_limit, nodes, cpus, gpus, .. } = attempt;
        let suspended = attempt.suspended.unwrap_or_default();
        let start = start.or_else(|| Some(end? - elapsed? - suspended).filter(|start| *start > Time::ZERO));
        let end = end.or_else(|| Some(start? + elapsed? + suspended));
        let first_node = hostlist::first(&attempt.node_list).map(WorkerId::new);
        // Slurm gives a waiting job its expected start, and may give one that never ran its end as its start.
        let never_ran = match attempt.state {
            Some(State::Pending) => true,
            Some(State::Cancelled | State::Deadline) => start == end && first_node.is_none(),
            _ => false,
        };
        Self {
            id: attempt.id.clone(),
            cluster: attempt.cluster.clone(),
            user: attempt.user.clone(),
            name: FxBuildHasher.hash_one(&attempt.name) as u32,
            state: attempt.state.clone(),
            cancelled_by_root: attempt.cancelled_by_root,
            exit_code: attempt.exit.map(|(code, _)| code.into()),
            submit,
            eligible,
            start: start.filter(|_| !never_ran),
            end,
            elapsed: elapsed.or_else(|| Some((end? - start? - suspended).max(Span::ZERO))),
            time_limit,
            nodes,
            cpus,
            gpus,
            first_node,
        }
    }

    /// When it began to wait: once it was eligible, which Slurm may date before its submission or after its start.
    pub fn arrival(&self) -> Option<Time> {
        let latest = self.start.or(self.end.filter(|_| self.has_ended())).unwrap_or(Time::NEVER);
        self.eligible.map(|eligible| eligible.min(latest)).max(self.submit)
    }

    pub fn has_ended(&self) -> bool {
        self.state.as_ref().is_some_and(State::has_ended)
    }

    /// A row for each task of `7_[1-9]`.
    pub fn listed_tasks(mut self) -> impl Iterator<Item = Self> {
        let ids: Vec<JobRef> = self.id.listed_tasks().collect();
        // The list may be long, and would be copied with each row.
        if let Some(first) = ids.first() {
            self.id = first.clone();
        }
        ids.into_iter().map(move |id| Self { id, ..self.clone() })
    }

    fn owner(&self) -> (&JobRef, &str, &str) {
        (&self.id, &self.cluster, &self.user)
    }

    /// Files that were taken at different times and joined show one attempt twice.
    fn is_superseded_by(&self, later: &Self) -> bool {
        let is_repeat = (self.start, self.end, &self.state) == (later.start, later.end, &later.state);
        let has_moved_on = !self.has_ended() && (self.start.is_none() || self.start == later.start);
        self.owner() == later.owner() && self.submit == later.submit && (is_repeat || has_moved_on)
    }

    /// Whether `next` is a further attempt of the same job.
    fn goes_on_as(&self, next: &Self) -> bool {
        use State::{BootFail, Completed, NodeFail, Pending, Preempted, Requeued, Resizing};
        if self.owner() != next.owner() {
            return false;
        }
        let is_interrupted = matches!(self.state, Some(Requeued | Resizing | NodeFail | Preempted | BootFail));
        let is_namesake = self.name == next.name;
        if self.submit.is_some() && self.submit == next.submit {
            return is_namesake || is_interrupted;
        }
        let (Some(end), Some(again)) = (self.end.or(self.submit), next.submit.or(next.start)) else {
            return is_namesake && is_interrupted;
        };
        let longest_gap = match self.state {
            Some(Completed | Pending) => return false,
            _ if !is_namesake && is_interrupted => AT_ONCE,
            _ if !is_namesake => return false,
            Some(Requeued) => LONGEST_WAIT,
            _ if is_interrupted && next.submit.is_none() => LONGEST_WAIT,
            _ if is_interrupted => SLOWEST_REQUEUE,
            _ if self.has_ended() => REMEMBERED,
            // It was still running when the file was taken.
            _ => self.time_limit.unwrap_or(SLOWEST_REQUEUE) + REMEMBERED,
        };
        (end - AT_ONCE..=end + longest_gap).contains(&again)
    }

    /// A job that changes size goes on in a new row.
    fn take_over_from(&mut self, resized: &Self) {
        (self.submit, self.eligible, self.start) = (resized.submit, resized.eligible, resized.start.or(self.start));
        self.elapsed = self.elapsed.zip(resized.elapsed).map(|(after, before)| before + after);
        (self.nodes, self.cpus) = (self.nodes.max(resized.nodes), self.cpus.max(resized.cpus));
    }
}

/// The attempts of each job in their order, by id. Rows that tell of the same attempt become one.
pub fn into_jobs(rows: &mut Vec<Allocation>) -> impl Iterator<Item = &[Allocation]> {
    let order = |row: &Allocation| (row.submit, row.start, row.has_ended(), row.end);
    rows.sort_unstable_by(|a, b| a.owner().cmp(&b.owner()).then_with(|| order(a).cmp(&order(b))));
    rows.dedup_by(|later, earlier| {
        let is_resized = earlier.state == Some(State::Resizing) && earlier.goes_on_as(later);
        let is_superseded = earlier.is_superseded_by(later);
        if is_resized && !is_superseded {
            later.take_over_from(earlier);
        }
        if is_resized || is_superseded {
            std::mem::swap(earlier, later);
        }
        is_resized || is_superseded
    });
    rows.chunk_by(Allocation::goes_on_as)
}

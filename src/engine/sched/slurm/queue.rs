//! The pending jobs. Those of one kind keep their order, so a pass merges kinds and never sorts or reads a whole backlog.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, btree_set};

use super::model::Model;
use super::priority::Priorities;
use crate::engine::model::Time;
use crate::engine::model::twin::Cause;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pending {
    /// When it became eligible if age counts, and otherwise when it was submitted.
    order: Time,
    pub job: usize,
    submit: Time,
    pub eligible: Time,
}

struct Line {
    jobs: BTreeSet<Pending>,
    /// How many of them are in the result.
    counted: u32,
    cause: Cause,
    since: Time,
}

pub struct Queue<'a> {
    model: &'a Model,
    /// By kind. None is empty.
    lines: BTreeMap<usize, Line>,
    entries: Vec<Option<Pending>>,
    pub in_partition: Vec<usize>,
    /// Job-seconds.
    pub waited: BTreeMap<Cause, f64>,
}

impl Line {
    fn settle(&mut self, now: Time, waited: &mut BTreeMap<Cause, f64>) {
        *waited.entry(self.cause).or_default() += f64::from(self.counted) * (now - self.since).seconds();
        self.since = now;
    }
}

impl<'a> Queue<'a> {
    pub fn new(model: &'a Model) -> Self {
        let (entries, in_partition) = (vec![None; model.jobs.len()], vec![0; model.partitions.len()]);
        Self { model, lines: BTreeMap::new(), entries, in_partition, waited: BTreeMap::new() }
    }

    pub fn len(&self) -> usize {
        self.in_partition.iter().sum()
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn kinds(&self) -> impl ExactSizeIterator<Item = usize> {
        self.lines.keys().copied()
    }

    pub fn jobs(&self) -> impl Iterator<Item = Pending> {
        self.lines.values().flat_map(|line| line.jobs.iter().copied())
    }

    /// `cause` is what it waits for, if it is the first of its kind.
    pub fn push(&mut self, job: usize, submit: Time, now: Time, cause: impl FnOnce() -> Cause) {
        let order = if self.model.config.priority.age > 0.0 { now } else { submit };
        let pending = Pending { order, job, submit, eligible: now };
        let new = || Line { jobs: BTreeSet::new(), counted: 0, cause: cause(), since: now };
        let line = self.lines.entry(self.model.kind_of[job]).or_insert_with(new);
        line.settle(now, &mut self.waited);
        line.jobs.insert(pending);
        line.counted += u32::from(self.model.counts(job));
        self.entries[job] = Some(pending);
        self.in_partition[self.model.kind(job).partition] += 1;
    }

    /// Answers whether it was there.
    pub fn remove(&mut self, job: usize, now: Time) -> bool {
        let kind = self.model.kind_of[job];
        let Some((pending, line)) = self.entries[job].take().zip(self.lines.get_mut(&kind)) else { return false };
        line.settle(now, &mut self.waited);
        line.jobs.remove(&pending);
        line.counted -= u32::from(self.model.counts(job));
        if line.jobs.is_empty() {
            self.lines.remove(&kind);
        }
        self.in_partition[self.model.kinds[kind].partition] -= 1;
        true
    }

    /// Sets what each kind waits for from now on.
    pub fn explain(&mut self, now: Time, cause: impl Fn(usize) -> Cause) {
        for (&kind, line) in &mut self.lines {
            let cause = cause(kind);
            if cause != line.cause {
                line.settle(now, &mut self.waited);
                line.cause = cause;
            }
        }
    }

    pub fn walk<'q>(&'q self, priorities: &'q Priorities) -> Walk<'q> {
        let lines = self.lines.iter().map(|(&kind, line)| (kind, line.jobs.iter())).collect();
        let mut walk = Walk { model: self.model, priorities, lines, heads: BinaryHeap::new(), last: None };
        walk.heads = (0..walk.lines.len()).filter_map(|line| walk.head(line)).collect();
        walk
    }
}

/// The greatest goes first: by tier, priority, submission and id.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    tier: u32,
    pub priority: u32,
    order: Reverse<(Time, usize)>,
    pub job: usize,
    pub kind: usize,
    pub eligible: Time,
    /// Its kind's place in `Queue::kinds`.
    pub line: usize,
    pub is_last_of_kind: bool,
}

/// The jobs in Slurm's order.
pub struct Walk<'q> {
    model: &'q Model,
    priorities: &'q Priorities<'q>,
    lines: Vec<(usize, btree_set::Iter<'q, Pending>)>,
    heads: BinaryHeap<Turn>,
    /// The line of the last turn, whose next job is not yet among the heads.
    last: Option<usize>,
}

impl Walk<'_> {
    fn head(&mut self, line: usize) -> Option<Turn> {
        let (kind, jobs) = &mut self.lines[line];
        let &Pending { job, submit, eligible, .. } = jobs.next()?;
        let own = &self.model.kinds[*kind];
        Some(Turn {
            tier: self.model.config.partitions[own.partition].tier,
            priority: self.priorities.factors(own, eligible).priority(),
            order: Reverse((submit, job)),
            job,
            kind: *kind,
            eligible,
            line,
            is_last_of_kind: jobs.len() == 0,
        })
    }

    /// Leaves out the other jobs of the last turn's kind.
    pub fn skip_kind(&mut self) {
        self.last = None;
    }
}

impl Iterator for Walk<'_> {
    type Item = Turn;

    fn next(&mut self) -> Option<Turn> {
        let follower = self.last.take().and_then(|line| self.head(line));
        let turn = match follower {
            Some(follower) => match self.heads.peek_mut() {
                Some(mut first) if *first > follower => std::mem::replace(&mut *first, follower),
                _ => follower,
            },
            None => self.heads.pop()?,
        };
        self.last = Some(turn.line);
        Some(turn)
    }
}

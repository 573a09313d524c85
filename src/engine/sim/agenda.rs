//! What is going to happen to workers and jobs, and the random delays that say when.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::scenario::Delays;
use crate::engine::model::distribution::Distribution;
use crate::engine::model::random::Draw;
use crate::engine::model::{JobId, Span, Time};

/// Each names a worker by its index. One that events have overtaken is ignored when its time comes.
#[derive(Clone, Copy, Debug)]
pub enum Happening {
    Started(u32),
    Ready(u32),
    /// The job in this slot of the worker starts, or ends if it has started.
    Slot(u32, u32),
    /// The queue gives up on a paused worker.
    LeaseEnds(u32),
    /// The queue gives up on a worker that is cut off.
    LineDrops(u32),
    /// Something that is on its way to or from the worker arrives.
    Arrival(u32),
    /// The queue takes back a dead worker's jobs.
    Redelivery(u32),
    /// The job that was taken longest ago may have outlasted its visibility timeout.
    Overdue,
    /// The worker looks for jobs that have.
    Sweep(u32),
    /// A job that failed joins the queue again.
    Retry,
    Drained(u32),
    /// A draining worker breaks its jobs off, and puts them back.
    GivesUp(u32),
    GraceEnds(u32),
}

struct Entry {
    /// The time in the upper half, and how many were planned before it in the lower: one comparison orders both.
    order: i128,
    happening: Happening,
}

/// The earliest is the greatest, as a heap wants it.
impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        other.order.cmp(&self.order)
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.order == other.order
    }
}

impl Eq for Entry {}

/// Happenings of one instant come in the order in which they were planned.
#[derive(Default)]
pub struct Agenda {
    entries: BinaryHeap<Entry>,
    planned: u64,
}

impl Agenda {
    pub fn plan(&mut self, at: Time, happening: Happening) {
        self.entries.push(Entry { order: i128::from(at.0) << 64 | i128::from(self.planned), happening });
        self.planned += 1;
    }

    pub fn next_at(&self) -> Time {
        self.entries.peek().map_or(Time::NEVER, |entry| Time((entry.order >> 64) as i64))
    }

    pub fn pop(&mut self) -> Option<Happening> {
        self.entries.pop().map(|entry| entry.happening)
    }
}

pub struct Delay(Distribution, Draw);

impl Delay {
    pub fn of_worker(&self, index: u32) -> Span {
        self.0.drawn(self.1.of(u64::from(index) + 1))
    }

    /// `returns` is how often the job has come back.
    pub fn of_attempt(&self, job: JobId, returns: u32) -> Span {
        self.0.drawn(self.1.of(job.0).of(returns.into()))
    }
}

impl Delays<Distribution> {
    pub fn seeded(&self, seed: u64) -> Delays<Delay> {
        let delay = |purpose, distribution: &Distribution| Delay(*distribution, Draw::new(seed, purpose));
        Delays {
            launch: delay("launch", &self.launch),
            boot: delay("boot", &self.boot),
            dispatch: delay("dispatch", &self.dispatch),
            overhead: delay("overhead", &self.overhead),
            redelivery: delay("redelivery", &self.redelivery),
            shutdown: delay("shutdown", &self.shutdown),
        }
    }
}

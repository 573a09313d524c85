//! What is going to happen to workers and jobs, and the random delays that say when.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand_chacha::ChaCha8Rng;

use crate::model::distribution::Distribution;
use crate::model::{Span, Time, random};
use crate::plan::Plan;

/// Each names a worker by its index. One that events have overtaken is ignored when its time comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Happening {
    Started(u32),
    Ready(u32),
    /// The job in this slot of the worker starts, or ends if it has started.
    Slot(u32, u32),
    /// The queue gives up on a paused worker.
    LeaseEnds(u32),
    /// The queue takes back a dead worker's jobs.
    Redelivery(u32),
    Drained(u32),
}

/// Happenings of one instant come in the order in which they were planned.
#[derive(Default)]
pub struct Agenda {
    entries: BinaryHeap<Reverse<(Time, u64, Happening)>>,
    planned: u64,
}

impl Agenda {
    pub fn plan(&mut self, at: Time, happening: Happening) {
        self.planned += 1;
        self.entries.push(Reverse((at, self.planned, happening)));
    }

    pub fn next_at(&self) -> Time {
        self.entries.peek().map_or(Time::NEVER, |entry| entry.0.0)
    }

    pub fn pop(&mut self) -> Option<Happening> {
        self.entries.pop().map(|entry| entry.0.2)
    }
}

pub struct Delay(Distribution, ChaCha8Rng);

impl Delay {
    pub fn draw(&mut self) -> Span {
        self.0.sample(&mut self.1)
    }
}

pub struct Delays {
    pub launch: Delay,
    pub boot: Delay,
    pub dispatch: Delay,
    pub overhead: Delay,
    pub redelivery: Delay,
    pub shutdown: Delay,
}

impl Delays {
    pub fn new(plan: &Plan, seed: u64) -> Self {
        let delay = |purpose, distribution| Delay(distribution, random::stream(seed, purpose, 0));
        Self {
            launch: delay("launch", plan.simulation.launch),
            boot: delay("boot", plan.pool.shared().boot),
            dispatch: delay("dispatch", plan.simulation.dispatch),
            overhead: delay("overhead", plan.simulation.overhead),
            redelivery: delay("redelivery", plan.simulation.redelivery),
            shutdown: delay("shutdown", plan.simulation.shutdown),
        }
    }
}

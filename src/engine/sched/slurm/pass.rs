//! What both loops work on.

use super::machine::Machine;
use super::model::Model;
use super::need::Placement;
use super::priority::Priorities;
use super::queue::{Queue, Turn};
use crate::engine::model::Time;

/// A pass only takes nodes. Its caller then starts the jobs, or gives the nodes back.
pub struct Pass<'p, 'a> {
    pub model: &'a Model,
    pub queue: &'p Queue<'a>,
    pub priorities: &'p Priorities<'a>,
    pub machine: &'p mut Machine<'a>,
    pub now: Time,
    pub placed: Vec<usize>,
}

impl Pass<'_, '_> {
    pub fn place(&mut self, job: usize, placement: Placement) {
        self.machine.take(job, placement, self.now);
        self.placed.push(job);
    }

    /// Whether the job may hold back those behind it.
    pub fn may_reserve(&self, turn: &Turn) -> bool {
        let loops = &self.model.config.loops;
        turn.priority >= loops.least_priority_to_reserve && self.now - turn.eligible >= loops.least_age_to_reserve
    }
}

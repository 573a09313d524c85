//! One pass, under any strategy.

use super::state::{ClusterState, Pass};
use super::strategy::Strategy;
use super::{classic, scored};
use crate::engine::model::Time;

impl ClusterState {
    pub fn pass(&mut self, strategy: Strategy, now: Time) -> Pass {
        if !self.users.iter().any(|tenant| tenant.queue.has_waiting()) {
            return Pass::default();
        }
        match strategy {
            Strategy::Classic => classic::pass(self),
            Strategy::Score | Strategy::Fifo => scored::pass(self, strategy, now),
        }
        self.outcome()
    }
}

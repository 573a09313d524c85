//! The loop's input.

use std::collections::VecDeque;

use crate::engine::model::Time;
use crate::engine::model::trace::TraceJob;

pub trait Arrival {
    fn time(&self) -> Time;
}

impl Arrival for TraceJob {
    fn time(&self) -> Time {
        self.submit
    }
}

/// For a scheduler that keeps the jobs, and knows each by its index.
impl Arrival for (Time, usize) {
    fn time(&self) -> Time {
        self.0
    }
}

/// The jobs still to come. Their memory is given back as the record of the run grows.
pub struct Arrivals<J>(VecDeque<J>);

impl<J: Arrival> Arrivals<J> {
    /// Giving memory back moves the remaining jobs, so it waits for at least this many to have gone.
    const LEAST_SLACK: usize = 1 << 17;

    pub fn new(jobs: Vec<J>) -> Self {
        Self(jobs.into())
    }

    pub fn next_time(&self) -> Option<Time> {
        self.0.front().map(J::time)
    }

    #[inline(always)]
    pub fn take_due(&mut self, now: Time) -> Option<J> {
        self.next_time().filter(|submit| *submit <= now)?;
        if self.0.capacity() - self.0.len() > Self::LEAST_SLACK {
            self.give_back();
        }
        self.0.pop_front()
    }

    #[cold]
    fn give_back(&mut self) {
        if self.0.capacity() - self.0.len() > self.0.len() / 8 {
            self.0.shrink_to_fit();
        }
    }
}

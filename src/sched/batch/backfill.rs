//! FCFS, EASY and greedy, which differ only in who may overtake a blocked head of the queue.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Bound::{Excluded, Unbounded};

use anyhow::Result;

use super::driver::Policy;
use super::journal::{Ended, Job, Journal};
use super::order::Order;
use super::queue::Queue;
use crate::model::Time;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overtaking {
    Never,
    /// EASY: only by jobs that cannot delay the head.
    Harmless,
    Always,
}

pub struct Backfill {
    overtaking: Overtaking,
    queue: Queue,
    machine: Machine,
}

/// The running attempts, by when they are planned to end.
struct Machine {
    idle: u32,
    /// The nodes that come free at each planned end.
    releases: BTreeMap<Time, u32>,
    /// The last answer of `shadow`. The next is seldom far from it, so the search starts there.
    mark: Time,
    idle_at_mark: u32,
}

impl Machine {
    fn occupy(&mut self, width: u32, until: Time) {
        *self.releases.entry(until).or_default() += width;
        self.idle -= width;
        if until > self.mark {
            self.idle_at_mark -= width;
        }
    }

    fn vacate(&mut self, width: u32, until: Time) {
        let Entry::Occupied(mut release) = self.releases.entry(until) else { return };
        *release.get_mut() -= width;
        if *release.get() == 0 {
            release.remove();
        }
        self.idle += width;
        if until > self.mark {
            self.idle_at_mark += width;
        }
    }

    /// When the planned ends first leave room for `width`, which exceeds the idle nodes, and what is spare then.
    fn shadow(&mut self, width: u32) -> (Time, u32) {
        if self.idle_at_mark < width {
            for (&end, &freed) in self.releases.range((Excluded(self.mark), Unbounded)) {
                (self.mark, self.idle_at_mark) = (end, self.idle_at_mark + freed);
                if self.idle_at_mark >= width {
                    break;
                }
            }
        } else {
            for (&end, &freed) in self.releases.range(..=self.mark).rev() {
                self.mark = end;
                if self.idle_at_mark - freed < width {
                    break;
                }
                self.idle_at_mark -= freed;
            }
        }
        (self.mark, self.idle_at_mark - width)
    }
}

impl Backfill {
    pub fn new(nodes: u32, order: Order, overtaking: Overtaking) -> Self {
        let machine = Machine { idle: nodes, releases: BTreeMap::new(), mark: Time::ZERO, idle_at_mark: nodes };
        Self { overtaking, queue: Queue::new(order), machine }
    }

    fn next_to_start(&mut self, now: Time) -> Option<Box<Job>> {
        let idle = self.machine.idle;
        if !self.queue.has_width_within(idle) {
            return None;
        }
        self.queue.take_head(idle).or_else(|| match self.overtaking {
            Overtaking::Never => None,
            Overtaking::Always => self.queue.take_first(idle, |_| Queue::ANY_REQUEST),
            Overtaking::Harmless => {
                let (head_start, spare) = self.machine.shadow(self.queue.head_width()?);
                self.queue.take_first(idle, |width| if width <= spare { Queue::ANY_REQUEST } else { head_start - now })
            }
        })
    }
}

impl Policy for Backfill {
    fn advance(&mut self, now: Time) {
        while let Some((&until, &width)) = self.machine.releases.first_key_value().filter(|(until, _)| **until <= now) {
            self.machine.vacate(width, until);
        }
    }

    fn submit(&mut self, _now: Time, job: Box<Job>) -> Result<bool> {
        let fits = job.width <= self.machine.idle;
        self.queue.push(job);
        Ok(fits || self.overtaking != Overtaking::Harmless)
    }

    fn release(&mut self, now: Time, ended: &Ended) {
        if ended.booked_until > now {
            self.machine.vacate(ended.width, ended.booked_until);
        }
    }

    fn pass(&mut self, now: Time, journal: &mut Journal) -> Result<()> {
        while let Some(job) = self.next_to_start(now) {
            let request = job.request;
            self.machine.occupy(job.width, now + request);
            journal.start(job, now, request)?;
        }
        Ok(())
    }
}

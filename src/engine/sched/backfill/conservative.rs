//! Conservative backfilling: every queued job holds a booking, which can only move earlier.

use super::attempts::{Attempts, Ended, Job};
use super::order::Order;
use super::policy::Policy;
use super::profile::Profile;
use crate::engine::model::Time;
use crate::engine::sched::event_loop::{Result, end_of};

pub struct Conservative {
    order: Order,
    profile: Profile,
    /// In queue order, each with its booked start.
    queue: Vec<(Time, Box<Job>)>,
    /// No booking can move until nodes are given back early.
    compact: bool,
}

impl Conservative {
    pub fn new(nodes: u32, order: Order) -> Self {
        Self { order, profile: Profile::new(nodes), queue: Vec::new(), compact: true }
    }
}

impl Policy for Conservative {
    fn advance(&mut self, now: Time) {
        self.profile.advance(now);
    }

    fn submit(&mut self, _now: Time, job: Box<Job>) -> Result {
        let start = self.profile.earliest(job.width, job.request);
        self.profile.book(start..end_of(start, job.request)?, job.width);
        let rank = self.order.rank(&job);
        let place = self.queue.partition_point(|(_, queued)| self.order.rank(queued) < rank);
        self.queue.insert(place, (start, job));
        Ok(())
    }

    fn release(&mut self, now: Time, ended: &Ended) {
        self.profile.cancel(now..ended.booked_until, ended.width);
        self.compact &= ended.booked_until == now;
    }

    fn replan(&mut self, now: Time) {
        if std::mem::replace(&mut self.compact, true) {
            return;
        }
        for (start, job) in self.queue.iter_mut().filter(|(start, _)| *start > now) {
            // A hole that reaches the job's own booking goes on through it, so it is always long enough.
            let usable = |hole: &std::ops::Range<Time>| hole.end == *start || hole.start + job.request <= hole.end;
            let hole = self.profile.holes(now..*start, job.width).find(usable);
            if let Some(hole) = hole {
                self.profile.cancel(*start..*start + job.request, job.width);
                self.profile.book(hole.start..hole.start + job.request, job.width);
                *start = hole.start;
                self.compact = false;
            }
        }
    }

    /// No timer is needed: a booking starts where another ends, and if that one moves or is cut short, its end comes
    /// first and brings a new plan.
    fn pass(&mut self, now: Time, attempts: &mut Attempts) -> Result {
        self.queue.extract_if(.., |(start, _)| *start == now).try_for_each(|(_, job)| {
            let request = job.request;
            attempts.start(job, now, request)
        })
    }
}

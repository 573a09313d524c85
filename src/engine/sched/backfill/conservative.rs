//! Conservative backfilling: every queued job holds a booking, which can only move earlier.

use super::attempts::{Attempts, Ended, Job};
use super::holes::Holes;
use super::order::Order;
use super::policy::Policy;
use super::profile::Profile;
use crate::engine::model::{Span, Time};
use crate::engine::sched::event_loop::{Result, end_of};

/// So many like jobs in a row are moved in one sweep. Small in unit tests, so that they reach it.
const RUN: usize = if cfg!(test) { 2 } else { 6 };

/// Repeats what a new plan reads, which then need not follow the pointer.
struct Booking {
    start: Time,
    width: u32,
    request: Span,
    job: Box<Job>,
}

pub struct Conservative {
    order: Order,
    profile: Profile,
    holes: Holes,
    /// In queue order.
    queue: Vec<Booking>,
    /// No booking can move until nodes are given back early.
    compact: bool,
}

impl Conservative {
    pub fn new(nodes: u32, order: Order) -> Self {
        Self { order, profile: Profile::new(nodes), holes: Holes::default(), queue: Vec::new(), compact: true }
    }

    fn earliest(&mut self, start: Time, width: u32, request: Span) -> Time {
        // A hole that reaches the job's own booking goes on through it, so it is always long enough.
        self.holes.fit(&self.profile, width, request, start).unwrap_or_else(|| self.profile.free_since(start, width))
    }

    /// `to` is earlier. What both bookings cover stays as it is.
    fn shift(&mut self, from: Time, to: Time, width: u32, request: Span) {
        let freed = from.max(to + request)..from + request;
        self.profile.book(to..from.min(to + request), width);
        self.profile.cancel(freed.clone(), width);
        self.holes.freed(&self.profile, freed, width);
        self.compact = false;
    }

    /// Most of the jobs take the place of another, which leaves the profile as it was.
    fn shift_run(&mut self, old: &[Time], new: &[Time], width: u32, request: Span) {
        let (mut gone, mut come) = (Vec::new(), Vec::new());
        let mut unmatched = 0;
        for &start in old {
            while let Some(&earlier) = new.get(unmatched).filter(|other| **other < start) {
                come.push(earlier);
                unmatched += 1;
            }
            if new.get(unmatched) == Some(&start) { unmatched += 1 } else { gone.push(start) }
        }
        gone.into_iter().zip(come).for_each(|(from, to)| self.shift(from, to, width, request));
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
        let place = self.queue.partition_point(|queued| self.order.rank(&queued.job) < rank);
        self.queue.insert(place, Booking { start, width: job.width, request: job.request, job });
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
        self.holes.reset(now, self.queue.iter().map(|booking| (booking.width, booking.request)));
        let (mut next, mut old, mut new) = (0, Vec::new(), Vec::new());
        while let Some(&Booking { start, width, request, .. }) = self.queue.get(next) {
            let first = if start > now { self.earliest(start, width, request) } else { start };
            let follows = |pair: &&[Booking]| {
                (pair[1].width, pair[1].request) == (width, request) && pair[0].start <= pair[1].start
            };
            let alike = if start > now { 1 + self.queue[next..].windows(2).take_while(follows).count() } else { 1 };
            if alike >= RUN {
                old.clear();
                old.extend(self.queue[next..next + alike].iter().map(|booking| booking.start));
                self.profile.repack(first, &old, width, request, &mut new);
                self.shift_run(&old, &new, width, request);
                self.queue[next..].iter_mut().zip(&new).for_each(|(booking, start)| booking.start = *start);
                next += alike;
                continue;
            }
            if first < start {
                self.shift(start, first, width, request);
                self.queue[next].start = first;
            }
            next += 1;
        }
    }

    /// No timer is needed: a booking starts where another ends, and if that one moves or is cut short, its end comes
    /// first and brings a new plan.
    fn pass(&mut self, now: Time, attempts: &mut Attempts) -> Result {
        let mut due = self.queue.extract_if(.., |booking| booking.start == now);
        due.try_for_each(|Booking { job, request, .. }| attempts.start(job, now, request))
    }
}

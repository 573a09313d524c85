//! The reservation-based scheduler of ScheduleFlow 1.1. It books a batch of jobs, never moves a booking, fills
//! the holes that early ends leave, and plans the next batch when the last booking has gone.
//!
//! A batch is the first `batch_size`, in queue order, of the jobs with the `batch_size` oldest distinct submit times.
//! Another job is booked only in a hole between the first and the last booked instant, which is tried after planning,
//! on arrival and after an early end.

use std::collections::BTreeMap;
use std::ops::Range;

use super::attempts::{Attempts, Job};
use super::order::Rank;
use super::profile::Profile;
use super::settings::{Scheduler, Settings};
use super::speculation;
use crate::engine::model::trace::TraceJob;
use crate::engine::model::{Span, Time};
use crate::engine::sched::event_loop::{self, Result, end_of};

pub struct Planner<'a, 'sink> {
    settings: &'a Settings,
    attempts: &'a mut Attempts<'sink>,
    profile: Profile,
    /// By submit time, then by rank.
    queue: BTreeMap<Time, BTreeMap<Rank, Box<Job>>>,
    /// Killed at this instant. They are submitted again after its arrivals.
    #[expect(clippy::vec_box)]
    retries: Vec<Box<Job>>,
}

#[derive(Clone, Copy)]
struct Candidate {
    rank: Rank,
    width: u32,
    request: Span,
}

impl event_loop::Scheduler for Planner<'_, '_> {
    type Job = TraceJob;

    fn next_end(&self) -> Option<Time> {
        self.attempts.next_end()
    }

    fn advance(&mut self, now: Time) {
        self.profile.advance(now);
    }

    fn end_attempts(&mut self, now: Time) -> Result {
        while let Some(ended) = self.attempts.end_due(now) {
            if ended.booked_until > now {
                self.profile.cancel(now..ended.booked_until, ended.width);
                self.backfill(now)?;
            }
            self.retries.extend(ended.retry);
        }
        Ok(())
    }

    fn arrive(&mut self, _now: Time, job: TraceJob) -> Result {
        let job = self.attempts.submit(job);
        self.submit(job)
    }

    fn pass(&mut self, _now: Time) -> Result {
        std::mem::take(&mut self.retries).into_iter().try_for_each(|job| self.submit(job))?;
        if self.profile.booked().is_empty() { self.plan() } else { Ok(()) }
    }
}

impl<'a, 'sink> Planner<'a, 'sink> {
    pub fn new(settings: &'a Settings, attempts: &'a mut Attempts<'sink>) -> Self {
        Self { settings, attempts, profile: Profile::new(settings.nodes), queue: BTreeMap::new(), retries: Vec::new() }
    }

    fn submit(&mut self, job: Box<Job>) -> Result {
        let request = job.request;
        if let Some(start) = self.profile.fit(self.profile.booked(), job.width, request) {
            return self.book(job, start, request);
        }
        self.queue.entry(job.submitted).or_default().insert(self.settings.order.rank(&job), job);
        Ok(())
    }

    fn book(&mut self, job: Box<Job>, start: Time, limit: Span) -> Result {
        self.profile.book(start..end_of(start, limit)?, job.width);
        self.attempts.start(job, start, limit)
    }

    fn book_queued(&mut self, rank: Rank, start: Time, limit: Span) -> Result {
        let group = self.queue.entry(rank.submitted).or_default();
        let job = group.remove(&rank).expect("a candidate is queued until it is booked");
        if group.is_empty() {
            self.queue.remove(&rank.submitted);
        }
        self.book(job, start, limit)
    }

    /// The best-ranked jobs among those with the oldest submit times.
    fn candidates(&self) -> Vec<Candidate> {
        let size = self.settings.batch_size;
        let oldest = self.queue.values().take(size).flat_map(|group| group.iter().take(size));
        let mut candidates: Vec<_> =
            oldest.map(|(&rank, job)| Candidate { rank, width: job.width, request: job.request }).collect();
        candidates.sort_by_key(|candidate| candidate.rank);
        candidates.truncate(size);
        candidates
    }

    fn plan(&mut self) -> Result {
        for Candidate { rank, width, request } in self.candidates() {
            self.book_queued(rank, self.profile.earliest(width, request), request)?;
        }
        self.fill(self.profile.booked()).map(drop)
    }

    /// The booking that just ended still holds the window open at `now`.
    fn backfill(&mut self, now: Time) -> Result {
        let window = now..self.profile.booked().end;
        let left = self.fill(window.clone())?;
        if self.settings.scheduler != Scheduler::Speculative {
            return Ok(());
        }
        let jobs = left.into_iter().map(|rank| (rank, &*self.queue[&rank.submitted][&rank]));
        for bet in speculation::bets(jobs, &self.profile, &window) {
            let length = bet.hole.end - bet.hole.start;
            if self.profile.fit(bet.hole.clone(), bet.width, length).is_some() {
                self.book_queued(bet.rank, bet.hole.start, length)?;
            }
        }
        Ok(())
    }

    /// Books each candidate that fits inside `window`, and returns the others.
    fn fill(&mut self, window: Range<Time>) -> Result<Vec<Rank>> {
        let mut left = Vec::new();
        // Holes only shrink here, so the longest hole for one width rules out wider jobs that ask for more.
        let mut longest_holes: Vec<(u32, Span)> = Vec::new();
        for Candidate { rank, width, request } in self.candidates() {
            if longest_holes.iter().any(|&(narrower, longest)| narrower <= width && longest < request) {
                left.push(rank);
            } else if let Some(start) = self.profile.fit(window.clone(), width, request) {
                self.book_queued(rank, start, request)?;
            } else {
                let longest = self.profile.longest_hole(window.clone(), width);
                longest_holes.push((width, longest.map_or(Span::ZERO, |hole| hole.end - hole.start)));
                left.push(rank);
            }
        }
        Ok(left)
    }
}

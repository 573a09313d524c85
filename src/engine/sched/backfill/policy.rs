//! The schedulers that start jobs only at the present instant, and the two ways in which they take its events.
//!
//! `per-event` takes arrivals in file order, and then ends in order of start.

use super::attempts::{Attempts, Ended, Job};
use super::settings::Simultaneous;
use crate::engine::model::Time;
use crate::engine::model::trace::TraceJob;
use crate::engine::sched::event_loop::{self, Result, Scheduler};

/// `advance` is called once for each instant, before anything else that happens then.
pub trait Policy {
    /// Attempts that were planned to end by `now` count as gone from here on.
    fn advance(&mut self, now: Time);
    fn submit(&mut self, now: Time, job: Box<Job>) -> Result;
    /// An arrival that gets a pass of its own.
    fn submit_and_pass(&mut self, now: Time, job: Box<Job>, attempts: &mut Attempts) -> Result {
        self.submit(now, job)?;
        self.pass(now, attempts)
    }
    fn release(&mut self, now: Time, ended: &Ended);
    /// Follows one or more releases.
    fn replan(&mut self, _now: Time) {}
    /// One pass, which starts whatever may start.
    fn pass(&mut self, now: Time, attempts: &mut Attempts) -> Result;
}

pub fn run(policy: impl Policy, mode: Simultaneous, jobs: Vec<TraceJob>, attempts: &mut Attempts) -> Result {
    match mode {
        Simultaneous::PerEvent => event_loop::run(PerEvent { policy, attempts }, jobs),
        Simultaneous::AllAtOnce => event_loop::run(AllAtOnce { policy, attempts }, jobs),
    }
}

struct PerEvent<'a, 'sink, P> {
    policy: P,
    attempts: &'a mut Attempts<'sink>,
}

impl<P: Policy> Scheduler for PerEvent<'_, '_, P> {
    type Job = TraceJob;

    const ARRIVALS_FIRST: bool = true;

    fn next_end(&self) -> Option<Time> {
        self.attempts.next_end()
    }

    fn advance(&mut self, now: Time) {
        self.policy.advance(now);
    }

    fn arrive(&mut self, now: Time, job: TraceJob) -> Result {
        self.policy.submit_and_pass(now, self.attempts.submit(job), self.attempts)
    }

    fn end_attempts(&mut self, now: Time) -> Result {
        while let Some(ended) = self.attempts.end_due(now) {
            self.policy.release(now, &ended);
            self.policy.replan(now);
            self.policy.pass(now, self.attempts)?;
            if let Some(job) = ended.retry {
                self.policy.submit_and_pass(now, job, self.attempts)?;
            }
        }
        Ok(())
    }

    /// Each event has had its own.
    fn pass(&mut self, _now: Time) -> Result {
        Ok(())
    }
}

struct AllAtOnce<'a, 'sink, P> {
    policy: P,
    attempts: &'a mut Attempts<'sink>,
}

impl<P: Policy> Scheduler for AllAtOnce<'_, '_, P> {
    type Job = TraceJob;

    fn next_end(&self) -> Option<Time> {
        self.attempts.next_end()
    }

    fn advance(&mut self, now: Time) {
        self.policy.advance(now);
    }

    fn end_attempts(&mut self, now: Time) -> Result {
        if self.attempts.next_end() != Some(now) {
            return Ok(());
        }
        let mut retries = Vec::new();
        while let Some(ended) = self.attempts.end_due(now) {
            self.policy.release(now, &ended);
            retries.extend(ended.retry);
        }
        self.policy.replan(now);
        retries.into_iter().try_for_each(|job| self.policy.submit(now, job))
    }

    fn arrive(&mut self, now: Time, job: TraceJob) -> Result {
        self.policy.submit(now, self.attempts.submit(job))
    }

    fn pass(&mut self, now: Time) -> Result {
        self.policy.pass(now, self.attempts)
    }
}

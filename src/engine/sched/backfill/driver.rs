//! The event loop of the schedulers that start jobs only at the present instant.

use anyhow::Result;

use super::attempts::{Attempts, Ended, Job};
use super::{Arrivals, Simultaneous};
use crate::engine::model::Time;

/// The driver calls `advance` once for each instant, before anything else that happens then.
pub trait Policy {
    /// Attempts that were planned to end by `now` count as gone from here on.
    fn advance(&mut self, now: Time);
    fn submit(&mut self, now: Time, job: Box<Job>) -> Result<()>;
    /// An arrival that gets a pass of its own.
    fn submit_and_pass(&mut self, now: Time, job: Box<Job>, attempts: &mut Attempts) -> Result<()> {
        self.submit(now, job)?;
        self.pass(now, attempts)
    }
    fn release(&mut self, now: Time, ended: &Ended);
    /// Follows one or more releases.
    fn replan(&mut self, _now: Time) {}
    /// One pass, which starts whatever may start.
    fn pass(&mut self, now: Time, attempts: &mut Attempts) -> Result<()>;
}

pub fn run(mut policy: impl Policy, mode: Simultaneous, mut arrivals: Arrivals, attempts: &mut Attempts) -> Result<()> {
    while let Some(now) = next_instant(&arrivals, attempts) {
        policy.advance(now);
        match mode {
            Simultaneous::PerEvent => each_event(&mut policy, now, &mut arrivals, attempts)?,
            Simultaneous::PerInstant => whole_instant(&mut policy, now, &mut arrivals, attempts)?,
        }
    }
    Ok(())
}

#[inline]
pub fn next_instant(arrivals: &Arrivals, attempts: &Attempts) -> Option<Time> {
    let next = arrivals.next_time().unwrap_or(Time::NEVER).min(attempts.next_end().unwrap_or(Time::NEVER));
    (next != Time::NEVER).then_some(next)
}

fn each_event(policy: &mut impl Policy, now: Time, arrivals: &mut Arrivals, attempts: &mut Attempts) -> Result<()> {
    while let Some(job) = arrivals.take_due(now) {
        policy.submit_and_pass(now, attempts.submit(job), attempts)?;
    }
    while let Some(ended) = attempts.end_due(now) {
        policy.release(now, &ended);
        policy.replan(now);
        policy.pass(now, attempts)?;
        if let Some(job) = ended.retry {
            policy.submit_and_pass(now, job, attempts)?;
        }
    }
    Ok(())
}

fn whole_instant(policy: &mut impl Policy, now: Time, arrivals: &mut Arrivals, attempts: &mut Attempts) -> Result<()> {
    if attempts.next_end() == Some(now) {
        let mut retries = Vec::new();
        while let Some(ended) = attempts.end_due(now) {
            policy.release(now, &ended);
            retries.extend(ended.retry);
        }
        policy.replan(now);
        for job in retries {
            policy.submit(now, job)?;
        }
    }
    while let Some(job) = arrivals.take_due(now) {
        policy.submit(now, attempts.submit(job))?;
    }
    policy.pass(now, attempts)
}

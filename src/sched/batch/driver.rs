//! The event loop of the schedulers that start jobs only at the present instant.

use anyhow::Result;

use super::journal::{Ended, Job, Journal};
use super::{Arrivals, Simultaneous};
use crate::model::Time;

/// The driver calls `advance` once for each instant, before anything else that happens then.
pub trait Policy {
    /// Attempts that were planned to end by `now` count as gone from here on.
    fn advance(&mut self, now: Time);
    fn submit(&mut self, now: Time, job: Box<Job>) -> Result<()>;
    /// An arrival that gets a pass of its own.
    fn submit_and_pass(&mut self, now: Time, job: Box<Job>, journal: &mut Journal) -> Result<()> {
        self.submit(now, job)?;
        self.pass(now, journal)
    }
    fn release(&mut self, now: Time, ended: &Ended);
    /// Follows one or more releases.
    fn replan(&mut self, _now: Time) {}
    /// One pass, which starts whatever may start.
    fn pass(&mut self, now: Time, journal: &mut Journal) -> Result<()>;
}

pub fn run(mut policy: impl Policy, mode: Simultaneous, mut arrivals: Arrivals, journal: &mut Journal) -> Result<()> {
    while let Some(now) = next_instant(&arrivals, journal) {
        policy.advance(now);
        match mode {
            Simultaneous::PerEvent => each_event(&mut policy, now, &mut arrivals, journal)?,
            Simultaneous::PerInstant => whole_instant(&mut policy, now, &mut arrivals, journal)?,
        }
    }
    Ok(())
}

#[inline]
pub fn next_instant(arrivals: &Arrivals, journal: &Journal) -> Option<Time> {
    let next = arrivals.next_time().unwrap_or(Time::NEVER).min(journal.next_end().unwrap_or(Time::NEVER));
    (next != Time::NEVER).then_some(next)
}

fn each_event(policy: &mut impl Policy, now: Time, arrivals: &mut Arrivals, journal: &mut Journal) -> Result<()> {
    while let Some(job) = arrivals.take_due(now) {
        policy.submit_and_pass(now, journal.submit(job), journal)?;
    }
    while let Some(ended) = journal.end_due(now) {
        policy.release(now, &ended);
        policy.replan(now);
        policy.pass(now, journal)?;
        if let Some(job) = ended.retry {
            policy.submit_and_pass(now, job, journal)?;
        }
    }
    Ok(())
}

fn whole_instant(policy: &mut impl Policy, now: Time, arrivals: &mut Arrivals, journal: &mut Journal) -> Result<()> {
    if journal.next_end() == Some(now) {
        let mut retries = Vec::new();
        while let Some(ended) = journal.end_due(now) {
            policy.release(now, &ended);
            retries.extend(ended.retry);
        }
        policy.replan(now);
        for job in retries {
            policy.submit(now, job)?;
        }
    }
    while let Some(job) = arrivals.take_due(now) {
        policy.submit(now, journal.submit(job))?;
    }
    policy.pass(now, journal)
}

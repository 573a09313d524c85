//! The loop that takes every scheduler through a trace, from one instant to the next at which anything happens.

mod arrivals;
#[cfg(test)]
mod tests;

pub use self::arrivals::Arrival;
use self::arrivals::Arrivals;
use crate::engine::model::{Span, Time};

#[derive(Debug, thiserror::Error)]
#[error("the schedule runs past 290,000 years; check the trace's time unit")]
pub struct ClockOverflow;

pub type Result<T = ()> = std::result::Result<T, ClockOverflow>;

/// Refuses an end that the clock cannot hold, since the loop would never reach it.
pub fn end_of(start: Time, length: Span) -> Result<Time> {
    match start + length {
        Time::NEVER => Err(ClockOverflow),
        end => Ok(end),
    }
}

/// At each instant the loop calls `advance`, `end_attempts`, `expire_timer` for each timer that is due, `arrive` for
/// each new job, and `pass`. If that leaves an end or a timer due, the same instant has another round.
///
/// The scheduler keeps its own ends and timers, since only it knows how they tie and which it takes back.
pub trait Scheduler {
    type Job: Arrival;

    /// Whether an instant's arrivals come before its ends and timers.
    const ARRIVALS_FIRST: bool = false;

    fn next_end(&self) -> Option<Time>;

    /// The next thing that is neither an end nor an arrival, such as a periodic pass or a change of capacity. The loop
    /// lasts as long as there is one, so a periodic timer must be set only while it has work.
    fn next_timer(&self) -> Option<Time> {
        None
    }

    fn advance(&mut self, _now: Time) {}

    /// Ends the attempts that are due, if any.
    fn end_attempts(&mut self, now: Time) -> Result;

    /// Serves the timer that `next_timer` gave, and clears it or sets it later.
    fn expire_timer(&mut self, _now: Time) -> Result {
        Ok(())
    }

    fn arrive(&mut self, now: Time, job: Self::Job) -> Result;

    /// Closes the round, and starts what may start.
    fn pass(&mut self, now: Time) -> Result;
}

/// `jobs` are in order of arrival. Each scheduler gets a copy of this loop, in which what it does not use costs nothing.
pub fn run<S: Scheduler>(mut scheduler: S, jobs: Vec<S::Job>) -> Result {
    let mut arrivals = Arrivals::new(jobs);
    loop {
        let mut now = arrivals.next_time().unwrap_or(Time::NEVER).min(scheduler.next_end().unwrap_or(Time::NEVER));
        if let Some(timer) = scheduler.next_timer() {
            now = now.min(timer);
        }
        if now == Time::NEVER {
            return Ok(());
        }
        scheduler.advance(now);
        while S::ARRIVALS_FIRST
            && let Some(job) = arrivals.take_due(now)
        {
            scheduler.arrive(now, job)?;
        }
        scheduler.end_attempts(now)?;
        while scheduler.next_timer() == Some(now) {
            scheduler.expire_timer(now)?;
        }
        while !S::ARRIVALS_FIRST
            && let Some(job) = arrivals.take_due(now)
        {
            scheduler.arrive(now, job)?;
        }
        scheduler.pass(now)?;
    }
}

//! What a scheduler that shares the cluster decides, and the attempts that follow from it.

use std::collections::BTreeSet;

use crate::engine::model::Time;
use crate::engine::model::event::{AttemptKey, Event, EventSink, Outcome};
use crate::engine::model::resources::Resources;
use crate::engine::model::trace::TraceJob;
use crate::engine::sched::event_loop::{self, Result, Scheduler, end_of};

/// A job as a scheduler sees it. Requests are in order of id.
pub struct Request {
    /// An index into the users, who are in order of name.
    pub user: usize,
    pub priority: i64,
    pub submitted: Time,
    pub tasks: u32,
    pub task: Resources,
}

/// Evictions take effect before starts.
#[derive(Default)]
pub struct Decisions {
    pub evicted: Vec<usize>,
    pub started: Vec<usize>,
}

pub trait Policy {
    fn submit(&mut self, job: usize);
    fn finish(&mut self, now: Time, job: usize);
    /// Must start something if nothing is running and a job waits.
    fn decide(&mut self, now: Time) -> Decisions;
}

/// The policy knows each job by its index in `jobs`.
pub fn run(policy: &mut dyn Policy, jobs: &[&TraceJob], sink: &mut dyn EventSink) -> Result {
    let mut arrivals: Vec<(Time, usize)> = jobs.iter().map(|job| job.submit).zip(0..).collect();
    arrivals.sort_unstable();
    let latest = vec![(0, Time::NEVER); jobs.len()];
    event_loop::run(Attempts { policy, jobs, sink, ends: BTreeSet::new(), latest }, arrivals)
}

struct Attempts<'a> {
    policy: &'a mut dyn Policy,
    jobs: &'a [&'a TraceJob],
    sink: &'a mut dyn EventSink,
    ends: BTreeSet<(Time, usize)>,
    /// The number and the end of each job's latest attempt.
    latest: Vec<(u32, Time)>,
}

impl Attempts<'_> {
    fn key(&self, job: usize) -> AttemptKey {
        AttemptKey { job: self.jobs[job].id, worker: None, serial: self.latest[job].0 }
    }

    fn record_end(&mut self, now: Time, job: usize, outcome: Outcome) {
        self.sink.record(now, Event::JobEnded { attempt: self.key(job), outcome, exit_code: None });
    }
}

impl Scheduler for Attempts<'_> {
    type Job = (Time, usize);

    fn next_end(&self) -> Option<Time> {
        self.ends.first().map(|&(end, _)| end)
    }

    fn end_attempts(&mut self, now: Time) -> Result {
        while self.next_end() == Some(now)
            && let Some((_, job)) = self.ends.pop_first()
        {
            self.policy.finish(now, job);
            self.record_end(now, job, Outcome::Completed);
        }
        Ok(())
    }

    fn arrive(&mut self, _now: Time, (_, job): Self::Job) -> Result {
        self.policy.submit(job);
        Ok(())
    }

    fn pass(&mut self, now: Time) -> Result {
        let Decisions { evicted, started } = self.policy.decide(now);
        for job in evicted {
            self.ends.remove(&(self.latest[job].1, job));
            self.record_end(now, job, Outcome::Evicted);
        }
        for job in started {
            let end = end_of(now, self.jobs[job].walltime)?;
            self.latest[job] = (self.latest[job].0 + 1, end);
            self.ends.insert((end, job));
            self.sink.record(now, Event::JobStarted { attempt: self.key(job), request: None });
        }
        Ok(())
    }
}

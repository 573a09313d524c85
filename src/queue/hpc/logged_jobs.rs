//! What the run's event logs already say of its jobs, and what a new sighting adds to that.

use rustc_hash::{FxHashMap, FxHashSet};

use super::system::{Ending, Phase};
use crate::engine::model::event::{AttemptKey, Event, Outcome};
use crate::engine::model::{JobId, Time, WorkerId};

/// A replay, and a job of it.
pub type JobKey = (u32, JobId);

/// An attempt as the batch system tells it, on this machine's clock.
#[derive(Clone, Debug)]
pub struct Seen {
    pub serial: u32,
    pub start: Time,
    pub node: Option<WorkerId>,
}

#[derive(Debug)]
struct Logged {
    attempt: Seen,
    outcome: Option<Outcome>,
}

#[derive(Debug, Default)]
struct Job {
    attempts: Vec<Logged>,
    settled: bool,
}

#[derive(Default)]
pub struct LoggedJobs {
    jobs: FxHashMap<JobKey, Job>,
    worker_starts: FxHashMap<WorkerId, Time>,
    worker_ends: FxHashMap<WorkerId, Time>,
    ready_workers: FxHashSet<WorkerId>,
    /// What is yet to be logged, each with its replay.
    pub news: Vec<(Time, u32, Event)>,
}

impl Job {
    fn attempt(&mut self, key: AttemptKey, at: Time) -> &mut Logged {
        let place = self.attempts.iter().position(|logged| logged.attempt.serial == key.serial).unwrap_or_else(|| {
            self.attempts
                .push(Logged { attempt: Seen { serial: key.serial, start: at, node: key.worker }, outcome: None });
            self.attempts.len() - 1
        });
        &mut self.attempts[place]
    }

    fn find(&self, serial: u32) -> Option<&Logged> {
        self.attempts.iter().find(|logged| logged.attempt.serial == serial)
    }

    fn open(&self) -> impl Iterator<Item = &Seen> {
        self.attempts.iter().filter(|logged| logged.outcome.is_none()).map(|logged| &logged.attempt)
    }
}

impl LoggedJobs {
    /// Takes events in any order, and any number of times.
    pub fn learn(&mut self, at: Time, replay: Option<u32>, event: Event) {
        let replay = replay.unwrap_or_default();
        let keep_earliest = |times: &mut FxHashMap<WorkerId, Time>, node: WorkerId| {
            times.entry(node).and_modify(|known| *known = at.min(*known)).or_insert(at);
        };
        for job in event.settles().into_iter().flat_map(|(jobs, _)| jobs) {
            self.jobs.entry((replay, JobId(job))).or_default().settled = true;
        }
        match event {
            Event::JobStarted { attempt, .. } => {
                self.jobs.entry((replay, attempt.job)).or_default().attempt(attempt, at).attempt.start = at;
            }
            Event::JobEnded { attempt, outcome, .. } => {
                self.jobs.entry((replay, attempt.job)).or_default().attempt(attempt, at).outcome = Some(outcome);
            }
            Event::WorkerStarted { worker: node, .. } => keep_earliest(&mut self.worker_starts, node),
            Event::WorkerReady { worker: node } => _ = self.ready_workers.insert(node),
            Event::WorkerEnded { worker: node, .. } => keep_earliest(&mut self.worker_ends, node),
            _ => {}
        }
    }

    pub fn worker_start(&self, worker: &WorkerId) -> Option<Time> {
        self.worker_starts.get(worker).copied()
    }

    pub fn was_ready(&self, worker: &WorkerId) -> bool {
        self.ready_workers.contains(worker)
    }

    pub fn worker_end(&self, worker: &WorkerId) -> Option<Time> {
        self.worker_ends.get(worker).copied()
    }

    pub fn is_settled(&self, key: JobKey) -> bool {
        self.jobs.get(&key).is_some_and(|job| job.settled)
    }

    /// Whether an attempt that the logs have running is over, if `serial` is the job's attempt now.
    pub fn has_stale_attempt(&self, key: JobKey, serial: Option<u32>) -> bool {
        self.jobs.get(&key).is_some_and(|job| job.open().any(|open| serial.is_none_or(|serial| open.serial < serial)))
    }

    fn add(&mut self, at: Time, replay: u32, event: Event) {
        self.learn(at, Some(replay), event.clone());
        self.news.push((at, replay, event));
    }

    /// Returns the time of the end. A batch system notices a worker's death late, so the log's time for that holds.
    fn end(&mut self, (replay, job): JobKey, seen: Seen, at: Time, outcome: Outcome, exit_code: Option<i32>) -> Time {
        let death = seen.node.as_ref().filter(|_| outcome == Outcome::Killed).and_then(|node| self.worker_end(node));
        // Times are cut to the second, so a death just after the end is the same moment.
        let at = death.filter(|death| death.seconds() < at.seconds() + 1.0).unwrap_or(at).max(seen.start);
        let attempt = AttemptKey { job, worker: seen.node, serial: seen.serial };
        self.add(at, replay, Event::JobEnded { attempt, outcome, exit_code });
        at
    }

    /// Ends the job's running attempts that come before `serial`, or all of them.
    pub fn close(&mut self, key: JobKey, before: Option<u32>, at: Time, outcome: Outcome) {
        let open = self.jobs.get(&key).into_iter().flat_map(Job::open);
        for seen in open.filter(|open| before.is_none_or(|serial| open.serial < serial)).cloned().collect::<Vec<_>>() {
            self.end(key, seen, at, outcome, None);
        }
    }

    /// The job was in `phase` at `now`.
    pub fn sight(&mut self, key: JobKey, phase: &Phase, seen: Option<Seen>, now: Time) {
        match (phase, seen) {
            (Phase::Waiting, _) => self.close(key, None, now, Outcome::Killed),
            (Phase::Running, Some(seen)) => _ = self.start(key, seen),
            (Phase::Ended(ending), seen) => self.sight_ending(key, ending, seen, now),
            (Phase::Running | Phase::Unclear, _) => {}
        }
    }

    /// Returns the attempt as it is logged, unless it has ended.
    fn start(&mut self, key: JobKey, mut seen: Seen) -> Option<Seen> {
        if let Some(logged) = self.jobs.get(&key).and_then(|job| job.find(seen.serial)) {
            return logged.outcome.is_none().then(|| logged.attempt.clone());
        }
        seen.start = seen.start.max(seen.node.as_ref().and_then(|node| self.worker_start(node)).unwrap_or(seen.start));
        self.close(key, Some(seen.serial), seen.start, Outcome::Killed);
        let attempt = AttemptKey { job: key.1, worker: seen.node.clone(), serial: seen.serial };
        self.add(seen.start, key.0, Event::JobStarted { attempt, request: None });
        Some(seen)
    }

    fn sight_ending(&mut self, key: JobKey, ending: &Ending, seen: Option<Seen>, now: Time) {
        let (was_settled, mut at) = (self.is_settled(key), ending.at.unwrap_or(now));
        match seen {
            Some(mut seen) => {
                let job = self.jobs.entry(key).or_default();
                // Torque's logs do not count the starts that failed, so their numbers can fall behind qstat's.
                if !was_settled
                    && ending.outcome.settles().is_some()
                    && job.find(seen.serial).is_some_and(|known| known.outcome.is_some())
                {
                    let last = job.attempts.iter().map(|logged| logged.attempt.serial).max().unwrap_or_default();
                    seen.serial = if job.open().any(|open| open.serial == last) { last } else { last + 1 };
                }
                if let Some(seen) = self.start(key, seen) {
                    at = self.end(key, seen, at, ending.outcome, ending.exit_code);
                }
            }
            None if ending.outcome == Outcome::Completed && !was_settled => {
                let open = self.jobs.get(&key).and_then(|job| job.open().last().cloned());
                self.end(key, open.unwrap_or(Seen { serial: 0, start: at, node: None }), at, Outcome::Completed, None);
            }
            None => self.close(key, None, at, Outcome::Killed),
        }
        if let Some(cause) = ending.failure.clone().filter(|_| !was_settled) {
            self.add(at, key.0, Event::JobFailed { job: key.1, cause });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::model::event::EndCause;

    const JOB: JobKey = (1, JobId(7));

    fn at(second: u32) -> Time {
        Time::from_seconds(second.into())
    }

    fn attempt(serial: u32, start: u32) -> Option<Seen> {
        Some(Seen { serial, start: at(start), node: Some(WorkerId::new(format!("w{serial}"))) })
    }

    fn ended(second: u32, outcome: Outcome, failure: Option<&str>) -> Phase {
        Phase::Ended(Ending { at: Some(at(second)), outcome, exit_code: None, failure: failure.map(Into::into) })
    }

    fn story(logged: &LoggedJobs) -> String {
        let tell = |(at, _, event): &(Time, u32, Event)| match event {
            Event::JobStarted { attempt, .. } => format!("{} start {}", at.seconds(), attempt.serial),
            Event::JobEnded { attempt, outcome, .. } => format!("{} {outcome} {}", at.seconds(), attempt.serial),
            Event::JobFailed { cause, .. } => format!("{} {cause}", at.seconds()),
            other => panic!("{other:?}"),
        };
        logged.news.iter().map(tell).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn a_rerun_is_a_second_attempt_and_the_first_ends_with_its_worker() {
        let mut logged = LoggedJobs::default();
        logged.sight(JOB, &Phase::Running, attempt(1, 10), at(11));
        logged.learn(at(12), None, Event::WorkerEnded { worker: WorkerId::new("w1"), cause: EndCause::Killed });
        logged.sight(JOB, &Phase::Unclear, None, at(13));
        logged.sight(JOB, &ended(30, Outcome::Completed, None), attempt(2, 20), at(31));
        assert_eq!(story(&logged), "10 start 1, 12 killed 1, 20 start 2, 30 completed 2");
    }

    #[test]
    fn what_another_process_logged_is_not_repeated() {
        let (mut first, mut second) = (LoggedJobs::default(), LoggedJobs::default());
        let timeout = ended(30, Outcome::Timeout, Some("TIMEOUT"));
        first.sight(JOB, &timeout, attempt(1, 10), at(31));
        assert_eq!(story(&first), "10 start 1, 30 timeout 1, 30 TIMEOUT");
        first.news.into_iter().rev().for_each(|(at, replay, event)| second.learn(at, Some(replay), event));
        second.sight(JOB, &Phase::Running, attempt(1, 10), at(20));
        second.sight(JOB, &timeout, attempt(1, 10), at(40));
        assert_eq!(story(&second), "");
    }

    #[test]
    fn a_success_under_an_earlier_number_still_settles_the_job() {
        let mut logged = LoggedJobs::default();
        logged.sight(JOB, &Phase::Running, attempt(1, 10), at(11));
        logged.sight(JOB, &Phase::Running, attempt(2, 20), at(21));
        logged.sight(JOB, &ended(30, Outcome::Completed, None), attempt(1, 20), at(31));
        assert_eq!(story(&logged), "10 start 1, 20 killed 1, 20 start 2, 30 completed 2");
    }
}

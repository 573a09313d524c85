//! What the run's event logs say of each worker now: whether it is ready, and which jobs it has.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cut::Cut;
use super::heartbeat::{Heartbeat, WorkerState};
use super::witness::Subject;
use crate::engine::model::event::{AttemptKey, Event, Outcome, StepKind};
use crate::engine::model::{JobId, Span, Time, WorkerId};
use crate::store::RunFolder;
use crate::store::event_log::TRANSCRIPT_SUFFIX;
use crate::store::log_reader::LogReader;
use crate::sys::clock;

const READ_PERIOD: Span = Span::millis(20);

#[derive(Default)]
struct Life {
    host: Option<String>,
    started: Time,
    ready: Option<Time>,
    is_draining: bool,
    /// The latest change, and whether it was to a pause.
    pause: (Time, bool),
    has_ended: bool,
    running: FxHashSet<(Subject, u32)>,
    /// Received, and not yet started.
    held: FxHashSet<Subject>,
}

impl Life {
    fn jobs(&self) -> u32 {
        (self.running.len() + self.held.len()) as u32
    }

    fn is_at_work(&self) -> bool {
        self.ready.is_some() && !self.has_ended
    }
}

/// An end that a worker's output told of, at `at` on its clock.
pub(super) struct PrintedEnd {
    pub read: Time,
    pub at: Time,
    pub worker: WorkerId,
    pub job: Subject,
    pub outcome: Outcome,
    pub length: Option<Span>,
}

pub(super) struct Ledger {
    reader: LogReader,
    read_at: Time,
    books: Books,
}

#[derive(Default)]
pub(super) struct Books {
    workers: BTreeMap<WorkerId, Life>,
    /// Who received each held job last, and when.
    holders: FxHashMap<Subject, (Time, WorkerId)>,
    /// Of the latest replay.
    replay: u32,
    submitted: FxHashMap<JobId, u64>,
    settled: FxHashSet<JobId>,
    /// Its SUBMIT steps, and those of all kinds that are over. Either may be read first.
    submits: FxHashSet<u32>,
    steps_over: FxHashMap<u32, Time>,
    /// When this process last read of a submission, a job or a new worker.
    pub last_change: Time,
    /// When the controller last decided on a queue that it found empty, with no job at work.
    pub found_empty: Time,
    pub last_serial: u32,
    /// Oldest first. Absent unless someone takes them from here.
    pub printed_ends: Option<VecDeque<PrintedEnd>>,
    /// The attempts' ends that are on record. Absent unless someone takes them from here.
    pub recorded_ends: Option<Vec<(WorkerId, Subject, Outcome)>>,
    pub cuts: Vec<Cut>,
    /// Whether any worker's output has said that it is ready.
    pub has_printed_ready: bool,
}

impl Ledger {
    pub fn new(folder: &RunFolder) -> Self {
        Self { reader: LogReader::new(folder.events_dir()), read_at: Time::ZERO, books: Books::default() }
    }

    pub fn books(&mut self) -> &mut Books {
        &mut self.books
    }

    pub fn caught_up(&mut self) -> Result<&mut Books> {
        if clock::now() - self.read_at >= READ_PERIOD {
            self.read_at = clock::now();
            self.reader.read_new(|record| {
                let is_printed = record.source.ends_with(TRANSCRIPT_SUFFIX);
                self.books.has_printed_ready |= is_printed && matches!(record.event, Event::WorkerReady { .. });
                self.books.learn(self.read_at, record.at, record.replay, record.event);
            })?;
        }
        Ok(&mut self.books)
    }
}

impl Books {
    fn learn(&mut self, now: Time, at: Time, replay: Option<u32>, event: Event) {
        if replay > Some(self.replay) {
            self.replay = replay.unwrap_or_default();
            (self.submitted, self.settled, self.submits, self.steps_over) = Default::default();
        }
        let is_current = replay.is_none_or(|replay| replay == self.replay);
        let settled = event.settles().filter(|_| is_current);
        self.settled.extend(settled.into_iter().flat_map(|(jobs, _)| jobs.map(JobId)));
        if event.is_news_of_a_job() || event.worker().is_some() || matches!(event, Event::JobsSubmitted(_)) {
            self.last_change = now;
        }
        self.cuts.extend(Cut::of(at, &event));
        match event {
            Event::JobsSubmitted(jobs) if is_current => _ = self.submitted.insert(jobs.first, jobs.count),
            Event::StepIssued { step, kind: StepKind::Submit, .. } if is_current => _ = self.submits.insert(step),
            Event::StepDone { step } | Event::StepFailed { step, .. } if is_current => {
                _ = self.steps_over.insert(step, at)
            }
            Event::ControllerDecided(seen) if seen.waiting + seen.running == 0 => {
                self.found_empty = self.found_empty.max(at);
            }
            // A worker that lost its connection drops what it held without a word.
            Event::JobReceived { job, worker }
                if self.holders.get(&(replay, job)).is_none_or(|(earlier, _)| *earlier <= at) =>
            {
                self.unhold((replay, job), None);
                self.life(&worker).held.insert((replay, job));
                self.holders.insert((replay, job), (at, worker));
            }
            Event::JobStarted { attempt: AttemptKey { job, worker: Some(worker), serial }, .. } => {
                self.unhold((replay, job), Some(&worker));
                self.life(&worker).running.insert(((replay, job), serial));
                self.last_serial = self.last_serial.max(serial);
            }
            Event::JobEnded { attempt: AttemptKey { job, worker: Some(worker), serial }, outcome, .. } => {
                self.recorded_ends.iter_mut().for_each(|ends| ends.push((worker.clone(), (replay, job), outcome)));
                if !self.life(&worker).running.remove(&((replay, job), serial)) {
                    self.unhold((replay, job), Some(&worker));
                }
                self.last_serial = self.last_serial.max(serial);
            }
            Event::EndPrinted { job, worker, outcome, length } => {
                if let Some(ends) = &mut self.printed_ends {
                    ends.push_back(PrintedEnd { read: now, at, worker, job: (replay, job), outcome, length });
                }
            }
            Event::FailureRetried { job } if is_current => _ = self.settled.remove(&job),
            Event::JobFailed { job, .. } => self.unhold((replay, job), None),
            Event::WorkerStarted { worker, host } => {
                let life = self.life(&worker);
                (life.started, life.host) = (at, life.host.take().max(host));
            }
            Event::WorkerReady { worker } => self.life(&worker).ready = Some(at),
            Event::WorkerDraining { worker } => self.life(&worker).is_draining = true,
            Event::WorkerPaused { worker } => self.change_pause(&worker, (at, true)),
            Event::WorkerWoke { worker } => self.change_pause(&worker, (at, false)),
            Event::WorkerEnded { worker, .. } => self.bury(&worker),
            Event::WorkerReturned { worker } => self.life(&worker).has_ended = false,
            _ => {}
        }
    }

    fn life(&mut self, worker: &WorkerId) -> &mut Life {
        self.workers.entry(worker.clone()).or_default()
    }

    fn change_pause(&mut self, worker: &WorkerId, change: (Time, bool)) {
        let life = self.life(worker);
        life.pause = life.pause.max(change);
    }

    /// Whoever holds the job does so no longer, if it is `only` that worker.
    fn unhold(&mut self, job: Subject, only: Option<&WorkerId>) {
        if self.holders.get(&job).is_some_and(|(_, holder)| only.is_none_or(|only| only == holder))
            && let Some((_, holder)) = self.holders.remove(&job)
        {
            self.life(&holder).held.remove(&job);
        }
    }

    pub fn bury(&mut self, worker: &WorkerId) {
        self.life(worker).has_ended = true;
    }

    pub fn knows(&self, worker: &WorkerId) -> bool {
        self.workers.contains_key(worker)
    }

    pub fn is_ready(&self, worker: &WorkerId) -> bool {
        self.workers.get(worker).is_some_and(|life| life.ready.is_some())
    }

    pub fn jobs_of(&self, worker: &WorkerId) -> u32 {
        self.workers.get(worker).map_or(0, Life::jobs)
    }

    pub fn open_attempts(&self) -> impl Iterator<Item = (WorkerId, Subject, u32)> {
        self.workers.iter().flat_map(|(id, life)| life.running.iter().map(|&(job, serial)| (id.clone(), job, serial)))
    }

    /// A worker counts as heard for as long as it lives and is not paused.
    pub fn roll(&self, now: Time) -> Vec<WorkerState> {
        let state = |(id, life): (&WorkerId, &Life)| {
            let heard = if life.pause.1 { life.pause.0 } else { now };
            let beat = Heartbeat {
                worker: id.clone(),
                name: id.to_string(),
                host: life.host.clone(),
                pid: None,
                started: life.started,
                sent: heard,
                busy: life.jobs(),
                draining: life.is_draining,
            };
            WorkerState { beat, heard }
        };
        self.workers.iter().filter(|(_, life)| life.is_at_work()).map(state).collect()
    }

    /// The latest replay's number, and how many of its jobs are neither settled nor with a living worker.
    pub fn unaccounted(&self) -> (u32, u64) {
        let taken: u64 = self.workers.values().filter(|life| !life.has_ended).map(|life| u64::from(life.jobs())).sum();
        (self.replay, self.submitted.values().sum::<u64>().saturating_sub(self.settled.len() as u64 + taken))
    }

    /// When the last job reached the queue. Absent while some are on their way, as they are in an outage.
    pub fn last_submission(&self) -> Option<Time> {
        self.submits.iter().try_fold(Time::ZERO, |last, step| Some(last.max(*self.steps_over.get(step)?)))
    }

    /// Whether some worker would take a job at once.
    pub fn has_idle_worker(&self) -> bool {
        self.workers.values().any(|life| life.is_at_work() && life.jobs() == 0 && !life.is_draining && !life.pause.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_submission_is_over_only_when_its_step_is() {
        let (mut books, at) = (Books::default(), |second| Time::ZERO + Span::secs(second));
        let issued = |step, kind| Event::StepIssued { step, kind, planned: Time::ZERO, lag: Span::ZERO };
        books.learn(at(0), at(0), Some(1), issued(0, StepKind::BrokerDown));
        books.learn(at(1), at(1), Some(1), issued(1, StepKind::Submit));
        assert_eq!(books.last_submission(), None);
        books.learn(at(20), at(20), Some(1), Event::StepDone { step: 1 });
        assert_eq!(books.last_submission(), Some(at(20)));
        books.learn(at(30), at(30), Some(2), issued(1, StepKind::Submit));
        assert_eq!(books.last_submission(), None);
    }
}

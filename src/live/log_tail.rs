//! Follows a run's event logs while they grow, keeping just enough to steer by.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::engine::model::event::{AttemptKey, EndCause, Ending, Event};
use crate::engine::model::{JobId, Time, WorkerId};
use crate::store::RunFolder;
use crate::store::log_reader::LogReader;

#[derive(Clone, Debug, Default)]
pub struct WorkerRecord {
    pub host: Option<String>,
    pub started: Option<Time>,
    pub ready: Option<Time>,
    pub draining: bool,
    pub ended: Option<(Time, EndCause)>,
}

/// How far earlier drivers got with the replay's steps.
#[derive(Debug, Default)]
pub struct StepRecords {
    pub issued: FxHashSet<u32>,
    pub done: FxHashSet<u32>,
    pub victims: FxHashMap<u32, Vec<WorkerId>>,
}

#[derive(Debug, Default)]
pub struct Facts {
    /// Times are on the real clock.
    pub workers: BTreeMap<WorkerId, WorkerRecord>,
    pub steps: StepRecords,
    pub settled: FxHashSet<JobId>,
    /// Starts less ends, as either may be read first.
    attempts: FxHashMap<(JobId, Option<WorkerId>, u32), i8>,
    pub ending: Option<(Time, Ending)>,
    /// The latest refusal's time and cause, and whether it was a shortage.
    pub refusal: Option<(Time, String, bool)>,
    /// Of those that no driver has shown already.
    pub latest_notice: Option<(Time, String)>,
    /// When the controller last went down or came up, and whether it is up.
    pub controller: Option<(Time, bool)>,
    pub job_events: u64,
}

pub struct LogTail {
    reader: LogReader,
    replay: Option<u32>,
    pub facts: Facts,
}

impl LogTail {
    /// Without a replay it follows only the pool.
    pub fn read(folder: &RunFolder, replay: Option<u32>) -> Result<Self> {
        let mut tail = Self { reader: LogReader::new(folder.events_dir()), replay, facts: Facts::default() };
        tail.catch_up()?;
        Ok(tail)
    }

    pub fn catch_up(&mut self) -> Result<()> {
        self.reader.read_new(|record| {
            let was_shown = matches!(record.event, Event::Notice(_)) && record.source.starts_with("driver");
            if !was_shown && (record.replay.is_none() || record.replay == self.replay) {
                self.facts.learn(record.at, record.event);
            }
        })
    }

    /// On another thread, so that a flood of events delays no step.
    pub async fn caught_up(mut self) -> Result<Self> {
        tokio::task::spawn_blocking(move || self.catch_up().map(|()| self)).await?
    }
}

impl Facts {
    fn learn(&mut self, at: Time, event: Event) {
        self.settled.extend(event.settles().into_iter().flat_map(|(jobs, _)| jobs.map(JobId)));
        match event {
            Event::StepIssued { step, .. } => _ = self.steps.issued.insert(step),
            Event::StepDone { step } => _ = self.steps.done.insert(step),
            Event::VictimsChosen { step, workers } => _ = self.steps.victims.insert(step, workers),
            Event::ReplayEnded(ending) if self.ending.is_none_or(|(earlier, _)| earlier <= at) => {
                self.ending = Some((at, ending))
            }
            Event::JobStarted { attempt, .. } => self.count_attempt(attempt, 1),
            Event::JobEnded { attempt, .. } => self.count_attempt(attempt, -1),
            Event::WorkerStarted { worker, host } => {
                let worker = self.workers.entry(worker).or_default();
                worker.started = Some(worker.started.map_or(at, |other| other.min(at)));
                worker.host = worker.host.take().max(host);
            }
            Event::WorkerReady { worker } => self.workers.entry(worker).or_default().ready = Some(at),
            Event::WorkerDraining { worker } => self.workers.entry(worker).or_default().draining = true,
            Event::WorkerEnded { worker, cause } => {
                let ended = &mut self.workers.entry(worker).or_default().ended;
                *ended = Some(EndCause::merge(*ended, at, cause));
            }
            Event::LaunchRefused { cause, shortage } => {
                self.refusal = self.refusal.take().max(Some((at, cause, shortage)))
            }
            Event::Notice(text) => self.latest_notice = self.latest_notice.take().max(Some((at, text))),
            Event::ControllerStarted => self.controller = self.controller.max(Some((at, true))),
            Event::ControllerKilled => self.controller = self.controller.max(Some((at, false))),
            _ => {}
        }
    }

    fn count_attempt(&mut self, attempt: AttemptKey, change: i8) {
        self.job_events += 1;
        let key = (attempt.job, attempt.worker, attempt.serial);
        if self.attempts.remove(&key) != Some(-change) {
            self.attempts.insert(key, change);
        }
    }

    pub fn living_workers(&self) -> impl Iterator<Item = &WorkerId> {
        self.workers.iter().filter(|(_, worker)| worker.ended.is_none()).map(|(id, _)| id)
    }

    /// Attempts that have not ended, on workers that have not either.
    pub fn running_attempts(&self) -> usize {
        let has_ended = |worker: &WorkerId| self.workers.get(worker).is_some_and(|worker| worker.ended.is_some());
        self.attempts
            .iter()
            .filter(|&((_, worker, _), &open)| open > 0 && !worker.as_ref().is_some_and(has_ended))
            .count()
    }

    /// Jobs that are known to have reached the queue, because they came out of it.
    pub fn jobs_seen(&self) -> FxHashSet<JobId> {
        self.settled.iter().copied().chain(self.attempts.keys().map(|&(job, ..)| job)).collect()
    }
}

//! Follows a run's event logs while they grow, keeping just enough to steer by.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::engine::model::event::{AttemptKey, EndCause, Ending, Event, Outcome, Unproven};
use crate::engine::model::{JobId, Time, WorkerId};
use crate::evidence::Cut;
use crate::store::RunFolder;
use crate::store::event_log::Record;
use crate::store::log_reader::LogReader;

#[derive(Clone, Debug, Default)]
pub struct WorkerRecord {
    pub host: Option<String>,
    pub started: Option<Time>,
    pub ready: Option<Time>,
    pub draining: bool,
    pub ended: Option<(Time, EndCause)>,
    returned: Option<Time>,
    silence: Option<(Time, String)>,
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
    misfit: Option<(Time, String)>,
    /// Why some jobs' ends may not be in the logs.
    pub doubt: Option<String>,
    pub firsts: Firsts,
    pub cuts: Vec<Cut>,
    /// How often a job is retried after an attempt that is only said to have failed.
    pub silent_retries: u8,
    /// How many of its attempts are only said to have failed, for each job that has any and is not settled otherwise.
    failures: FxHashMap<JobId, u32>,
    /// How many of its attempts are said to be retried, for each job that has any.
    retries: FxHashMap<JobId, u32>,
    /// Jobs whose retry is announced or expected, and when their attempt failed.
    retrying: FxHashMap<JobId, Time>,
    /// Of the jobs that are not settled.
    last_starts: FxHashMap<JobId, Time>,
    /// When each of those was last taken from the queue, and by whom.
    last_receipts: FxHashMap<JobId, (Time, WorkerId)>,
}

/// When things first happened in a replay.
#[derive(Debug, Default)]
pub struct Firsts {
    pub submission: Option<Time>,
    pub news: Option<Time>,
    pub start: Option<Time>,
    pub end: Option<Time>,
    /// A pause, or another fault that may leave a sound worker silent.
    pub hindrance: Option<Time>,
}

pub struct LogTail {
    reader: LogReader,
    replay: Option<u32>,
    /// Its second 0, or never.
    origin: Time,
    pub facts: Facts,
}

impl LogTail {
    /// Without a replay it follows only the pool.
    pub fn read(folder: &RunFolder, replay: Option<u32>) -> Result<Self> {
        Self::read_with_retries(folder, replay, 0)
    }

    /// `silent_retries` is as in `Facts`.
    pub fn read_with_retries(folder: &RunFolder, replay: Option<u32>, silent_retries: u8) -> Result<Self> {
        let known = if replay.is_some() { folder.replays()? } else { Vec::new() };
        let origin = known.iter().find(|known| Some(known.number) == replay).map_or(Time::NEVER, |known| known.origin);
        let facts = Facts { silent_retries, ..Facts::default() };
        let mut tail = Self { reader: LogReader::new(folder.events_dir()), replay, origin, facts };
        tail.catch_up()?;
        Ok(tail)
    }

    pub fn catch_up(&mut self) -> Result<()> {
        self.reader.read_new(|record| {
            let was_shown = matches!(record.event, Event::Notice(_)) && record.source.starts_with("driver");
            if !was_shown && belongs_to(&record, self.replay, self.origin) {
                self.facts.learn(record.at, record.event);
            }
        })
    }

    /// On another thread, so that a flood of events delays no step.
    pub async fn caught_up(mut self) -> Result<Self> {
        tokio::task::spawn_blocking(move || self.catch_up().map(|()| self)).await?
    }
}

/// Events of the pool belong to every replay. Those of a job that is known only by its number go by their time.
pub fn belongs_to(record: &Record<'_>, replay: Option<u32>, origin: Time) -> bool {
    let is_dated =
        record.event.is_news_of_a_job() || matches!(record.event, Event::Unproven { .. } | Event::JobFailed { .. });
    record.replay.map_or(!is_dated || record.at >= origin || replay == Some(1), |own| Some(own) == replay)
}

fn keep_first(known: &mut Option<Time>, at: Time) {
    *known = Some(known.map_or(at, |other| other.min(at)));
}

impl Facts {
    fn settle(&mut self, at: Time, event: &Event) {
        match *event {
            Event::JobEnded { attempt: AttemptKey { job, .. }, outcome: Outcome::Failed, .. } => {
                if self.settled.contains(&job) && !self.failures.contains_key(&job) {
                    return;
                }
                let failures = self.failures.entry(job).or_default();
                *failures += 1;
                match *failures > self.silent_retries.into() {
                    true => _ = self.settled.insert(job),
                    false => self.await_retry(job, at),
                }
            }
            Event::JobEnded { attempt: AttemptKey { job, .. }, outcome: Outcome::Retried, .. } => {
                *self.retries.entry(job).or_default() += 1;
                self.await_retry(job, at);
            }
            Event::FailureRetried { job } => {
                let Some(failures) = self.failures.get_mut(&job) else { return };
                *failures = failures.saturating_sub(1);
                if *failures == 0 {
                    self.failures.remove(&job);
                    self.settled.remove(&job);
                }
                *self.retries.entry(job).or_default() += 1;
                self.await_retry(job, at);
            }
            _ => {
                for job in event.settles().into_iter().flat_map(|(jobs, _)| jobs.map(JobId)) {
                    self.settled.insert(job);
                    self.failures.remove(&job);
                    self.last_starts.remove(&job);
                    self.last_receipts.remove(&job);
                }
            }
        }
    }

    fn await_retry(&mut self, job: JobId, failed: Time) {
        self.retrying.entry(job).and_modify(|last| *last = failed.max(*last)).or_insert(failed);
    }

    /// The fewest retries that any failed job has had.
    pub fn fewest_retries(&self) -> Option<u32> {
        self.failures.keys().map(|job| self.retries.get(job).copied().unwrap_or_default()).min()
    }

    pub fn learn(&mut self, at: Time, event: Event) {
        self.settle(at, &event);
        self.cuts.extend(Cut::of(at, &event));
        if event.is_news_of_a_job() {
            keep_first(&mut self.firsts.news, at);
        }
        match event {
            Event::JobsSubmitted(_) => keep_first(&mut self.firsts.submission, at),
            Event::JobReceived { job, worker } => {
                self.job_events += 1;
                if self.last_receipts.get(&job).is_none_or(|(last, _)| *last <= at) {
                    self.last_receipts.insert(job, (at, worker));
                }
            }
            Event::WorkerPaused { .. } | Event::FaultApplied { .. } => keep_first(&mut self.firsts.hindrance, at),
            Event::Misfit(text) => self.misfit = self.misfit.take().max(Some((at, text))),
            Event::WorkerSilent { worker, text } => self.workers.entry(worker).or_default().silence = Some((at, text)),
            Event::Unproven { what: Unproven::Ends, reason } => self.doubt = Some(reason),
            Event::StepIssued { step, .. } => _ = self.steps.issued.insert(step),
            Event::StepDone { step } => _ = self.steps.done.insert(step),
            Event::VictimsChosen { step, workers } => _ = self.steps.victims.insert(step, workers),
            Event::ReplayEnded(ending) if self.ending.is_none_or(|(earlier, _)| earlier <= at) => {
                self.ending = Some((at, ending))
            }
            Event::JobStarted { attempt, .. } => {
                keep_first(&mut self.firsts.start, at);
                self.last_starts.entry(attempt.job).and_modify(|last| *last = at.max(*last)).or_insert(at);
                self.count_attempt(attempt, 1);
            }
            Event::JobEnded { attempt, .. } => {
                keep_first(&mut self.firsts.end, at);
                self.count_attempt(attempt, -1);
            }
            Event::WorkerStarted { worker, host } => {
                let worker = self.workers.entry(worker).or_default();
                worker.started = Some(worker.started.map_or(at, |other| other.min(at)));
                worker.host = worker.host.take().max(host);
            }
            Event::WorkerReady { worker } => self.workers.entry(worker).or_default().ready = Some(at),
            Event::WorkerDraining { worker } => self.workers.entry(worker).or_default().draining = true,
            Event::WorkerEnded { worker, cause } => {
                let worker = self.workers.entry(worker).or_default();
                if cause.outlasts(at, worker.returned) {
                    worker.ended = Some(EndCause::merge(worker.ended, at, cause));
                }
            }
            Event::WorkerReturned { worker } => {
                let worker = self.workers.entry(worker).or_default();
                worker.returned = worker.returned.max(Some(at));
                worker.ended.take_if(|(end, cause)| !cause.outlasts(*end, Some(at)));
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

    /// The latest sign that the plan does not fit the workers. What was said before `since` may have been mended.
    pub fn misfit(&self, since: Time) -> Option<&(Time, String)> {
        let unready = self.workers.values().filter(|worker| worker.ready.is_none());
        unready
            .filter_map(|worker| worker.silence.as_ref())
            .chain(self.misfit.iter().filter(|(at, _)| *at >= since))
            .max()
    }

    pub fn living_workers(&self) -> impl Iterator<Item = &WorkerId> {
        self.workers.iter().filter(|(_, worker)| worker.ended.is_none()).map(|(id, _)| id)
    }

    pub fn has_ended(&self, worker: &WorkerId) -> bool {
        self.workers.get(worker).is_some_and(|worker| worker.ended.is_some())
    }

    /// Attempts that have not ended, on workers that have not either.
    pub fn running_attempts(&self) -> usize {
        self.attempts
            .iter()
            .filter(|&((_, worker, _), &open)| {
                open > 0 && !worker.as_ref().is_some_and(|worker| self.has_ended(worker))
            })
            .count()
    }

    /// Jobs that have failed, and have not been started again yet.
    pub fn awaited_retries(&self) -> usize {
        let is_awaited = |(job, failed): &(&JobId, &Time)| {
            let start = self.last_starts.get(job);
            // A retry that a dead worker had taken is back in the queue, or went with it.
            let was_taken =
                |(at, worker): &(Time, WorkerId)| start.is_some_and(|start| at > start) && self.has_ended(worker);
            !self.settled.contains(job)
                && start.is_none_or(|start| start <= failed)
                && !self.last_receipts.get(job).is_some_and(was_taken)
        };
        self.retrying.iter().filter(is_awaited).count()
    }

    /// Jobs that are known to have reached the queue, because they came out of it.
    pub fn jobs_seen(&self) -> FxHashSet<JobId> {
        self.settled.iter().copied().chain(self.attempts.keys().map(|&(job, ..)| job)).collect()
    }
}

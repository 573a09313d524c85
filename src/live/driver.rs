//! Replays a workload on a live run, and waits for its jobs.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::completion::{Completion, CompletionWatch, awaited, losses};
use super::death_watch::{DeathWatch, Roster};
use super::first_signs::FirstSigns;
use super::log_tail::{Facts, LogTail};
use super::step_executor::StepExecutor;
use super::{OpenRun, fault_commands, network, users_workers};
use crate::engine::control::timeline::{Cue, Timeline};
use crate::engine::model::delivery::Reasons;
use crate::engine::model::event::{Ending, Event, StepKind, Unproven};
use crate::engine::model::{Span, Time};
use crate::engine::workload::fault::Effect;
use crate::engine::workload::{Step, Workload};
use crate::plan::worker::Testimony;
use crate::store::{Replay, RunFolder};
use crate::sys::clock;
use crate::sys::clock::WorkloadClock;

const WATCH_PERIOD: Duration = Duration::from_millis(50);
const PING_PERIOD: Duration = Duration::from_millis(200);
const PING_PATIENCE: Duration = Duration::from_secs(5);
const DEATH_WATCH_PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub now: Time,
    pub jobs: u64,
    pub settled: u64,
    pub workers: usize,
    pub controller_down: bool,
    pub next: Option<Step>,
    /// What is waited for, when that is not a job at work.
    pub awaited: Option<String>,
}

/// How the run's latest replay ended, if there is one: `None` inside means that its driver died or still runs.
pub fn latest_replay(folder: &RunFolder) -> Result<Option<(Replay, Option<Ending>)>> {
    let Some(&replay) = folder.replays()?.last() else { return Ok(None) };
    Ok(Some((replay, LogTail::read(folder, Some(replay.number))?.facts.ending.map(|(_, ending)| ending))))
}

/// Makes now second 0 of the replay whose workload was stored under `number`.
pub async fn begin(open: &OpenRun, number: u32, workload: &Workload) -> Result<Replay> {
    let mut warnings = open.queue.warnings(workload);
    if let Ok(leftovers @ 1..) = open.queue.observe().await.map(|queue| queue.waiting + queue.running) {
        warnings.push(format!("{leftovers} earlier jobs were still in the queue at second 0, and compete for workers"));
    }
    // A moment ahead, as second 0 must be on disk before it comes.
    let replay = Replay { number, origin: clock::now() + Span::millis(100) };
    open.run.folder.start_replay(replay)?;
    for warning in warnings {
        tracing::warn!("{warning}");
        open.run.recorder.log.append(replay.origin, Some(number), Event::Notice(warning))?;
    }
    let reasons = Some(open.run.plan.reasons()).filter(|reasons| *reasons != Reasons::default());
    let described = reasons.map(|reasons| Event::DeliveryDescribed(Box::new(reasons)));
    for event in described.into_iter().chain(users_workers::blind_spots(&open.run.plan)) {
        open.run.recorder.log.append(replay.origin, Some(number), event)?;
    }
    Ok(replay)
}

/// Carries the replay on from wherever it stands. The pool stays up, however the replay ends.
pub async fn drive(
    open: &OpenRun,
    replay: Replay,
    workload: &Workload,
    interrupted: impl Future<Output = ()>,
    show: &dyn Fn(&Progress),
) -> Result<Ending> {
    let clock = WorkloadClock { origin: replay.origin, speed: open.run.speed() };
    let plan = &open.run.plan;
    let is_silent = plan.testimony() == Some(Testimony::Output) && plan.patterns().retried.is_none();
    let silent_retries = if is_silent { plan.delivery().retries.count } else { 0 };
    let tail = LogTail::read_with_retries(&open.run.folder, Some(replay.number), silent_retries)?;
    if plan.testimony() == Some(Testimony::CeleryEvents) && tail.facts.firsts.submission.is_some() {
        let reason = "Celery's events are not kept, and for a time no driver listened".to_owned();
        open.run.recorder.record(Event::Unproven { what: Unproven::Ends, reason })?;
    }
    let driver = Driver {
        open,
        replay,
        workload,
        clock,
        executor: StepExecutor::new(open, workload, replay.number, clock, &tail.facts),
        next_step: Cell::new(None),
        cues_done: Cell::new(false),
        roster: RefCell::default(),
    };
    // Before any step that is overdue needs it.
    driver.revive_proxy().await?;
    let mut timeline = Timeline::new(workload, open.run.plan.controller.restart_after);
    if tail.facts.controller.is_some_and(|(_, up)| !up) && open.controller.is_alive().await? != Some(true) {
        driver.executor.expect_no_controller().await;
    }
    let last_kill = tail
        .facts
        .steps
        .done
        .iter()
        .filter(|&&step| workload.fault_of(step).is_some_and(|fault| fault.kind == StepKind::KillController));
    let last_kill = last_kill.max().copied();
    let deadline = clock.wall_time(open.run.plan.deadline(workload, clock.speed)).min(open.run.expires());
    let mut death_watch = DeathWatch::new(open);
    let ending = tokio::select! {
        biased;
        () = interrupted => Ok(Ending::Interrupted),
        Err(error) = driver.fire_cues(&mut timeline, last_kill) => Err(error),
        ending = driver.watch(tail, show) => ending,
        never = driver.supervise(&mut death_watch) => never,
        never = driver.watch_broker() => never,
        () = clock::sleep_until(deadline) => Ok(Ending::Deadline),
    };
    if let Ok(Ending::Deadline) = ending {
        let expiry =
            (deadline == open.run.expires()).then(|| "the replay was cut short by pool.max_lifetime".to_owned());
        // A disk that is full shows in the next record.
        expiry.into_iter().chain(timeline.abandoned()).for_each(|text| _ = driver.executor.record(Event::Notice(text)));
    }
    // Before the ending too, so that what led to it is never left unsealed.
    let ended = Event::ReplayEnded(*ending.as_ref().unwrap_or(&Ending::Failed));
    let recorded = open.run.folder.seal_logs().and_then(|()| driver.executor.record(ended));
    // The pool is left as a later replay would want it: awake, and with a controller.
    for cue in timeline.healings().filter(|_| !open.run.has_ended()) {
        if let Err(error) = driver.executor.perform(clock.now(), cue).await {
            tracing::warn!("{error:#}");
        }
    }
    if !open.run.has_ended()
        && let Err(error) = fault_commands::undo_all(&open.run).await
    {
        tracing::warn!("{error:#}");
    }
    if matches!(ending, Ok(Ending::Finished | Ending::Deadline)) {
        death_watch.close(driver.roster.take()).await?;
    }
    ending.and_then(|ending| recorded.and_then(|()| open.run.folder.seal_logs()).map(|()| ending))
}

struct Driver<'a> {
    open: &'a OpenRun,
    replay: Replay,
    workload: &'a Workload,
    clock: WorkloadClock,
    executor: StepExecutor<'a>,
    next_step: Cell<Option<Step>>,
    cues_done: Cell<bool>,
    roster: RefCell<Roster>,
}

impl Driver<'_> {
    /// `last_kill` is the last KILL_CONTROLLER that an earlier driver carried out; the outages before it are over.
    async fn fire_cues(&self, timeline: &mut Timeline<'_>, mut last_kill: Option<u32>) -> Result<()> {
        let mut under_way = FuturesUnordered::new();
        loop {
            self.next_step.set(timeline.upcoming_step());
            let next_at = timeline.next_at();
            tokio::select! {
                biased;
                Some(performed) = under_way.next() => performed?,
                () = clock::sleep_until(self.clock.wall_time(next_at.unwrap_or_default())), if next_at.is_some() => {
                    match timeline.pop_due(Time::NEVER) {
                        Some((_, Cue::Sequel(_, Effect::StartController))) if last_kill.is_some() => {}
                        Some((_, Cue::Step(step, _))) if last_kill == Some(step) => last_kill = None,
                        Some((planned, cue)) => under_way.push(self.executor.perform(planned, cue)),
                        None => {}
                    }
                }
                else => break,
            }
        }
        self.cues_done.set(true);
        Ok(())
    }

    async fn watch(&self, mut tail: LogTail, show: &dyn Fn(&Progress)) -> Result<Ending> {
        let (plan, first_signs) =
            (&self.open.run.plan, FirstSigns::new(&self.open.run, self.workload, self.replay.origin));
        let lag = plan.queue.capabilities().depth_lag + users_workers::hidden_for(plan) + first_signs.longest_silence();
        let mut completion = CompletionWatch::new(lag, plan);
        let (jobs, mut was_cut_off) = (self.workload.job_count(), false);
        while !self.open.run.has_ended() {
            // The queue is asked before the logs are read: a job leaves it only after its end was logged.
            let cues_done = self.cues_done.get();
            let queue = if cues_done { self.open.queue.observe().await.ok() } else { None };
            let collected = self.open.queue.collect_events(false).await;
            if let (false, Err(error)) = (was_cut_off, &collected) {
                tracing::warn!("no news of the jobs comes in for now: {error:#}");
            }
            was_cut_off = collected.is_err();
            self.open.follow_logs().await;
            tail = tail.caught_up().await?;
            first_signs.check(clock::now(), &tail.facts)?;
            self.roster.replace(Roster::of(&tail.facts));
            let awaited = queue.as_ref().and_then(|queue| awaited(plan, jobs, &tail.facts, queue));
            show(&self.progress(jobs, &tail.facts, awaited));
            match cues_done.then(|| completion.judge(clock::now(), self.workload, &tail.facts, queue.as_ref())) {
                Some(Completion::Done) => return Ok(Ending::Finished),
                Some(Completion::JobsMissing) if completion.is_proven(self.open).await? => {
                    self.open
                        .fetch_logs()
                        .await
                        .iter()
                        .try_for_each(|failure| self.open.run.recorder.notice(failure))?;
                    let known = tail.facts.job_events;
                    tail = tail.caught_up().await?;
                    if tail.facts.job_events > known && plan.depends_on_worker_logs() {
                        continue;
                    }
                    losses(self.open, self.replay, self.workload, &tail.facts)?
                        .into_iter()
                        .try_for_each(|lost| self.executor.record(lost))?;
                    return Ok(Ending::Finished);
                }
                Some(Completion::JobsMissing | Completion::Waiting) | None => tokio::time::sleep(WATCH_PERIOD).await,
            }
        }
        Ok(Ending::Interrupted)
    }

    fn progress(&self, jobs: u64, facts: &Facts, awaited: Option<String>) -> Progress {
        Progress {
            now: self.clock.now().max(Time::ZERO),
            jobs,
            settled: facts.settled.len() as u64,
            workers: facts.living_workers().count(),
            controller_down: facts.controller.is_some_and(|(_, up)| !up),
            next: self.next_step.get(),
            awaited,
        }
    }

    /// Notices what died with nobody there to log it: the controller, or workers while there was no controller.
    async fn supervise(&self, death_watch: &mut DeathWatch<'_>) -> Result<Ending> {
        let period = DEATH_WATCH_PERIOD.max(self.open.pool.poll_period() * 5);
        loop {
            tokio::time::sleep(period).await;
            if let Err(error) = self.executor.revive_controller().await.and(self.open.controller.fetch_logs().await) {
                tracing::warn!("cannot reach the controller: {error:#}");
            }
            self.revive_proxy().await?;
            let roster = self.roster.borrow().clone();
            death_watch.take(roster).await?;
        }
    }

    async fn revive_proxy(&self) -> Result<()> {
        const RESTARTED: &str = "the proxy died, and every worker lost its connection; it was restarted";
        match network::start_proxy(&self.open.run).await {
            Ok(true) => self.open.run.recorder.notice(RESTARTED)?,
            Ok(false) => {}
            Err(error) => tracing::warn!("the proxy died, and cannot be restarted: {error:#}"),
        }
        Ok(())
    }

    /// The driver's own connection does not go through the proxy, so these outages are not the workload's.
    async fn watch_broker(&self) -> Result<Ending> {
        let mut was_there = true;
        loop {
            tokio::time::sleep(PING_PERIOD).await;
            let asked = clock::now();
            let is_there = matches!(tokio::time::timeout(PING_PATIENCE, self.open.queue.ping()).await, Ok(Ok(())));
            match (std::mem::replace(&mut was_there, is_there), is_there) {
                (true, false) => {
                    self.open.run.recorder.log.append(asked, Some(self.replay.number), Event::BrokerLost)?
                }
                (false, true) => self.executor.record(Event::BrokerFound)?,
                _ => {}
            }
        }
    }
}

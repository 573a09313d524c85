//! The worker process: it takes jobs from a queue, runs them, and logs what it did.

mod brood;
mod host;
mod job;
mod job_process;
mod keeper;
mod output;
mod settings;
mod transcript;

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use backon::Retryable;
use futures_util::future::{AbortHandle, Abortable, LocalBoxFuture, OptionFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::MissedTickBehavior;

use self::job::Ended;
pub use self::job::keep_job;
pub use self::keeper::keep_worker;
pub use self::settings::{Hosted, Identity, SETTINGS_FILE, Settings};
pub use self::transcript::Transcript;
use super::run::introduction;
use crate::engine::model::Time;
use crate::engine::model::delivery::{INJECTED_FAILURE, JOB_KILLED};
use crate::engine::model::event::{AttemptKey, EndCause, Event, Outcome};
use crate::evidence::Heartbeat;
use crate::queue::{Arrival, BACKOFF, Consumer, JobMessage};
use crate::store::event_log::{EventLog, Record};
use crate::sys::clock;
use crate::sys::identity::host_name;

const FOLDER_POLL: Duration = Duration::from_secs(2);

/// SIGTERM and SIGINT, which both mean "drain".
struct DrainRequests([Signal; 2]);

impl DrainRequests {
    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    }
}

pub async fn run(settings: &Settings, identity: &Identity) -> Result<()> {
    let started = clock::now();
    let mut requests = DrainRequests([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]);
    let (job_kills, mut log) = (signal(SignalKind::user_defined2())?, None);
    if let Some(events) = identity.dir.as_ref().map(|dir| dir.join("events")) {
        std::fs::create_dir_all(&events)?;
        log = Some(EventLog::new(&events, identity.worker.to_string()));
    }
    let lease =
        OptionFuture::from(settings.proxy.as_ref().map(|desk| desk.lease(&identity.worker))).await.transpose()?;
    if let (Some(hosted), Some(log)) = (&settings.hosted, &log) {
        return host::run(settings, hosted, identity, log, (requests, job_kills), lease).await;
    }
    let boot = async {
        clock::sleep_until(started + identity.boot).await;
        let via = lease.map(|lease| lease.address);
        let open = || settings.source.open(&identity.worker, settings.slots, identity.dir.as_deref(), via);
        // Behind a proxy, a broker that is out of reach is a part of the test.
        open.retry(BACKOFF).when(|_| via.is_some()).notify(|error, _| tracing::warn!("{error:#}")).await
    };
    let consumer = tokio::select! {
        consumer = boot => consumer?,
        () = requests.next() => return Ok(()),
        () = clock::sleep_until(settings.expires) => return Ok(()),
    };
    let mut worker = Worker {
        settings,
        identity,
        consumer: &*consumer,
        log,
        started,
        events_sent: 0,
        attempts_made: 0,
        held: VecDeque::new(),
        running: BTreeMap::new(),
        attempts: FuturesUnordered::new(),
        draining: false,
        has_told_of_cut: false,
    };
    let cause = tokio::select! {
        drained = worker.serve(&mut requests, job_kills) => drained.map(|()| EndCause::ScaledIn),
        () = clock::sleep_until(settings.expires) => Ok(EndCause::Lifetime),
        () = disowned(identity.dir.as_deref().filter(|_| settings.run.is_some())) => Ok(EndCause::Gone),
    };
    // One that was paused at its time wakes to find its jobs killed, and its queue perhaps gone.
    let cause = if clock::now() >= settings.expires { EndCause::Lifetime } else { cause? };
    worker.attempts.clear();
    worker.record(clock::now(), None, Event::WorkerEnded { worker: identity.worker.clone(), cause })?;
    consumer.leave().await
}

/// Returns once the folder of a run's own worker has been deleted, as no command could find the worker any more.
async fn disowned(dir: Option<&Path>) {
    while dir.is_none_or(|dir| dir.try_exists().unwrap_or(true)) {
        tokio::time::sleep(FOLDER_POLL).await;
    }
}

/// Yields its ticket, and how the attempt ended; or nothing, once the delay before a retry has passed.
type Attempt<'a> = Abortable<LocalBoxFuture<'a, (u64, Option<Result<Ended>>)>>;

struct Running {
    message: JobMessage,
    /// Absent while it waits for a retry.
    key: Option<AttemptKey>,
    failures: u8,
    abort: AbortHandle,
}

struct Worker<'a> {
    settings: &'a Settings,
    identity: &'a Identity,
    consumer: &'a dyn Consumer,
    log: Option<EventLog>,
    started: Time,
    events_sent: u64,
    attempts_made: u32,
    /// Delivered while every slot was taken, which happens after a lost connection or lease.
    held: VecDeque<(u64, JobMessage)>,
    running: BTreeMap<u64, Running>,
    attempts: FuturesUnordered<Attempt<'a>>,
    draining: bool,
    has_told_of_cut: bool,
}

impl<'a> Worker<'a> {
    /// Returns once the worker has drained, or its time is up.
    async fn serve(&mut self, requests: &mut DrainRequests, mut job_kills: Signal) -> Result<()> {
        let (worker, consumer) = (self.identity.worker.clone(), self.consumer);
        self.record(self.started, None, introduction("worker", worker.as_str()))?;
        self.record(self.started, None, Event::WorkerStarted { worker: worker.clone(), host: Some(host_name()) })?;
        self.record(clock::now(), None, Event::WorkerReady { worker: worker.clone() })?;
        let mut heartbeats = tokio::time::interval(self.settings.heartbeat.duration());
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut drained, mut gives_up, mut takes_more) = (consumer.drained(), Time::NEVER, true);
        loop {
            let load = self.load();
            tokio::select! {
                biased;
                () = requests.next(), if !self.draining => {
                    self.draining = true;
                    gives_up = self.settings.grace.map_or(Time::NEVER, |grace| clock::now() + grace);
                    tracing::info!("draining: no more jobs are taken, and those in hand ({load}) are finished");
                    self.record(clock::now(), None, Event::WorkerDraining { worker: worker.clone() })?;
                    consumer.stop_taking().await?;
                    self.beat(true).await?;
                }
                () = clock::sleep_until(gives_up), if gives_up != Time::NEVER => return Ok(()),
                _ = job_kills.recv() => self.kill_job().await?,
                _ = heartbeats.tick() => self.beat(true).await?,
                Some(attempt) = self.attempts.next() => {
                    if clock::now() >= self.settings.expires {
                        return Ok(());
                    }
                    match attempt {
                        Ok((ticket, Some(ended))) => self.finish(ticket, ended?, None).await?,
                        Ok((ticket, None)) => self.retry(ticket)?,
                        Err(_) => {}
                    }
                }
                arrival = consumer.next() => self.receive(arrival?).await?,
                result = &mut drained, if self.draining && load == 0 => return result,
            }
            self.start_held_jobs()?;
            if self.settings.once && self.attempts_made > 0 && !self.draining {
                if std::mem::take(&mut takes_more) {
                    consumer.stop_taking().await?;
                    self.beat(true).await?;
                }
                self.draining = self.load() == 0;
            }
            if self.load() != load {
                self.beat(false).await?;
            }
        }
    }

    fn load(&self) -> u32 {
        (self.running.len() + self.held.len()) as u32
    }

    async fn receive(&mut self, arrival: Arrival) -> Result<()> {
        match arrival {
            Arrival::Job { ticket, message } => self.held.push_back((ticket, message)),
            Arrival::Revoked { ticket, outcome } => {
                self.end(ticket, Ended { outcome, exit_code: None, is_output_cut: false })?
            }
            Arrival::Hopeless { ticket, message, cause } => {
                self.record(clock::now(), Some(&message), Event::JobFailed { job: message.job, cause })?;
                self.consumer.finish(ticket).await?;
            }
            Arrival::Disconnected => self.held.clear(),
            Arrival::Notice(text) => {
                tracing::warn!("{text}");
                self.record(clock::now(), None, Event::Notice(text))?;
            }
        }
        Ok(())
    }

    fn start_held_jobs(&mut self) -> Result<()> {
        while self.running.len() < self.settings.slots as usize
            && let Some((ticket, message)) = self.held.pop_front()
        {
            self.start(ticket, message, 0)?;
        }
        Ok(())
    }

    fn start(&mut self, ticket: u64, message: JobMessage, failures: u8) -> Result<()> {
        self.attempts_made += 1;
        let (settings, identity, serial, job) = (self.settings, self.identity, self.attempts_made, message.clone());
        let key = AttemptKey { job: message.job, worker: Some(identity.worker.clone()), serial };
        self.record(clock::now(), Some(&message), Event::JobStarted { attempt: key.clone(), request: None })?;
        let attempt = async move { Some(job::attempt(settings.command.as_deref(), identity, &job, serial).await) };
        self.occupy(ticket, message, Some(key), failures, attempt);
        Ok(())
    }

    fn occupy(
        &mut self,
        ticket: u64,
        message: JobMessage,
        key: Option<AttemptKey>,
        failures: u8,
        work: impl Future<Output = Option<Result<Ended>>> + 'a,
    ) {
        let (abort, registration) = AbortHandle::new_pair();
        self.running.insert(ticket, Running { message, key, failures, abort });
        self.attempts.push(Abortable::new(work.map(move |ended| (ticket, ended)).boxed_local(), registration));
    }

    fn retry(&mut self, ticket: u64) -> Result<()> {
        let Some(Running { message, failures, .. }) = self.running.remove(&ticket) else { return Ok(()) };
        self.start(ticket, message, failures)
    }

    /// Giving an attempt up ends its processes.
    async fn kill_job(&mut self) -> Result<()> {
        let Some((&ticket, _)) = self.running.iter().find(|(_, job)| job.key.is_some()) else { return Ok(()) };
        self.record(clock::now(), None, Event::JobKilled { worker: self.identity.worker.clone() })?;
        let ended = Ended { outcome: Outcome::Failed, exit_code: None, is_output_cut: false };
        self.finish(ticket, ended, Some(JOB_KILLED)).await
    }

    /// A job that is to be retried keeps its slot, and stays this worker's.
    async fn finish(&mut self, ticket: u64, mut ended: Ended, cause: Option<&str>) -> Result<()> {
        let Some(Running { message, key: Some(key), failures, .. }) = self.running.get(&ticket) else { return Ok(()) };
        let (message, serial, failures, Settings { retries, seed, .. }) =
            (message.clone(), key.serial, *failures, self.settings);
        let cause = match ended.exit_code {
            _ if cause.is_some() => cause.map(str::to_owned),
            Some(code) if ended.outcome == Outcome::Failed => Some(format!("exit code {code}")),
            _ => retries.is_doomed(*seed, message.job, failures).then(|| INJECTED_FAILURE.to_owned()),
        };
        if let Some(cause) = cause {
            ended.outcome = if failures < retries.count { Outcome::Retried } else { Outcome::Failed };
            let output = (ended.exit_code.is_some() && self.settings.run.is_some())
                .then(|| format!("{}/{}", job::OUTPUT_DIR, job::output_name(self.identity, &message, serial)));
            self.record(clock::now(), Some(&message), Event::FailureDescribed { job: message.job, cause, output })?;
        }
        let is_retried = ended.outcome == Outcome::Retried;
        self.end(ticket, ended)?;
        if !is_retried {
            return self.consumer.finish(ticket).await;
        }
        self.occupy(ticket, message, None, failures + 1, tokio::time::sleep(retries.delay.duration()).map(|()| None));
        Ok(())
    }

    /// The end is logged before the queue is told, so a kill in between repeats a job rather than hiding one.
    fn end(&mut self, ticket: u64, Ended { outcome, exit_code, is_output_cut }: Ended) -> Result<()> {
        let Some(Running { message, key, abort, .. }) = self.running.remove(&ticket) else { return Ok(()) };
        abort.abort();
        let Some(key) = key else { return Ok(()) };
        if is_output_cut && !std::mem::replace(&mut self.has_told_of_cut, true) {
            self.record(clock::now(), None, Event::Notice(output::CUT_NOTICE.to_owned()))?;
        }
        self.record(clock::now(), Some(&message), Event::JobEnded { attempt: key, outcome, exit_code })
    }

    fn record(&mut self, at: Time, job: Option<&JobMessage>, event: Event) -> Result<()> {
        // Replays count from 1, so a job that another run left in the queue is logged under none of this run's.
        let is_foreign = |job: &JobMessage| self.settings.run.as_ref().is_some_and(|run| *run != job.run);
        let replay = job.map(|job| if is_foreign(job) { 0 } else { job.replay });
        let line = Record::new(self.identity.worker.as_str(), self.events_sent, at, replay, event).to_line()?;
        self.events_sent += 1;
        if let Some(log) = &self.log {
            log.append_lines(&line)?;
        }
        self.consumer.report(line, job.map(|job| job.run.as_str()));
        Ok(())
    }

    async fn beat(&self, routine: bool) -> Result<()> {
        let beat = Heartbeat {
            worker: self.identity.worker.clone(),
            name: self.identity.name.clone(),
            host: Some(host_name()),
            pid: Some(std::process::id()),
            started: self.started,
            sent: clock::now(),
            busy: self.load(),
            draining: self.draining,
        };
        self.consumer.beat(&beat, routine).await
    }
}

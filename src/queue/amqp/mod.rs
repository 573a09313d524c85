//! Jobs, events and heartbeats through an AMQP 0-9-1 broker such as RabbitMQ.

mod broadcast;
mod broker;
mod claim;
mod clearing;
mod collector;
mod consumer;
mod foreign;
mod heartbeats;
mod outbox;
mod publisher;
mod reporter;
mod topology;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use tokio::sync::Mutex;

use self::broker::Link;
pub use self::broker::{Broker, DEFAULT_URL};
use self::collector::Collector;
pub use self::consumer::AmqpConsumer;
use self::heartbeats::Heartbeats;
pub use self::publisher::{NoSuchQueue, Publisher, Tally};
use super::{Batch, Queue, QueueState, WorkSource, WorkerState};
use crate::engine::model::wording::counted;
use crate::engine::model::{JobId, Span, Time, WorkerId};
use crate::engine::workload::Workload;
use crate::live::run::LiveRun;
use crate::plan::queue::{BrokerPlan, BrokerQueueKind};
use crate::store::document;
use crate::sys::clock;
use crate::sys::exit::Exit;
use crate::sys::identity::host_name;
use crate::sys::secret::SecretUrl;

/// How long a new listener waits for every consumer to answer its roll call.
const ROLL_CALL: Span = Span::secs(2);
/// An outside worker that has no consumer and is silent for this long is gone.
const VANISHED: Span = Span::secs(6);
/// A consumer that is not at the gate for this long is not one of our workers.
const STRANGER: Span = Span::secs(3);
/// How often the queues beside that of the jobs are looked for.
const UPKEEP: Span = Span::secs(2);
/// A queue that went missing stays so for this long, by which workers tell its deletion from a consumer's timeout.
const MOURNING: Duration = Duration::from_secs(1);
/// Smaller differences between clocks cannot be told from the time that a heartbeat travels.
const CLOCK_TOLERANCE: Span = Span::millis(20);

pub fn read_authorities(path: &Path) -> Result<String> {
    let pem = crate::sys::textfile::read(path, 4)?;
    if !pem.contains("BEGIN CERTIFICATE") {
        return Err(Exit::Input.because(format!("{} holds no PEM certificate", path.display())));
    }
    Ok(pem)
}

pub struct AmqpQueue {
    run: Rc<LiveRun>,
    plan: BrokerPlan,
    broker: Broker,
    /// For questions and declarations, one at a time: a refused one closes the channel.
    desk: Mutex<Link>,
    publisher: Publisher,
    heartbeats: Heartbeats,
    collector: Mutex<Collector>,
    stored_clocks: RefCell<BTreeMap<WorkerId, Span>>,
    /// When the broker was last seen to block publishers, heartbeats included.
    last_blocked: Cell<Time>,
    alarm_is_noted: Cell<bool>,
    /// Since when there have been more consumers than workers; `Time::NEVER` once that has been noted.
    outnumbered_since: Cell<Option<Time>>,
    last_upkeep: Cell<Time>,
}

impl AmqpQueue {
    pub fn new(run: Rc<LiveRun>, plan: &BrokerPlan) -> Result<Self> {
        // The id keeps apart runs of the same name on a shared broker.
        let name = format!("{}-{}-jobs", run.folder.name(), run.folder.manifest.id);
        Self::named(run, plan, plan.url.clone(), name)
    }

    /// `default_name` is for a plan that names no queue.
    pub fn named(run: Rc<LiveRun>, plan: &BrokerPlan, url: Option<SecretUrl>, default_name: String) -> Result<Self> {
        // The run keeps a copy, so that it can be torn down after the file has moved.
        let kept = run.folder.file("ca.pem");
        if let Some(path) = plan.ca_file.as_ref().filter(|_| !kept.exists()) {
            document::write_bytes(&kept, read_authorities(&run.resolve(path))?.as_bytes())?;
        }
        let broker = Broker {
            url: url.or_else(|| run.launch_env.amqp_url.clone()).unwrap_or_else(|| DEFAULT_URL.to_owned().into()),
            authorities: plan.ca_file.as_ref().map(|_| read_authorities(&kept)).transpose()?,
            heartbeat: plan.heartbeat,
            queue: plan.name.clone().unwrap_or(default_name),
        };
        let publisher = Publisher::new(&broker);
        Ok(Self {
            desk: Mutex::new(Link::new(&broker)),
            heartbeats: Heartbeats::new(publisher.link.clone()),
            publisher,
            collector: Mutex::new(Collector::new(&run, &broker)),
            stored_clocks: RefCell::default(),
            last_blocked: Cell::default(),
            alarm_is_noted: Cell::new(false),
            outnumbered_since: Cell::new(None),
            last_upkeep: Cell::default(),
            plan: plan.clone(),
            broker,
            run,
        })
    }

    pub fn name(&self) -> &str {
        &self.broker.queue
    }

    fn state(&self, waiting: u32, consumers: u32) -> QueueState {
        let (now, mut heard) = (clock::now(), self.heartbeats.heard.borrow_mut());
        let is_current = |worker: &&WorkerState| now - worker.heard <= self.run.silence_of_the_dead();
        let current = || heard.workers.values().filter(is_current);
        // A consumer that says nothing may hold jobs that the broker does not count as waiting.
        let complete = current().filter(|worker| !worker.beat.draining).count() >= consumers as usize;
        let running = current().map(|worker| u64::from(worker.beat.busy)).sum();
        if self.publisher.link.is_blocked() {
            self.last_blocked.set(now);
        }
        let since = heard.listening_since.max(self.last_blocked.get());
        if complete && self.run.has_outside_workers() {
            heard.workers.retain(|_, worker| now - worker.heard.max(since) < VANISHED);
        }
        let workers =
            heard.workers.values().map(|worker| WorkerState { heard: worker.heard.max(since), ..worker.clone() });
        QueueState { waiting: waiting.into(), running, workers: workers.collect(), complete }
    }

    fn note_alarm(&self) -> Result<()> {
        let is_blocked = self.publisher.link.is_blocked();
        if !self.alarm_is_noted.replace(is_blocked) && is_blocked {
            self.run.recorder.notice(
                "the broker is short of memory or disk and blocks publishers; jobs, events and heartbeats wait until \
                 its alarm clears",
            )?;
        }
        Ok(())
    }

    async fn make_missing(&self) -> Result<()> {
        topology::make_missing(&self.run, &*self.desk.lock().await, self.plan.kind).await
    }

    async fn restore_jobs_queue(&self) -> Result<()> {
        tokio::time::sleep(MOURNING).await;
        self.make_missing().await
    }

    /// Makes again what the workers cannot do without, and looks for consumers that are not workers.
    async fn keep_up(&self, consumers: u32) -> Result<()> {
        if clock::now() - self.last_upkeep.get() < UPKEEP {
            return Ok(());
        }
        self.last_upkeep.set(clock::now());
        let (broker, mut workers) = (&self.broker, 0);
        for name in [broker.events_queue(), broker.rejects_queue(), broker.gate_queue()] {
            let Some(queue) = self.desk.lock().await.look_up(&name).await? else { return self.make_missing().await };
            workers = queue.consumer_count();
        }
        self.note_strangers(consumers > workers)
    }

    fn note_strangers(&self, is_outnumbered: bool) -> Result<()> {
        let (now, since) = (clock::now(), self.outnumbered_since.get());
        if since == Some(Time::NEVER) {
            return Ok(());
        }
        self.outnumbered_since.set(is_outnumbered.then(|| since.unwrap_or(now)));
        if self.outnumbered_since.get().is_some_and(|since| now - since > STRANGER) {
            self.outnumbered_since.set(Some(Time::NEVER));
            self.run.recorder.notice(&format!(
                "a consumer of queue `{}` sends no heartbeats; only `epumgmt worker` reports the jobs that it takes",
                self.name()
            ))?;
        }
        Ok(())
    }

    /// Nobody can log in to an outside worker to read its clock, so its heartbeats have to tell.
    fn store_clock_offsets(&self) -> Result<()> {
        let (heard, mut stored, here) = (self.heartbeats.heard.borrow(), self.stored_clocks.borrow_mut(), host_name());
        let elsewhere =
            heard.workers.values().map(|worker| &worker.beat).filter(|beat| beat.host.as_ref() != Some(&here));
        let changed: Vec<(WorkerId, Span)> = (elsewhere
            .map(|beat| (beat.worker.clone(), heard.clocks_ahead[&beat.worker])))
        .filter(|(id, ahead)| (*ahead - stored.get(id).copied().unwrap_or_default()).0.abs() > CLOCK_TOLERANCE.0)
        .collect();
        if !changed.is_empty() {
            self.run.folder.add_clock_offsets(changed.iter().map(|(id, ahead)| (id.to_string(), *ahead)))?;
            stored.extend(changed);
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Queue for AmqpQueue {
    async fn prepare(&self) -> Result<()> {
        // Now, so that the first jobs do not wait for it, and a missing permission ends the launch.
        self.publisher.link.try_publishing().await?;
        topology::admit(&self.run, &*self.desk.lock().await, &self.publisher.link, self.plan.kind).await?;
        self.make_missing().await?;
        self.heartbeats.ensure_listening().await
    }

    fn work_source(&self) -> Result<WorkSource> {
        Ok(WorkSource::AmqpRun { broker: self.broker.clone(), run: self.run.folder.manifest.id.clone() })
    }

    fn warnings(&self, workload: &Workload) -> Vec<String> {
        let (longest, limit) = (self.run.speed().to_real(workload.longest_job()), self.plan.consumer_timeout);
        let which = if self.plan.kind == BrokerQueueKind::Classic { "RabbitMQ before 4.3" } else { "RabbitMQ" };
        let warning = format!(
            "the longest job takes {longest}, but {which} takes back any that runs longer than its consumer_timeout, \
             taken to be {limit}; raise it on the broker and say so in queue.consumer_timeout, or such jobs will fail"
        );
        (longest > limit).then_some(warning).into_iter().collect()
    }

    async fn submit(&self, batch: &Batch) -> Result<()> {
        let jobs: Vec<JobId> =
            batch.ids().filter(|job| !batch.resumed.as_ref().is_some_and(|seen| seen.contains(job))).collect();
        let mut tally = Tally { confirmed: 0, repeated: if batch.resumed.is_some() { jobs.len() } else { 0 } };
        let mut published = self.publisher.publish(self.name(), &batch.first, &jobs, &mut tally).await;
        if published.as_ref().is_err_and(|error| error.is::<NoSuchQueue>()) {
            self.restore_jobs_queue().await?;
            published = self.publisher.publish(self.name(), &batch.first, &jobs, &mut tally).await;
        }
        if tally.repeated > 0 {
            self.run
                .recorder
                .notice(&format!("{} jobs were in doubt and were sent again, so they may run twice", tally.repeated))?;
        }
        published
    }

    async fn observe(&self) -> Result<QueueState> {
        self.heartbeats.ensure_listening().await?;
        loop {
            let found = self.desk.lock().await.look_up(self.name()).await?;
            let Some(queue) = found else {
                self.restore_jobs_queue().await?;
                bail!("queue `{}` was missing from the broker", self.name());
            };
            let state = self.state(queue.message_count(), queue.consumer_count());
            if state.complete || clock::now() - self.heartbeats.heard.borrow().listening_since > ROLL_CALL {
                return self.keep_up(queue.consumer_count()).await.map(|()| state);
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    async fn prove_empty(&self) -> Result<()> {
        // A connection of its own, which a queue without a leader may stall or break.
        let link = Link::new(&self.broker);
        for name in [self.broker.queue.clone(), self.broker.events_queue()] {
            ensure!(link.is_empty(&name).await?, "queue `{name}` holds messages that it did not count");
        }
        // Now that the queue answers, it also counts the consumers, which may hold jobs.
        let state = self.observe().await?;
        ensure!(state.complete && state.waiting + state.running == 0, "queue `{}` is not idle", self.name());
        Ok(())
    }

    fn loss_cause(&self, attempts: u32) -> Option<String> {
        match self.run.plan.queue.delivery_limit() {
            Some(limit) if attempts > limit => Some(format!(
                "the quorum queue dropped it after {attempts} deliveries; queue.delivery_limit is {limit}"
            )),
            _ if self.outnumbered_since.get() == Some(Time::NEVER) => {
                Some("a program that is no epumgmt worker consumed from the queue".to_owned())
            }
            _ if attempts > 0 => Some(format!(
                "it left the queue after {}, as under a quorum queue's delivery limit, a message TTL or a purge",
                counted(attempts.into(), "attempt")
            )),
            _ => None,
        }
    }

    async fn collect_events(&self, thorough: bool) -> Result<()> {
        let mut collector = self.collector.lock().await;
        // The events in the queue may be another run's.
        let is_sure = collector.is_subscribed() && clock::now() < self.run.expires() && !self.run.has_ended();
        if !is_sure && !topology::is_tenant(&self.run, &*self.desk.lock().await).await? {
            collector.close().await;
            return Ok(());
        }
        self.note_alarm()?;
        if !self.run.plan.pool.capabilities().can_log_in {
            self.store_clock_offsets()?;
        }
        collector.collect(&self.run, thorough).await
    }

    /// The broker has seen the connection close, or will at its next heartbeat.
    async fn worker_gone(&self, worker: &WorkerId) -> Result<()> {
        self.heartbeats.heard.borrow_mut().bury(worker);
        Ok(())
    }

    async fn remove(&self) -> Result<Vec<String>> {
        self.collector.lock().await.close().await;
        clearing::clear(&self.run, &*self.desk.lock().await).await
    }
}

//! The queue of jobs on an AMQP broker.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;

use super::endpoint::Link;
use super::tenant::Tenant;
use super::{clearing, topology};
use crate::engine::model::wording::counted;
use crate::engine::model::{Span, Time, WorkerId};
use crate::engine::workload::Workload;
use crate::plan::queue::BrokerQueueKind;
use crate::queue::broker::{Batch, Broker, Depth, Taken};
use crate::sys::clock;

/// A consumer that is not at the gate for this long is not one of our workers.
const STRANGER: Span = Span::secs(3);
/// How often the queues beside that of the jobs are looked for.
const UPKEEP: Span = Span::secs(2);
/// A queue that went missing stays so for this long, by which workers tell its deletion from a consumer's timeout.
const MOURNING: Duration = Duration::from_secs(1);

pub struct AmqpBroker {
    run: Rc<Tenant>,
    /// Since when there have been more consumers than workers; `Time::NEVER` once that has been noted.
    outnumbered_since: Cell<Option<Time>>,
    last_upkeep: Cell<Time>,
}

impl AmqpBroker {
    pub fn new(run: Rc<Tenant>) -> Self {
        Self { run, outnumbered_since: Cell::new(None), last_upkeep: Cell::default() }
    }

    pub fn name(&self) -> &str {
        &self.run.settings.endpoint.queue
    }

    async fn make_missing(&self) -> Result<()> {
        topology::make_missing(&self.run, &*self.run.desk.lock().await, self.run.settings.kind).await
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
        let (broker, mut workers) = (&self.run.settings.endpoint, 0);
        for name in [broker.events_queue(), broker.rejects_queue(), broker.gate_queue()] {
            let Some(queue) = self.run.desk.lock().await.look_up(&name).await? else {
                return self.make_missing().await;
            };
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
}

#[async_trait(?Send)]
impl Broker for AmqpBroker {
    async fn prepare(&self) -> Result<()> {
        // Now, so that the first jobs do not wait for it, and a missing permission ends the launch.
        self.run.publisher.link.try_publishing().await?;
        topology::admit(&self.run, &*self.run.desk.lock().await, &self.run.publisher.link, self.run.settings.kind)
            .await?;
        self.make_missing().await
    }

    fn warnings(&self, workload: &Workload) -> Vec<String> {
        let Some(limit) = self.run.settings.delivery.timeout else { return Vec::new() };
        let longest = self.run.settings.speed.to_real(workload.longest_job());
        let which = if self.run.settings.kind == BrokerQueueKind::Classic { "RabbitMQ before 4.3" } else { "RabbitMQ" };
        let warning = format!(
            "the longest job takes {longest}, but {which} takes back any that runs longer than its consumer_timeout, \
             taken to be {limit}; raise it on the broker and say so in queue.consumer_timeout, or such jobs will fail"
        );
        (longest > limit).then_some(warning).into_iter().collect()
    }

    async fn submit(&self, batch: &Batch) -> Result<()> {
        self.run.publish(batch, async || self.restore_jobs_queue().await).await
    }

    async fn depth(&self) -> Result<Depth> {
        let found = self.run.desk.lock().await.look_up(self.name()).await?;
        let Some(queue) = found else {
            self.restore_jobs_queue().await?;
            bail!("queue `{}` was missing from the broker", self.name());
        };
        self.keep_up(queue.consumer_count()).await?;
        let taken = Taken::ByConsumers(queue.consumer_count());
        Ok(Depth { waiting: queue.message_count().into(), taken, is_current: true })
    }

    async fn ping(&self) -> Result<()> {
        self.run.ping().await
    }

    async fn prove_empty(&self) -> Result<()> {
        Link::prove_empty(&self.run.settings.endpoint, self.name()).await
    }

    fn loss_cause(&self, attempts: u32) -> Option<String> {
        match self.run.settings.delivery.limit {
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

    /// The broker has seen the connection close, or will at its next heartbeat.
    async fn worker_gone(&self, _worker: &WorkerId) -> Result<()> {
        Ok(())
    }

    async fn remove(&self) -> Result<Vec<String>> {
        clearing::clear(&self.run, &*self.run.desk.lock().await).await
    }
}

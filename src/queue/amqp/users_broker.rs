//! A queue of jobs that the user's workers read. They may declare it, so the run makes it only when it must.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, BasicGetOptions, QueueDeclareOptions, QueueDeleteOptions};
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::types::{AMQPValue, FieldTable};

use super::endpoint::{Link, of_type};
use super::tenant::{Consumers, MARK, Tenant};
use super::topology::{self, Stage, Tenancy};
use crate::engine::model::{JobKey, WorkerId};
use crate::plan::queue::{BROKER_SETTLING, BrokerQueueKind};
use crate::queue::broker::{Batch, Broker, Depth, Taken};
use crate::sys::clock;

const POLL: Duration = Duration::from_millis(25);

pub struct UsersBroker(Rc<Tenant>);

impl UsersBroker {
    pub fn new(run: Rc<Tenant>) -> Self {
        Self(run)
    }

    fn name(&self) -> &str {
        &self.0.settings.endpoint.queue
    }

    /// As workers declare it by default. A broker refuses those who state other arguments.
    async fn make_queue(&self) -> Result<()> {
        let (settings, link) = (&self.0.settings, self.0.desk.lock().await);
        let arguments = match settings.kind {
            BrokerQueueKind::Classic => FieldTable::default(),
            BrokerQueueKind::Quorum => of_type("quorum"),
        };
        if self.0.has_ended() || link.look_up(self.name()).await?.is_some() {
            return Ok(());
        }
        let channel = link.channel().await?;
        let declare = channel.queue_declare(self.name().into(), QueueDeclareOptions::durable(), arguments);
        link.broker.promptly(declare).await.map(drop)
    }

    /// A task that Celery retries is sent anew, and keeps only its id.
    fn is_ours(&self, message: &Delivery) -> bool {
        let (headers, prefix) = (message.properties.headers(), JobKey::prefix(self.0.id()));
        let header = |name: &str| headers.as_ref()?.inner().get(name).and_then(AMQPValue::as_long_string);
        [MARK, "id"].into_iter().filter_map(header).any(|key| key.as_bytes().starts_with(prefix.as_bytes()))
    }

    /// Others' messages are held until the channel closes, which puts them back in their places.
    async fn take_out_ours(&self, link: &Link) -> Result<()> {
        let channel = link.side_channel().await?;
        loop {
            let get = channel.basic_get(self.name().into(), BasicGetOptions::default());
            let Some(message) = link.broker.promptly(get).await? else { break };
            if self.is_ours(&message) {
                link.broker.promptly(message.ack(BasicAckOptions::default())).await?;
            }
        }
        link.broker.promptly(channel.close(REPLY_SUCCESS, "".into())).await
    }

    async fn clear(&self, link: &Link, is_made: bool) -> Result<()> {
        let Consumers::Users { are_outside, is_shared } = self.0.settings.consumers else { return Ok(()) };
        let began = clock::now();
        let queue = loop {
            let Some(queue) = link.look_up(self.name()).await? else { return Ok(()) };
            // What dead workers held comes back once the broker has noticed.
            if are_outside || queue.consumer_count() == 0 || clock::now() - began > BROKER_SETTLING {
                break queue;
            }
            tokio::time::sleep(POLL).await;
        };
        if is_shared && queue.message_count() > 0 {
            return self.0.recorder.notice(&format!(
                "the shared queue `{}` still holds messages; looking at one counts as a delivery, so any of the run's \
                 jobs among them were left",
                self.name()
            ));
        }
        if !is_shared {
            self.take_out_ours(link).await?;
        }
        let left = link.look_up(self.name()).await?.map_or(0, |queue| queue.message_count() + queue.consumer_count());
        if !is_made || left > 0 {
            return Ok(());
        }
        // Only a classic queue can be deleted on these conditions.
        let is_classic = self.0.settings.kind == BrokerQueueKind::Classic;
        let options = QueueDeleteOptions { if_empty: is_classic, if_unused: is_classic, nowait: false };
        link.unless_refused(link.channel().await?.queue_delete(self.name().into(), options)).await.map(drop)
    }
}

#[async_trait(?Send)]
impl Broker for UsersBroker {
    async fn prepare(&self) -> Result<()> {
        let run = &self.0;
        run.publisher.link.try_publishing().await?;
        topology::admit(run, &*run.desk.lock().await, &run.publisher.link, run.settings.kind).await?;
        // Celery declares its queue with settings of its own. A plain consumer expects it to be there.
        if run.settings.format.celery_task().is_some() { Ok(()) } else { self.make_queue().await }
    }

    async fn submit(&self, batch: &Batch) -> Result<()> {
        self.0.publish(batch, async || self.make_queue().await).await
    }

    async fn depth(&self) -> Result<Depth> {
        let found = self.0.desk.lock().await.look_up(self.name()).await?;
        let (waiting, consumers) = found.map_or((0, 0), |queue| (queue.message_count(), queue.consumer_count()));
        Ok(Depth { waiting: waiting.into(), taken: Taken::ByConsumers(consumers), is_current: true })
    }

    async fn ping(&self) -> Result<()> {
        self.0.ping().await
    }

    async fn prove_empty(&self) -> Result<()> {
        if self.0.desk.lock().await.look_up(self.name()).await?.is_none() {
            return Ok(());
        }
        Link::prove_empty(&self.0.settings.endpoint, self.name()).await
    }

    async fn worker_gone(&self, _worker: &WorkerId) -> Result<()> {
        Ok(())
    }

    async fn remove(&self) -> Result<Vec<String>> {
        let (run, link) = (&*self.0, &*self.0.desk.lock().await);
        let mut tenancy = Tenancy::read(run)?;
        if tenancy.holds_claim(run, link).await? {
            if tenancy.stage == Stage::Admitted {
                self.clear(link, tenancy.queues.contains(self.name())).await?;
            }
            link.delete(&link.broker.claim_queue()).await?;
        }
        tenancy.queues.clear();
        tenancy.enter(run, Stage::Outside).map(|()| Vec::new())
    }
}

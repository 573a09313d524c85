//! Moves the events that workers sent through the broker into the run's folder.

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{FutureExt, StreamExt};
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions};
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::types::FieldTable;
use lapin::{Channel, Consumer as Deliveries};

use super::endpoint::{Endpoint, Link};
use super::foreign::Saved;
use super::tenant::Tenant;
use crate::evidence::{Relay, Relayed};

const PREFETCH: u16 = 5000;
/// Handled between two chances for the workload's steps to fire.
const CHUNK: usize = 100;

/// Acks cover everything before them on a channel, so a subscription that failed is never used again.
struct Subscription {
    link: Link,
    channel: Channel,
    events: Deliveries,
}

pub struct Collector {
    broker: Endpoint,
    subscription: Option<Subscription>,
    relay: Relay,
}

impl Collector {
    pub fn new(run: &Tenant, goes_by_name: bool) -> Self {
        Self {
            broker: run.settings.endpoint.clone(),
            subscription: None,
            relay: Relay::new(run.recorder.clone(), goes_by_name),
        }
    }

    pub fn is_subscribed(&self) -> bool {
        self.subscription.as_ref().is_some_and(|subscription| subscription.channel.status().connected())
    }

    /// Gives back the events that it has not copied.
    pub async fn close(&mut self) {
        if let Some(Subscription { channel, .. }) = self.subscription.take() {
            // One that cannot be closed is closed already.
            _ = self.broker.promptly(channel.close(REPLY_SUCCESS, "done".into())).await;
        }
    }

    /// Loses nothing if it is cancelled.
    pub async fn collect(&mut self, run: &Tenant, thorough: bool) -> Result<()> {
        self.subscription.take_if(|subscription| !subscription.channel.status().connected());
        let subscription = match &mut self.subscription {
            Some(subscription) => subscription,
            none => none.insert(self.broker.promptly(Subscription::open(&self.broker)).await?),
        };
        let collected = subscription.copy(run, &self.broker, &self.relay, thorough).await;
        collected.inspect_err(|_| self.subscription = None).map_err(|error| self.broker.blame(error))
    }
}

impl Subscription {
    async fn open(broker: &Endpoint) -> Result<Self> {
        let (link, options) = (Link::new(broker), BasicConsumeOptions::default());
        let channel = link.channel().await?;
        channel.basic_qos(PREFETCH, BasicQosOptions::default()).await?;
        let events =
            channel.basic_consume(broker.events_queue().into(), "".into(), options, FieldTable::default()).await?;
        Ok(Self { link, channel, events })
    }

    async fn copy(&mut self, run: &Tenant, broker: &Endpoint, relay: &Relay, thorough: bool) -> Result<()> {
        loop {
            // Whatever the broker delivered before this answer is in the consumer by the time it comes.
            let undelivered = if thorough { self.link.look_up(&broker.events_queue()).await? } else { None };
            for _ in 0..=usize::from(PREFETCH) / CHUNK {
                let arrived = std::iter::from_fn(|| self.events.next().now_or_never()).take(CHUNK);
                let arrived = arrived.map(|next| Ok(next.context("the queue of events is gone")??));
                let arrived: Vec<Delivery> = arrived.collect::<Result<_>>()?;
                let Some(last) = arrived.last() else { break };
                let mut saved = None;
                relay.copy(arrived.iter().map(relayed), |place| {
                    let saved = saved.get_or_insert_with(|| Saved::new(run));
                    saved.add(run, &arrived[place]).map(|()| saved.folder.display().to_string())
                })?;
                last.ack(BasicAckOptions { multiple: true }).await?;
            }
            if undelivered.is_none_or(|queue| queue.message_count() == 0) {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
}

fn relayed(delivery: &Delivery) -> Relayed<'_> {
    Relayed { body: &delivery.data, run: delivery.properties.correlation_id().as_ref().map(|run| run.as_str()) }
}

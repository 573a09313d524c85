//! Moves the events that workers sent through the broker into the run's folder.

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{FutureExt, StreamExt};
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions};
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::types::FieldTable;
use lapin::{Channel, Consumer as Deliveries};

use super::broker::{Broker, Link};
use super::foreign::Saved;
use crate::engine::model::format::Format;
use crate::live::run::LiveRun;
use crate::store::event_log::{EventLog, Record};
use crate::sys::identity::unique;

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
    broker: Broker,
    subscription: Option<Subscription>,
    copies: EventLog,
}

impl Collector {
    pub fn new(run: &LiveRun, broker: &Broker) -> Self {
        let copies = EventLog::new(&run.folder.events_dir(), unique("broker"));
        Self { broker: broker.clone(), subscription: None, copies }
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
    pub async fn collect(&mut self, run: &LiveRun, thorough: bool) -> Result<()> {
        self.subscription.take_if(|subscription| !subscription.channel.status().connected());
        let subscription = match &mut self.subscription {
            Some(subscription) => subscription,
            none => none.insert(self.broker.promptly(Subscription::open(&self.broker)).await?),
        };
        let collected = subscription.copy(run, &self.broker, &self.copies, thorough).await;
        collected.inspect_err(|_| self.subscription = None).map_err(|error| self.broker.blame(error))
    }
}

impl Subscription {
    async fn open(broker: &Broker) -> Result<Self> {
        let (link, options) = (Link::new(broker), BasicConsumeOptions::default());
        let channel = link.channel().await?;
        channel.basic_qos(PREFETCH, BasicQosOptions::default()).await?;
        let events =
            channel.basic_consume(broker.events_queue().into(), "".into(), options, FieldTable::default()).await?;
        Ok(Self { link, channel, events })
    }

    async fn copy(&mut self, run: &LiveRun, broker: &Broker, copies: &EventLog, thorough: bool) -> Result<()> {
        loop {
            // Whatever the broker delivered before this answer is in the consumer by the time it comes.
            let undelivered = if thorough { self.link.look_up(&broker.events_queue()).await? } else { None };
            for _ in 0..=usize::from(PREFETCH) / CHUNK {
                let arrived = std::iter::from_fn(|| self.events.next().now_or_never()).take(CHUNK);
                let arrived = arrived.map(|next| Ok(next.context("the queue of events is gone")??));
                let arrived: Vec<Delivery> = arrived.collect::<Result<_>>()?;
                let Some(last) = arrived.last() else { break };
                copies.append_lines(&lines_of_run(run, &arrived)?)?;
                last.ack(BasicAckOptions { multiple: true }).await?;
            }
            if undelivered.is_none_or(|queue| queue.message_count() == 0) {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
}

/// `None` for a message that is no event of a format that this release knows.
pub fn record_in(delivery: &Delivery) -> Option<Record<'_>> {
    serde_json::from_slice::<Record<'_>>(&delivery.data).ok().filter(|record| record.format <= Format::Event.newest())
}

/// Saves the messages that are no events.
fn lines_of_run(run: &LiveRun, deliveries: &[Delivery]) -> Result<Vec<u8>> {
    let (mut lines, mut left_out, mut saved) = (Vec::new(), false, None);
    for delivery in deliveries {
        let job_run = delivery.properties.correlation_id().as_ref();
        let is_ours = job_run.is_none_or(|id| id.as_str() == run.folder.manifest.id);
        match record_in(delivery) {
            Some(record) if is_ours => lines.extend(record.to_line()?),
            // Replays count from 1. Dropping the line would leave a gap in its worker's log.
            Some(record) => {
                lines.extend(Record { replay: Some(0), ..record }.to_line()?);
                left_out = true;
            }
            None => saved.get_or_insert_with(|| Saved::new(run)).add(run, delivery)?,
        }
    }
    if left_out {
        run.recorder.notice("workers sent events of another run's jobs, and those were left out")?;
    }
    if let Some(Saved { folder, .. }) = saved {
        run.recorder.notice(&format!(
            "messages among the workers' events were unreadable, and are saved in {}",
            folder.display()
        ))?;
    }
    Ok(lines)
}

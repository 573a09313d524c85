//! Moves the events that workers sent through the broker into the run's folder.

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{FutureExt, StreamExt};
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions};
use lapin::types::FieldTable;
use lapin::{Channel, Consumer};

use super::broker::{Broker, Link, promptly};
use crate::live_run::{LiveRun, unique};
use crate::model::FORMAT;
use crate::store::event_log::{EventLog, Record};

const PREFETCH: u16 = 5000;
/// Handled between two chances for the workload's steps to fire.
const CHUNK: usize = 100;

pub struct Collector {
    link: Link,
    queue: String,
    consumer: Option<(Channel, Consumer)>,
    copies: EventLog,
}

impl Collector {
    pub fn new(run: &LiveRun, broker: &Broker) -> Self {
        let copies = EventLog::new(&run.folder.events_dir(), unique("broker"));
        Self { link: Link::new(broker), queue: broker.events_queue(), consumer: None, copies }
    }

    pub async fn collect(&mut self, run: &LiveRun, thorough: bool) -> Result<()> {
        let (channel, mut consumer) = match self.consumer.take().filter(|(channel, _)| channel.status().connected()) {
            Some(open) => open,
            None => promptly(self.subscribe()).await?,
        };
        loop {
            // Whatever the broker delivered before this answer is in the consumer by the time it comes.
            let undelivered = if thorough { self.link.look_up(&self.queue).await? } else { None };
            for _ in 0..=usize::from(PREFETCH) / CHUNK {
                let arrived = std::iter::from_fn(|| consumer.next().now_or_never()).take(CHUNK);
                let arrived = arrived.map(|next| Ok(next.context("the queue of events is gone")??));
                let arrived: Vec<Delivery> = arrived.collect::<Result<_>>()?;
                let Some(last) = arrived.last() else { break };
                self.keep(run, &arrived)?;
                last.ack(BasicAckOptions { multiple: true }).await?;
            }
            if undelivered.is_none_or(|queue| queue.message_count() == 0) {
                self.consumer = Some((channel, consumer));
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    async fn subscribe(&self) -> Result<(Channel, Consumer)> {
        let (channel, options) = (self.link.channel().await?, BasicConsumeOptions::default());
        channel.basic_qos(PREFETCH, BasicQosOptions::default()).await?;
        let consumer =
            channel.basic_consume(self.queue.as_str().into(), "".into(), options, FieldTable::default()).await?;
        Ok((channel, consumer))
    }

    fn keep(&self, run: &LiveRun, deliveries: &[Delivery]) -> Result<()> {
        let (mut lines, mut left_out) = (Vec::new(), false);
        for delivery in deliveries {
            let job_run = delivery.properties.correlation_id().as_ref();
            let is_ours = job_run.is_none_or(|id| id.as_str() == run.folder.manifest.id);
            match serde_json::from_slice::<Record<'_>>(&delivery.data) {
                Ok(record) if is_ours && record.format <= FORMAT => lines.extend(record.to_line()?),
                _ => left_out = true,
            }
        }
        if left_out {
            run.notice("workers sent events that are unreadable or of another run's jobs, and those were left out")?;
        }
        self.copies.append_lines(&lines)
    }
}

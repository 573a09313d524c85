//! Publishes jobs as persistent messages, with many confirms outstanding.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, bail, ensure};
use backon::Retryable;
use futures_util::{StreamExt, stream};
use lapin::options::BasicPublishOptions;
use lapin::{BasicProperties, Channel, Confirmation};
use tokio::time::Instant;

use super::endpoint::{Endpoint, Link};
use crate::queue::retry::{BACKOFF, SUBMIT_PATIENCE};

const IN_FLIGHT: usize = 2000;
const PERSISTENT: u8 = 2;

pub fn persistent() -> BasicProperties {
    BasicProperties::default().with_delivery_mode(PERSISTENT)
}

#[derive(Debug, thiserror::Error)]
#[error("the broker has no queue `{0}`")]
pub struct NoSuchQueue(String);

#[derive(Debug, Default)]
pub struct Tally {
    /// This many of the first jobs are safely with the broker.
    pub confirmed: usize,
    /// Jobs that were published again because their confirm never came.
    pub repeated: usize,
}

pub struct Publisher {
    pub(super) link: Arc<Link>,
    /// Fair, so that batches are published in the order of their calls.
    turn: tokio::sync::Mutex<()>,
}

impl Publisher {
    pub fn new(broker: &Endpoint) -> Self {
        Self { link: Arc::new(Link::new(broker)), turn: tokio::sync::Mutex::default() }
    }

    pub async fn connect(&self) -> Result<()> {
        self.link.channel().await.map(drop)
    }

    /// Publishes those of `count` jobs that `tally` has not confirmed, riding out a broker's restart. `message` makes
    /// that of the job at a place.
    pub async fn publish(
        &self,
        queue: &str,
        count: usize,
        message: impl Fn(usize) -> Result<(Vec<u8>, BasicProperties)>,
        tally: &mut Tally,
    ) -> Result<()> {
        let turn = Mutex::new(Some(self.turn.lock().await));
        let progress = tokio::sync::Mutex::new((tally, Instant::now(), false));
        // The inner result is final.
        let attempt = || async {
            let (tally, last_progress, has_warned) = &mut *progress.lock().await;
            let (before, mut sent) = (tally.confirmed, 0);
            let result = async {
                let channel = self.link.channel().await?;
                let publishes = stream::iter(before..count).map(|index| {
                    sent += 1;
                    if index + 1 == count {
                        // The next batch need not wait for this one's confirms.
                        turn.lock().unwrap_or_else(PoisonError::into_inner).take();
                    }
                    publish_one(&channel, queue, message(index))
                });
                let mut confirms = publishes.buffered(IN_FLIGHT);
                while let Some(confirm) = confirms.next().await {
                    confirm?;
                    tally.confirmed += 1;
                    tokio::task::consume_budget().await;
                }
                anyhow::Ok(())
            };
            let Err(error) = result.await.map_err(|error| self.link.broker.blame(error)) else { return Ok(Ok(())) };
            if tally.confirmed > before {
                (*has_warned, *last_progress) = (false, Instant::now());
            }
            if error.is::<NoSuchQueue>() || last_progress.elapsed() > SUBMIT_PATIENCE {
                return Ok(Err(error));
            }
            tally.repeated += before + sent - tally.confirmed;
            if !std::mem::replace(has_warned, true) {
                tracing::warn!("publishing failed, and will be tried again: {error:#}");
            }
            Err(error)
        };
        attempt.retry(BACKOFF).await.flatten()
    }
}

async fn send(channel: &Channel, queue: &str, body: &[u8], properties: BasicProperties) -> Result<Confirmation> {
    // The broker confirms a message that it could route nowhere too, unless told to return it.
    let options = BasicPublishOptions { mandatory: true, ..BasicPublishOptions::default() };
    Ok(channel.basic_publish("".into(), queue.into(), options, body, properties).await?.await?)
}

/// Returns once the queue has the message.
pub(super) async fn put(channel: &Channel, queue: &str, body: &[u8], properties: BasicProperties) -> Result<()> {
    let confirmation = send(channel, queue, body, properties).await?;
    ensure!(matches!(confirmation, Confirmation::Ack(None)), "queue `{queue}` is missing or full");
    Ok(())
}

async fn publish_one(channel: &Channel, queue: &str, message: Result<(Vec<u8>, BasicProperties)>) -> Result<()> {
    let (body, properties) = message?;
    match send(channel, queue, &body, properties).await? {
        Confirmation::Ack(None) => Ok(()),
        Confirmation::Ack(Some(_)) => Err(NoSuchQueue(queue.to_owned()).into()),
        Confirmation::Nack(_) | Confirmation::NotRequested => {
            bail!("the broker refused a job; is queue `{queue}` full?")
        }
    }
}

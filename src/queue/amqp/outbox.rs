//! Everything that a worker sends. It is kept until the broker confirms it, across any number of reconnections.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use lapin::options::BasicAckOptions;
use lapin::{Acker, BasicProperties};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::spawn_local;

use super::broadcast::Broadcast;
use super::endpoint::{Endpoint, Link};
use super::publisher::put;
use crate::evidence::Heartbeat;
use crate::queue::retry::persist;
use crate::sys::clock;

const MOST_AT_ONCE: usize = 500;
/// A worker of very short jobs would otherwise send more heartbeats than it does jobs.
const BETWEEN_BEATS: Duration = Duration::from_millis(10);

pub enum Outgoing {
    Message {
        queue: String,
        body: Vec<u8>,
        properties: Box<BasicProperties>,
    },
    Broadcast(Broadcast),
    /// Sent only once everything before it is confirmed, so a job never leaves the queue ahead of its history.
    Ack(Acker),
    Flush(oneshot::Sender<()>),
}

pub struct Outbox {
    outgoing: mpsc::UnboundedSender<Outgoing>,
    /// Only the latest heartbeat is worth sending.
    beat: watch::Sender<Option<Heartbeat>>,
}

impl Outbox {
    pub async fn open(broker: &Endpoint) -> Result<Self> {
        let ((outgoing, queued), (beat, beats)) = (mpsc::unbounded_channel(), watch::channel(None));
        let link = Rc::new(Link::new(broker));
        link.try_publishing().await?;
        spawn_local(send_in_order(broker.clone(), link.clone(), queued));
        spawn_local(send_beats(broker.clone(), link, beats));
        Ok(Self { outgoing, beat })
    }

    pub fn send(&self, outgoing: Outgoing) {
        // The receiver lives as long as the sender.
        _ = self.outgoing.send(outgoing);
    }

    pub fn beat(&self, beat: Heartbeat) {
        self.beat.send_replace(Some(beat));
    }

    /// While it is silent, no watcher counts the worker.
    pub fn stop_beating(&self) {
        self.beat.send_replace(None);
    }

    pub fn repeat_beat(&self) {
        self.beat.send_modify(|_| {});
    }

    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        self.send(Outgoing::Flush(done));
        _ = flushed.await;
    }
}

async fn send_in_order(broker: Endpoint, link: Rc<Link>, mut queued: mpsc::UnboundedReceiver<Outgoing>) {
    let mut batch = Vec::new();
    while queued.recv_many(&mut batch, MOST_AT_ONCE).await > 0 {
        let attempt = async || publish(&broker, &link, &batch).await.map_err(|error| broker.blame(error));
        persist(attempt, |error| tracing::warn!("events cannot be sent, and are kept: {error:#}")).await;
        for outgoing in batch.drain(..) {
            match outgoing {
                // If the job's connection is gone, the broker has given the job to another worker, and both report it.
                Outgoing::Ack(acker) => _ = acker.ack(BasicAckOptions::default()).await,
                Outgoing::Flush(done) => _ = done.send(()),
                Outgoing::Message { .. } | Outgoing::Broadcast(_) => {}
            }
        }
    }
}

async fn publish(broker: &Endpoint, link: &Link, batch: &[Outgoing]) -> Result<()> {
    let channel = &link.channel().await?;
    let publishes = batch.iter().map(|outgoing| async move {
        match outgoing {
            Outgoing::Message { queue, body, properties } => put(channel, queue, body, (**properties).clone()).await,
            Outgoing::Broadcast(broadcast) => broadcast.send(channel, broker).await,
            Outgoing::Ack(_) | Outgoing::Flush(_) => Ok(()),
        }
    });
    try_join_all(publishes).await.map(drop)
}

async fn send_beats(broker: Endpoint, link: Rc<Link>, mut beats: watch::Receiver<Option<Heartbeat>>) {
    while beats.changed().await.is_ok() {
        let Ok(channel) = link.channel().await else { continue };
        let Some(beat) = beats.borrow_and_update().clone() else { continue };
        // One that is lost is made up for by the next.
        _ = Broadcast::Beat(Heartbeat { sent: clock::now(), ..beat }).send(&channel, &broker).await;
        tokio::time::sleep(BETWEEN_BEATS).await;
    }
}

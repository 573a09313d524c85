//! A worker's subscription to the queue of jobs, renewed whenever it is lost.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures_util::StreamExt;
use lapin::message::Delivery;
use lapin::options::{BasicCancelOptions, BasicConsumeOptions, BasicQosOptions};
use lapin::protocol::AMQPSoftError;
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::types::FieldTable;
use lapin::{Acker, Channel, Consumer};
use tokio::sync::{Mutex, mpsc};
use tokio::task::spawn_local;

use super::broadcast::{Audience, Broadcast, listen};
use super::broker::{Broker, Link, is_soft};
use super::outbox::{Outbox, Outgoing};
use super::publisher::persistent;
use crate::model::event::Outcome;
use crate::model::{JobId, NodeId};
use crate::queue::{Arrival, Heartbeat, Intake, JobMessage, message, retry_delay};

/// A job that the broker took back this often for running too long is failed.
const MOST_TIMEOUTS: u32 = 2;
/// A worker's first events say who it is. They are sent again to each new subscription, which may be a new run's.
const GREETING_LINES: usize = 3;
const CONSUMER_TAG: &str = "epumgmt-worker";
const QUEUE_POLL: Duration = Duration::from_millis(500);

struct Subscription {
    channel: Channel,
    jobs: Consumer,
    broadcasts: Consumer,
}

struct Shared {
    broker: Broker,
    node: NodeId,
    slots: u16,
    link: Link,
    outbox: Outbox,
    arrivals: mpsc::UnboundedSender<Arrival>,
    channel: RefCell<Option<Channel>>,
    /// The present subscription's deliveries, by ticket.
    unacknowledged: RefCell<BTreeMap<u64, (Acker, JobMessage)>>,
    tickets: Cell<u64>,
    timeouts: RefCell<BTreeMap<(String, u32, JobId), u32>>,
    greeting: RefCell<Vec<Vec<u8>>>,
    draining: Cell<bool>,
}

pub struct AmqpIntake {
    shared: Rc<Shared>,
    arrivals: Mutex<mpsc::UnboundedReceiver<Arrival>>,
}

impl AmqpIntake {
    /// Fails if the broker cannot be reached now. Once it has been, the worker never gives up on it.
    pub async fn open(broker: Broker, node: &NodeId, slots: u32) -> Result<Self> {
        let (sender, arrivals) = mpsc::unbounded_channel();
        let shared = Rc::new(Shared {
            node: node.clone(),
            slots: slots.try_into()?,
            link: Link::new(&broker),
            outbox: Outbox::open(&broker).await?,
            arrivals: sender,
            channel: RefCell::default(),
            unacknowledged: RefCell::default(),
            tickets: Cell::new(0),
            timeouts: RefCell::default(),
            greeting: RefCell::default(),
            draining: Cell::new(false),
            broker,
        });
        if shared.link.look_up(&shared.broker.queue).await?.is_none() {
            tracing::info!("waiting for a run to make queue `{}`", shared.broker.queue);
        }
        let subscription = shared.subscribe().await;
        spawn_local(shared.clone().stay_subscribed(subscription));
        Ok(Self { shared, arrivals: Mutex::new(arrivals) })
    }
}

impl Shared {
    async fn try_subscribe(&self) -> Result<Option<Subscription>> {
        if self.draining.get() || self.link.look_up(&self.broker.queue).await?.is_none() {
            return Ok(None);
        }
        let channel = self.link.channel().await?;
        channel.basic_qos(self.slots, BasicQosOptions::default()).await?;
        let broadcasts = listen(&channel, &self.broker, Audience::Workers).await?;
        let (queue, options) = (self.broker.queue.as_str().into(), BasicConsumeOptions::default());
        let jobs = channel.basic_consume(queue, CONSUMER_TAG.into(), options, FieldTable::default()).await?;
        self.channel.replace(Some(channel.clone()));
        Ok(Some(Subscription { channel, jobs, broadcasts }))
    }

    async fn subscribe(&self) -> Subscription {
        let mut failures = 0;
        loop {
            match self.broker.promptly(self.try_subscribe()).await {
                Ok(Some(subscription)) => return subscription,
                Ok(None) => tokio::time::sleep(QUEUE_POLL).await,
                Err(error) => {
                    if failures == 0 {
                        tracing::warn!("{error:#}; trying again");
                    }
                    tokio::time::sleep(retry_delay(failures).duration()).await;
                    failures += 1;
                }
            }
        }
    }

    async fn stay_subscribed(self: Rc<Self>, mut subscription: Subscription) {
        loop {
            let loss = self.receive(&mut subscription).await;
            let taken_back = self.unacknowledged.take();
            self.arrive(Arrival::Disconnected);
            match loss {
                Some(error) if is_soft(&error, AMQPSoftError::PRECONDITIONFAILED) => self.time_out(taken_back),
                Some(error) => {
                    self.arrive(Arrival::Notice(format!("a worker lost its connection to the broker: {error}")))
                }
                // A worker that leaves closes the channel itself.
                None if self.draining.get() => {}
                None => tracing::info!("queue `{}` is gone; waiting for it to come back", self.broker.queue),
            }
            _ = self.broker.promptly(subscription.channel.close(REPLY_SUCCESS, "resubscribing".into())).await;
            subscription = self.subscribe().await;
            self.greeting.borrow().iter().for_each(|line| self.send_event(line.clone(), None));
            self.outbox.repeat_beat();
        }
    }

    /// Returns when the subscription has ended, with the error if there was one.
    async fn receive(&self, subscription: &mut Subscription) -> Option<lapin::Error> {
        let mut taking = true;
        loop {
            tokio::select! {
                biased;
                broadcast = subscription.broadcasts.next() => match broadcast? {
                    Ok(delivery) => self.hear(message::decode(&delivery.data)),
                    Err(error) => return Some(error),
                },
                job = subscription.jobs.next(), if taking => match job {
                    Some(Ok(delivery)) => self.take(delivery),
                    Some(Err(error)) => return Some(error),
                    None if self.draining.get() => taking = false,
                    None => return None,
                },
            }
        }
    }

    fn arrive(&self, arrival: Arrival) {
        // The receiver is gone only when the worker is ending.
        _ = self.arrivals.send(arrival);
    }

    fn hear(&self, broadcast: Option<Broadcast>) {
        match broadcast {
            Some(Broadcast::RollCall {}) => self.outbox.repeat_beat(),
            Some(Broadcast::TimedOut { run, replay, job, times }) => {
                let mut timeouts = self.timeouts.borrow_mut();
                let known = timeouts.entry((run, replay, job)).or_default();
                *known = times.max(*known);
            }
            _ => {}
        }
    }

    fn take(&self, delivery: Delivery) {
        let Some(message) = message::decode::<JobMessage>(&delivery.data) else {
            let (queue, properties) = (self.broker.rejects_queue(), Box::new(persistent()));
            self.arrive(Arrival::Notice(format!(
                "a message that is not an epumgmt job was set aside in queue `{queue}`"
            )));
            self.outbox.send(Outgoing::Message { queue, body: delivery.data, properties });
            return self.outbox.send(Outgoing::Ack(delivery.acker));
        };
        self.tickets.update(|issued| issued + 1);
        let ticket = self.tickets.get();
        self.unacknowledged.borrow_mut().insert(ticket, (delivery.acker, message.clone()));
        self.arrive(match self.timeouts.borrow().get(&(message.run.clone(), message.replay, message.job)) {
            Some(times @ MOST_TIMEOUTS..) => {
                let cause = format!("it ran longer than the broker's consumer_timeout, {times} times");
                Arrival::Hopeless { ticket, message, cause }
            }
            _ => Arrival::Job { ticket, message },
        });
    }

    /// The broker closed the channel over its oldest delivery, and took the others back with it.
    fn time_out(&self, mut taken_back: BTreeMap<u64, (Acker, JobMessage)>) {
        if let Some((ticket, (_, JobMessage { run, replay, job, .. }))) = taken_back.pop_first() {
            let mut timeouts = self.timeouts.borrow_mut();
            let times = timeouts.entry((run.clone(), replay, job)).or_default();
            *times += 1;
            self.outbox.send(Outgoing::Broadcast(Broadcast::TimedOut { run, replay, job, times: *times }));
            self.arrive(Arrival::Revoked { ticket, outcome: Outcome::Timeout });
        }
        taken_back.into_keys().for_each(|ticket| self.arrive(Arrival::Revoked { ticket, outcome: Outcome::Killed }));
    }

    fn send_event(&self, body: Vec<u8>, run: Option<&str>) {
        // An AMQP short string holds 255 bytes, and a foreign client may have named its run anything.
        let run = run.map(|run| &run[..run.floor_char_boundary(255)]);
        let properties =
            run.into_iter().fold(persistent(), |properties, run| properties.with_correlation_id(run.into()));
        self.outbox.send(Outgoing::Message {
            queue: self.broker.events_queue(),
            body,
            properties: Box::new(properties),
        });
    }
}

#[async_trait(?Send)]
impl Intake for AmqpIntake {
    async fn next(&self) -> Result<Arrival> {
        self.arrivals.lock().await.recv().await.context("the subscription ended")
    }

    fn report(&self, line: Vec<u8>, run: Option<&str>) {
        let mut greeting = self.shared.greeting.borrow_mut();
        if greeting.len() < GREETING_LINES {
            greeting.push(line.clone());
        }
        self.shared.send_event(line, run);
    }

    async fn finish(&self, ticket: u64) -> Result<()> {
        if let Some((acker, _)) = self.shared.unacknowledged.borrow_mut().remove(&ticket) {
            self.shared.outbox.send(Outgoing::Ack(acker));
        }
        Ok(())
    }

    async fn beat(&self, beat: &Heartbeat, _routine: bool) -> Result<()> {
        self.shared.outbox.beat(beat.clone());
        Ok(())
    }

    async fn stop_taking(&self) -> Result<()> {
        self.shared.draining.set(true);
        if let Some(channel) = self.shared.channel.take() {
            // A channel that is closed delivers nothing anyway.
            _ = self
                .shared
                .broker
                .promptly(channel.basic_cancel(CONSUMER_TAG.into(), BasicCancelOptions::default()))
                .await;
        }
        Ok(())
    }

    async fn leave(&self) -> Result<()> {
        let Shared { broker, outbox, node, link, .. } = &*self.shared;
        outbox.send(Outgoing::Broadcast(Broadcast::Left { node: node.clone() }));
        let left = broker.promptly(async {
            outbox.flush().await;
            // The broker answers a close only after the acks that came before it.
            anyhow::Ok(link.channel().await?.close(REPLY_SUCCESS, "leaving".into()).await?)
        });
        left.await.context("the worker's last events may not have reached the broker")
    }
}

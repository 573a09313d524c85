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
use lapin::{Acker, Channel, Consumer as Deliveries, ErrorKind};
use tokio::sync::{Mutex, mpsc};
use tokio::task::spawn_local;

use super::broadcast::{Audience, Broadcast, listen};
use super::endpoint::{Endpoint, Link, is_soft};
use super::outbox::{Outbox, Outgoing};
use super::reporter::Reporter;
use super::{claim, foreign};
use crate::engine::model::event::Outcome;
use crate::engine::model::{JobId, WorkerId};
use crate::evidence::Heartbeat;
use crate::queue::consumer::{Arrival, Consumer};
use crate::queue::message::{self, JobMessage};
use crate::queue::retry::persist;

/// A job that the broker took back this often for running too long is failed.
const MOST_TIMEOUTS: u32 = 2;
const CONSUMER_TAG: &str = "epumgmt-worker";
const CANCEL_PATIENCE: Duration = Duration::from_secs(2);
const QUEUE_POLL: Duration = Duration::from_millis(500);

struct Subscription {
    channel: Channel,
    jobs: Deliveries,
    broadcasts: Deliveries,
    gate: Deliveries,
}

/// Why a subscription ended.
enum Loss {
    Error(lapin::Error),
    /// The broker cancelled the consumer of jobs.
    Cancelled,
    GateClosed,
    /// Another worker has met a message that it cannot read.
    Halted,
}

impl Loss {
    fn of(last: Option<lapin::Result<Delivery>>, otherwise: Self) -> Self {
        last.and_then(Result::err).map_or(otherwise, Self::Error)
    }
}

struct Shared {
    broker: Endpoint,
    /// The run whose own worker this is. An outside worker takes the jobs of any.
    run: Option<String>,
    worker: WorkerId,
    slots: u16,
    link: Link,
    outbox: Outbox,
    arrivals: mpsc::UnboundedSender<Arrival>,
    strays: mpsc::UnboundedSender<Delivery>,
    reporter: RefCell<Reporter>,
    channel: RefCell<Option<Channel>>,
    /// The present subscription's deliveries, by ticket.
    unacknowledged: RefCell<BTreeMap<u64, (Acker, JobMessage)>>,
    tickets: Cell<u64>,
    timeouts: RefCell<BTreeMap<(String, u32, JobId), u32>>,
    beat: RefCell<Option<Heartbeat>>,
    draining: Cell<bool>,
}

pub struct AmqpConsumer {
    shared: Rc<Shared>,
    arrivals: Mutex<mpsc::UnboundedReceiver<Arrival>>,
}

impl AmqpConsumer {
    /// Fails if the broker cannot be reached now. Once it has been, the worker never gives up on it.
    pub async fn open(broker: Endpoint, run: Option<String>, worker: &WorkerId, slots: u32) -> Result<Self> {
        let ((sender, arrivals), (strays, to_set_aside)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        spawn_local(foreign::set_aside(Link::new(&broker), to_set_aside));
        let shared = Rc::new(Shared {
            worker: worker.clone(),
            slots: slots.try_into()?,
            link: Link::new(&broker),
            // Events and heartbeats go around whatever a proxy does to jobs.
            outbox: Outbox::open(&Endpoint { via: None, ..broker.clone() }).await?,
            arrivals: sender,
            strays,
            reporter: RefCell::new(Reporter::new(broker.events_queue(), run.is_none())),
            run,
            channel: RefCell::default(),
            unacknowledged: RefCell::default(),
            tickets: Cell::new(0),
            timeouts: RefCell::default(),
            beat: RefCell::default(),
            draining: Cell::new(false),
            broker,
        });
        if shared.link.look_up(&shared.broker.gate_queue()).await?.is_none() {
            tracing::info!("waiting for a run to open queue `{}`", shared.broker.queue);
        }
        let subscription = shared.subscribe().await;
        spawn_local(shared.clone().stay_subscribed(subscription));
        Ok(Self { shared, arrivals: Mutex::new(arrivals) })
    }
}

impl Shared {
    async fn try_subscribe(&self) -> Result<Option<Subscription>> {
        if self.draining.get() {
            return Ok(None);
        }
        if self.link.look_up(&self.broker.gate_queue()).await?.is_none() {
            self.withdraw();
            return Ok(None);
        }
        if self.link.look_up(&self.broker.queue).await?.is_none() {
            return Ok(None);
        }
        if self.run.is_none()
            && let Some(heartbeat) = claim::heartbeat(&self.link).await?
        {
            self.link.set_heartbeat(heartbeat).await;
        }
        let channel = self.link.channel().await?;
        channel.basic_qos(self.slots, BasicQosOptions::default()).await?;
        let broadcasts = listen(&channel, &self.broker, Audience::Workers).await?;
        let (queue, options) = (self.broker.queue.as_str().into(), BasicConsumeOptions::default());
        let gate =
            channel.basic_consume(self.broker.gate_queue().into(), "".into(), options, FieldTable::default()).await?;
        let jobs = channel.basic_consume(queue, CONSUMER_TAG.into(), options, FieldTable::default()).await?;
        self.channel.replace(Some(channel.clone()));
        Ok(Some(Subscription { channel, jobs, broadcasts, gate }))
    }

    fn withdraw(&self) {
        self.reporter.borrow_mut().withhold();
        self.outbox.stop_beating();
    }

    async fn subscribe(&self) -> Subscription {
        loop {
            let attempt = || self.broker.promptly(self.try_subscribe());
            if let Some(subscription) = persist(attempt, |error| tracing::warn!("{error:#}; trying again")).await {
                self.reporter.borrow_mut().resume().into_iter().for_each(|event| self.outbox.send(event));
                self.beat.borrow().iter().for_each(|beat| self.outbox.beat(beat.clone()));
                return subscription;
            }
            tokio::time::sleep(QUEUE_POLL).await;
        }
    }

    async fn stay_subscribed(self: Rc<Self>, mut subscription: Subscription) {
        loop {
            let loss = self.receive(&mut subscription).await;
            let (taken_back, mut halts) = (self.unacknowledged.take(), false);
            self.arrive(Arrival::Disconnected);
            match loss {
                Loss::Error(error) if is_soft(&error, AMQPSoftError::PRECONDITIONFAILED) => self.time_out(taken_back),
                Loss::Error(error) if matches!(error.kind(), ErrorKind::ParsingError(_)) => {
                    self.outbox.send(Outgoing::Broadcast(Broadcast::Unreadable {}));
                    let cause = self.broker.blame(error.into());
                    self.arrive(Arrival::Notice(format!("the workers have stopped taking jobs: {cause}")));
                    halts = true;
                }
                Loss::Halted => halts = true,
                Loss::Error(error) => {
                    self.arrive(Arrival::Notice(format!("a worker lost its connection to the broker: {error}")))
                }
                // A worker that leaves closes the channel itself.
                _ if self.draining.get() && !subscription.channel.status().connected() => {}
                Loss::GateClosed => {
                    tracing::info!("the run on queue `{}` is over; waiting for the next", self.broker.queue);
                    self.withdraw();
                }
                // From 4.3 on, RabbitMQ ends a consumer that has timed out just as one whose queue is deleted.
                Loss::Cancelled => match self.link.look_up(&self.broker.queue).await {
                    Ok(Some(_)) => self.time_out(taken_back),
                    _ => tracing::info!("queue `{}` is gone; waiting for it to come back", self.broker.queue),
                },
            }
            _ = self.broker.promptly(subscription.channel.close(REPLY_SUCCESS, "resubscribing".into())).await;
            while halts && !matches!(self.link.look_up(&self.broker.gate_queue()).await, Ok(None)) {
                tokio::time::sleep(QUEUE_POLL).await;
            }
            subscription = self.subscribe().await;
        }
    }

    /// Returns when the subscription has ended.
    async fn receive(&self, subscription: &mut Subscription) -> Loss {
        let mut taking = true;
        loop {
            tokio::select! {
                biased;
                broadcast = subscription.broadcasts.next() => match broadcast {
                    Some(Ok(delivery)) => match message::decode(&delivery.data, "a broadcast").ok().flatten() {
                        Some(Broadcast::Unreadable {}) => return Loss::Halted,
                        other => self.hear(other),
                    },
                    last => return Loss::of(last, Loss::GateClosed),
                },
                last = subscription.gate.next() => if !matches!(last, Some(Ok(_))) {
                    return Loss::of(last, Loss::GateClosed);
                },
                job = subscription.jobs.next(), if taking => match job {
                    Some(Ok(delivery)) => self.take(delivery),
                    None if self.draining.get() => taking = false,
                    last => return Loss::of(last, Loss::Cancelled),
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
        // A job that was sent by the work producer's original route names no run.
        let is_for_us = |job: &JobMessage| job.run.is_empty() || self.run.as_ref().is_none_or(|run| *run == job.run);
        let message = match JobMessage::read(&delivery.data).map(|job| job.filter(is_for_us)) {
            Ok(Some(message)) => message,
            unusable => {
                let queue = self.broker.rejects_queue();
                self.arrive(Arrival::Notice(match unusable {
                    Err(later) => format!("{later} on the workers. The job was set aside in queue `{queue}`"),
                    Ok(_) => format!("a message that is not a job of the run was set aside in queue `{queue}`"),
                }));
                // The receiver lives as long as the sender.
                _ = self.strays.send(delivery);
                return;
            }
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

    /// The broker ended the subscription over its oldest delivery, and the others go back with it.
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
}

#[async_trait(?Send)]
impl Consumer for AmqpConsumer {
    async fn next(&self) -> Result<Arrival> {
        self.arrivals.lock().await.recv().await.context("the subscription ended")
    }

    fn report(&self, line: Vec<u8>, run: Option<&str>) {
        if let Some(event) = self.shared.reporter.borrow_mut().report(line, run) {
            self.shared.outbox.send(event);
        }
    }

    async fn finish(&self, ticket: u64) -> Result<()> {
        if let Some((acker, _)) = self.shared.unacknowledged.borrow_mut().remove(&ticket) {
            self.shared.outbox.send(Outgoing::Ack(acker));
        }
        Ok(())
    }

    async fn beat(&self, beat: &Heartbeat, _routine: bool) -> Result<()> {
        self.shared.beat.replace(Some(beat.clone()));
        if !self.shared.reporter.borrow().is_between_runs() {
            self.shared.outbox.beat(beat.clone());
        }
        Ok(())
    }

    async fn stop_taking(&self) -> Result<()> {
        self.shared.draining.set(true);
        if let Some(channel) = self.shared.channel.take() {
            // A channel that is closed delivers nothing anyway, and one that is cut off must not hold the worker up.
            let cancel = channel.basic_cancel(CONSUMER_TAG.into(), BasicCancelOptions::default());
            _ = tokio::time::timeout(CANCEL_PATIENCE, cancel).await;
        }
        Ok(())
    }

    async fn leave(&self) -> Result<()> {
        let Shared { broker, outbox, worker, link, reporter, .. } = &*self.shared;
        if reporter.borrow().is_between_runs() {
            return Ok(());
        }
        outbox.send(Outgoing::Broadcast(Broadcast::Left { worker: worker.clone() }));
        let left = broker.promptly(async {
            outbox.flush().await;
            // The broker answers a close only after the acks that came before it.
            anyhow::Ok(link.channel().await?.close(REPLY_SUCCESS, "leaving".into()).await?)
        });
        left.await.context("the worker's last events may not have reached the broker")
    }
}

//! Takes what is a run's off the broker. No one else's message is deleted unsaved, and no queue from under a consumer.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::{FutureExt, StreamExt};
use lapin::message::Delivery;
use lapin::options::{
    BasicAckOptions, BasicCancelOptions, BasicConsumeOptions, BasicGetOptions, BasicNackOptions, BasicQosOptions,
    QueueDeleteOptions,
};
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::types::FieldTable;
use lapin::{Acker, Channel, Consumer as Deliveries};

use super::endpoint::{Endpoint, Link};
use super::foreign::{self, Saved};
use super::tenant::Tenant;
use super::topology::{Stage, Tenancy};
use crate::engine::model::format::TooNew;
use crate::engine::model::wording::counted;
use crate::evidence::read_event;
use crate::plan::queue::{BROKER_SETTLING, BrokerQueueKind};
use crate::queue::message::JobMessage;
use crate::sys::clock;

const PREFETCH: u16 = 2000;
const IN_ORDER: u64 = 16;
const POLL: Duration = Duration::from_millis(25);
/// So many more messages than a queue held at first mean that it will never be found empty.
const FLOOD: u64 = 10_000;

/// Returns what remains of the run's.
pub async fn clear(run: &Tenant, link: &Link) -> Result<Vec<String>> {
    let (broker, mut tenancy) = (&link.broker, Tenancy::read(run)?);
    let cleared = vacate(run, link, &mut tenancy).await;
    cleared.with_context(|| {
        let made = tenancy.queues.iter().cloned().chain([broker.gate_queue(), broker.claim_queue()]);
        let made: Vec<String> = made.map(|name| format!("`{name}`")).collect();
        let jobs = match tenancy.stage == Stage::Admitted && !tenancy.queues.contains(&broker.queue) {
            true => format!(", and the run's jobs in queue `{}`", broker.queue),
            false => String::new(),
        };
        format!("the broker at {} may still have the queues {}{jobs}", broker.url, made.join(", "))
    })
}

async fn vacate(run: &Tenant, link: &Link, tenancy: &mut Tenancy) -> Result<Vec<String>> {
    let (broker, mut remains) = (&link.broker, Vec::new());
    if tenancy.stage == Stage::Outside {
        return Ok(remains);
    }
    let is_claimed = tenancy.holds_claim(run, link).await?;
    if !is_claimed {
        // The other run was admitted to empty queues, so none of this run's jobs is there.
        let in_use = |name| format!("queue `{name}` on {}, which another run now uses", broker.url);
        remains.extend(tenancy.queues.iter().map(in_use));
    } else if tenancy.stage == Stage::Admitted {
        let strangers = send_workers_away(link).await?;
        // Jobs first, as a worker may still be moving a message from there to the rejects.
        for name in broker.message_queues().into_iter().rev() {
            let consumers = link.look_up(&name).await?.map(|queue| queue.consumer_count());
            let is_made = tenancy.queues.contains(&name);
            // The run's own processes are all that read its events.
            let consumers = consumers.map(|count| if name == broker.events_queue() { 0 } else { count });
            if let Some(consumers) = consumers {
                let is_deleted = is_made && consumers == 0;
                Sweep::open(run, link, &name, is_deleted).await?.finish(tenancy.kind).await?;
                if !is_deleted && (is_made || (name == broker.queue && consumers > strangers)) {
                    let what = if is_made { "queue" } else { "any jobs that workers still hold from queue" };
                    let who = counted(consumers.into(), "consumer");
                    remains.push(format!("{what} `{name}` on {}, which still has {who}", broker.url));
                    continue;
                }
            }
            // Forgotten at once: a later run may make a queue of the same name.
            tenancy.queues.remove(&name);
            tenancy.store(run)?;
        }
    }
    if remains.is_empty() {
        if is_claimed {
            link.delete(&broker.claim_queue()).await?;
        }
        tenancy.enter(run, Stage::Outside)?;
    }
    Ok(remains)
}

/// Closes the gate, upon which workers give back what they hold. Returns how many consumers were not workers.
async fn send_workers_away(link: &Link) -> Result<u32> {
    let broker = &link.broker;
    let consumers = async |name: &str| anyhow::Ok(link.look_up(name).await?.map_or(0, |queue| queue.consumer_count()));
    let (workers, all) = (consumers(&broker.gate_queue()).await?, consumers(&broker.queue).await?);
    link.delete(&broker.gate_queue()).await?;
    let (strangers, closed, mut has_told) = (all.saturating_sub(workers), clock::now(), false);
    if workers > all {
        // One that drains holds jobs without being a consumer.
        tokio::time::sleep(BROKER_SETTLING.duration()).await;
    }
    loop {
        let (left, waited) = (consumers(&broker.queue).await?, clock::now() - closed);
        // A machine that vanished holds its jobs until the broker misses its heartbeats.
        if left == 0 || waited > if left > strangers { broker.heartbeat.times(3.0) } else { BROKER_SETTLING } {
            return Ok(strangers);
        }
        if waited > BROKER_SETTLING && !std::mem::replace(&mut has_told, true) {
            tracing::info!("waiting for the broker to notice that workers are gone from queue `{}`", broker.queue);
        }
        tokio::time::sleep(POLL).await;
    }
}

/// One pass through a queue. What stays there is held until the end, and then given back.
struct Sweep<'a> {
    run: &'a Tenant,
    link: &'a Link,
    name: &'a str,
    /// Whether the queue is deleted afterwards.
    deletes: bool,
    channel: Channel,
    consumer: Deliveries,
    /// How many more messages the queue said that it holds.
    expected: u32,
    /// How many more messages it will look at.
    patience: u64,
    taken: Saved,
    /// Of those that stay. A quorum queue counts this pass as a delivery, and may drop one for it.
    copies: Saved,
    staying: Vec<Acker>,
    /// Why some message could not be told to be the run's.
    later: Option<TooNew>,
    /// The latest of the deliveries that are dealt with and not yet acknowledged.
    done: Option<Acker>,
}

impl<'a> Sweep<'a> {
    async fn open(run: &'a Tenant, link: &'a Link, name: &'a str, deletes: bool) -> Result<Self> {
        let waiting = link.look_up(name).await?.map_or(0, |queue| queue.message_count());
        let channel = link.side_channel().await?;
        let subscribe = async {
            channel.basic_qos(PREFETCH, BasicQosOptions::default()).await?;
            channel.basic_consume(name.into(), "".into(), BasicConsumeOptions::default(), FieldTable::default()).await
        };
        let (consumer, patience) = (link.broker.promptly(subscribe).await?, u64::from(waiting) + FLOOD);
        Ok(Self {
            run,
            link,
            name,
            deletes,
            channel,
            consumer,
            expected: waiting,
            patience,
            taken: Saved::new(run),
            copies: Saved::new(run),
            staying: Vec::new(),
            later: None,
            done: None,
        })
    }

    async fn finish(mut self, kind: Option<BrokerQueueKind>) -> Result<()> {
        let swept = async {
            self.exhaust().await?;
            while self.deletes && !self.delete(kind).await? {
                self.exhaust().await?;
            }
            self.give_back().await
        };
        let swept = swept.await.map_err(|error| self.broker().blame(error));
        // The broker answers a close only after the acks that came before it.
        let closed = self.broker().promptly(self.channel.close(REPLY_SUCCESS, "swept".into())).await;
        let (run, name) = (self.run, self.name);
        let (whose, cause) = match &self.later {
            Some(later) => ("", format!("; {later}")),
            None => (", not the run's,", String::new()),
        };
        let tell = |saved: &Saved, what: &str| match saved.count {
            0 => Ok(()),
            count => run.recorder.notice(&format!(
                "{} from queue `{name}`{whose} {what} in {}{cause}",
                counted(count, "message"),
                saved.folder.display()
            )),
        };
        tell(&self.taken, "saved with headers and properties")?;
        let swept = swept.and(closed);
        if self.copies.count == 0 || (swept.is_ok() && self.comes_to_hold(|count| count == self.copies.count).await) {
            self.copies.discard()?;
        } else {
            tell(&self.copies, "given back to it, and to be safe also saved")?;
        }
        swept
    }

    fn broker(&self) -> &'a Endpoint {
        &self.link.broker
    }

    /// Returns once the queue itself has said twice that it is empty, with no delivery in between.
    async fn exhaust(&mut self) -> Result<()> {
        let mut empty_answers = 0;
        while empty_answers < 2 {
            while let Some(Some(delivery)) = self.next_delivery().await {
                self.handle(delivery?).await?;
                empty_answers = 0;
            }
            self.acknowledge().await?;
            // It also gets past the messages that stay, once they fill the consumer's prefetch.
            match self.broker().promptly(self.channel.basic_get(self.name.into(), BasicGetOptions::default())).await? {
                Some(message) => self.handle(message.delivery).await.map(|()| empty_answers = 0)?,
                None => empty_answers += 1,
            }
        }
        Ok(())
    }

    /// Waits for those that are on their way, which a `get` would overtake.
    async fn next_delivery(&mut self) -> Option<Option<lapin::Result<Delivery>>> {
        if self.expected == 0 || self.staying.len() >= PREFETCH.into() {
            return self.consumer.next().now_or_never();
        }
        let next = tokio::time::timeout(BROKER_SETTLING.duration(), self.consumer.next()).await.ok();
        // Another consumer may have taken the rest.
        self.expected = if next.is_some() { self.expected - 1 } else { 0 };
        next
    }

    /// A quorum queue takes messages back in the order in which they reach it, which a channel keeps only for a few.
    async fn give_back(&mut self) -> Result<()> {
        let (broker, mut is_paced) = (self.broker(), true);
        if !self.staying.is_empty() {
            broker.promptly(self.channel.basic_cancel(self.consumer.tag(), BasicCancelOptions::default())).await?;
        }
        for (given, acker) in (1..).zip(&self.staying) {
            broker.promptly(acker.nack(BasicNackOptions { requeue: true, multiple: false })).await?;
            if is_paced && given % IN_ORDER == 0 {
                // Someone who consumes them keeps the count from rising.
                is_paced = self.comes_to_hold(|count| count >= given).await;
            }
        }
        Ok(())
    }

    async fn handle(&mut self, delivery: Delivery) -> Result<()> {
        let (run, broker, name) = (self.run, self.broker(), self.name);
        self.patience =
            self.patience.checked_sub(1).with_context(|| format!("someone keeps filling queue `{name}`"))?;
        let is_ours = match name == broker.queue {
            true => JobMessage::read(&delivery.data).map(|job| job.is_some_and(|job| job.run == run.id())),
            false if name == broker.events_queue() => read_event(&delivery.data).map(|event| event.is_some()),
            false => JobMessage::read(&delivery.data).map(|_| false),
        };
        if !is_ours.map_err(|later| self.later = Some(later)).unwrap_or(false) {
            let is_taken = self.deletes || (name == broker.rejects_queue() && foreign::was_set_aside(&delivery));
            if !is_taken {
                self.acknowledge().await?;
                self.staying.push(delivery.acker.clone());
                return self.copies.add(run, &delivery);
            }
            self.taken.add(run, &delivery)?;
        }
        self.done = Some(delivery.acker);
        let is_due = !self.staying.is_empty() || self.patience.is_multiple_of(u64::from(PREFETCH / 4));
        if is_due { self.acknowledge().await } else { Ok(()) }
    }

    async fn acknowledge(&mut self) -> Result<()> {
        let Some(latest) = self.done.take() else { return Ok(()) };
        // Many at once only while that covers none that stays.
        self.broker().promptly(latest.ack(BasicAckOptions { multiple: self.staying.is_empty() })).await.map(drop)
    }

    /// Returns whether the queue is gone. The consumer stays to the last, for what arrives meanwhile.
    async fn delete(&mut self, kind: Option<BrokerQueueKind>) -> Result<bool> {
        let name = self.name;
        // A quorum queue does not know the condition.
        let options = QueueDeleteOptions { if_empty: kind == Some(BrokerQueueKind::Classic), ..Default::default() };
        let channel = self.link.channel().await?;
        let request = channel.queue_delete(name.into(), options);
        let Some(dropped) = self.link.unless_refused(request).await? else { return Ok(false) };
        while let Ok(Some(Ok(delivery))) = tokio::time::timeout(BROKER_SETTLING.duration(), self.consumer.next()).await
        {
            self.handle(delivery).await?;
        }
        ensure!(dropped == 0, "{} reached queue `{name}` as it was deleted", counted(dropped.into(), "message"));
        Ok(true)
    }

    async fn comes_to_hold(&self, is_enough: impl Fn(u64) -> bool) -> bool {
        let limit = clock::now() + BROKER_SETTLING;
        loop {
            match self.link.look_up(self.name).await {
                Ok(Some(queue)) if is_enough(queue.message_count().into()) => return true,
                Ok(Some(_)) if clock::now() < limit => tokio::time::sleep(Duration::from_millis(2)).await,
                _ => return false,
            }
        }
    }
}

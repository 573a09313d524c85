//! Makes a run's queues on the broker, and later removes those that it made.

use std::collections::BTreeSet;

use anyhow::Result;
use lapin::options::{BasicAckOptions, BasicGetOptions, QueueDeclareOptions, QueueDeleteOptions};
use lapin::types::{AMQPValue, FieldTable};
use serde::{Deserialize, Serialize};

use super::broker::{Broker, Link};
use crate::live_run::{LiveRun, unique};
use crate::plan::queue::BrokerQueueKind;
use crate::store::document;

const MADE_FILE: &str = "broker.json";

#[derive(Default, Serialize, Deserialize)]
struct Made {
    queues: BTreeSet<String>,
}

/// A queue that exists already is used as it is, and stays its owner's.
pub async fn make_missing(run: &LiveRun, link: &Link, broker: &Broker, kind: BrokerQueueKind) -> Result<()> {
    let path = run.folder.file(MADE_FILE);
    let mut arguments = FieldTable::default();
    if kind == BrokerQueueKind::Quorum {
        arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
    }
    // The jobs' queue comes last, as waiting workers start once they see it.
    for name in [broker.events_queue(), broker.rejects_queue(), broker.queue.clone()] {
        if link.look_up(&name).await?.is_none() && !run.has_ended() {
            let mut made: Made = document::read(&path)?.unwrap_or_default();
            made.queues.insert(name.clone());
            document::write(&path, &made)?;
            let (channel, options, mut arguments) =
                (link.channel().await?, QueueDeclareOptions::durable(), arguments.clone());
            if let Some(limit) = run.plan.queue.delivery_limit().filter(|_| name == broker.queue) {
                arguments.insert("x-delivery-limit".into(), AMQPValue::LongLongInt(limit.into()));
            }
            broker.promptly(channel.queue_declare(name.into(), options, arguments)).await?;
        }
    }
    Ok(())
}

pub async fn remove_made(run: &LiveRun, link: &Link, broker: &Broker) -> Result<()> {
    let path = run.folder.file(MADE_FILE);
    let mut made: Made = document::read(&path)?.unwrap_or_default();
    while let Some(name) = made.queues.pop_first() {
        // One that the user was not permitted to make cannot be deleted either.
        if link.look_up(&name).await?.is_some() {
            if name == broker.rejects_queue() {
                save_rejects(run, link, broker).await?;
            }
            broker.promptly(link.channel().await?.queue_delete(name.into(), QueueDeleteOptions::default())).await?;
        }
        // Forgotten at once: a later run may make a queue of the same name.
        document::write(&path, &made)?;
    }
    Ok(())
}

/// They may be someone else's messages, so they outlive the queue as files.
async fn save_rejects(run: &LiveRun, link: &Link, broker: &Broker) -> Result<()> {
    let (channel, queue) = (link.channel().await?, broker.rejects_queue());
    while let Some(message) =
        broker.promptly(channel.basic_get(queue.as_str().into(), BasicGetOptions::default())).await?
    {
        document::write_bytes(&run.folder.dir("rejected")?.join(unique("message")), &message.data)?;
        message.ack(BasicAckOptions::default()).await?;
    }
    Ok(())
}

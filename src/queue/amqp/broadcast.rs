//! What workers and their watchers tell each other. Each listener has a temporary queue of its own.

use anyhow::Result;
use lapin::options::{BasicConsumeOptions, BasicPublishOptions, QueueBindOptions, QueueDeclareOptions};
use lapin::types::FieldTable;
use lapin::{BasicProperties, Channel, Consumer as Deliveries};
use serde::{Deserialize, Serialize};

use super::endpoint::{BROADCAST_EXCHANGE, Endpoint, of_type};
use crate::engine::model::{JobId, WorkerId};
use crate::evidence::Heartbeat;
use crate::queue::message;

#[derive(Clone, Copy)]
pub enum Audience {
    Watchers,
    Workers,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Broadcast {
    Beat(Heartbeat),
    Left {
        #[serde(rename = "node")]
        worker: WorkerId,
    },
    /// A new watcher asks every worker for a heartbeat.
    RollCall {},
    /// The queue holds a message that no worker can read. Each try counts towards its delivery limit, so all stop.
    Unreadable {},
    /// The broker has taken this job back this many times for running too long.
    TimedOut {
        run: String,
        replay: u32,
        job: JobId,
        times: u32,
    },
}

fn routing_key(broker: &Endpoint, audience: Audience) -> String {
    match audience {
        Audience::Watchers => format!("{}.watchers", broker.queue),
        Audience::Workers => format!("{}.workers", broker.queue),
    }
}

impl Broadcast {
    pub async fn send(&self, channel: &Channel, broker: &Endpoint) -> Result<()> {
        let audience = match self {
            Self::Beat(_) | Self::Left { .. } => Audience::Watchers,
            Self::RollCall {} | Self::Unreadable {} | Self::TimedOut { .. } => Audience::Workers,
        };
        let (key, body, options) =
            (routing_key(broker, audience), message::encode(self)?, BasicPublishOptions::default());
        channel
            .basic_publish(BROADCAST_EXCHANGE.into(), key.into(), options, &body, BasicProperties::default())
            .await?
            .await?;
        Ok(())
    }
}

pub async fn listen(channel: &Channel, broker: &Endpoint, audience: Audience) -> Result<Deliveries> {
    let queue =
        channel.queue_declare("".into(), QueueDeclareOptions::exclusive().auto_delete(), of_type("classic")).await?;
    let (name, key) = (queue.name().clone(), routing_key(broker, audience));
    channel
        .queue_bind(
            name.clone(),
            BROADCAST_EXCHANGE.into(),
            key.into(),
            QueueBindOptions::default(),
            FieldTable::default(),
        )
        .await?;
    let options = BasicConsumeOptions { no_ack: true, ..BasicConsumeOptions::default() };
    Ok(channel.basic_consume(name, "".into(), options, FieldTable::default()).await?)
}

//! Celery's events and remote control on an AMQP broker.

use anyhow::Result;
use async_trait::async_trait;
use futures_util::stream::LocalBoxStream;
use futures_util::{StreamExt, stream};
use lapin::options::{BasicConsumeOptions, ExchangeDeclareOptions, QueueBindOptions, QueueDeclareOptions};
use lapin::protocol::AMQPSoftError;
use lapin::types::FieldTable;
use lapin::{BasicProperties, ExchangeKind};

use super::endpoint::{Endpoint, Link, is_soft, of_type};
use crate::evidence::celery::Wire;
use crate::queue::celery::{CONTENT_TYPE, ENCODING};

const EVENTS: &str = "celeryev";
const COMMANDS: &str = "celery.pidbox";

pub struct AmqpWire(Link);

impl AmqpWire {
    pub fn new(broker: &Endpoint) -> Self {
        Self(Link::new(broker))
    }

    async fn has_exchange(&self, name: &str) -> Result<bool> {
        let (channel, options) =
            (self.0.channel().await?, ExchangeDeclareOptions { passive: true, ..Default::default() });
        let look = async {
            match channel.exchange_declare(name.into(), ExchangeKind::Topic, options, FieldTable::default()).await {
                Err(error) if is_soft(&error, AMQPSoftError::NOTFOUND) => Ok(false),
                other => other.map(|()| true),
            }
        };
        self.0.broker.promptly(look).await
    }
}

#[async_trait(?Send)]
impl Wire for AmqpWire {
    async fn subscribe(&self, tasks: bool) -> Result<LocalBoxStream<'static, Vec<u8>>> {
        let (has_exchange, link) = (self.has_exchange(EVENTS).await?, Link::new(&self.0.broker));
        let channel = link.channel().await?;
        let subscribe = async {
            if !has_exchange {
                // Just as the first worker will.
                let options = ExchangeDeclareOptions { durable: true, ..Default::default() };
                channel.exchange_declare(EVENTS.into(), ExchangeKind::Topic, options, FieldTable::default()).await?;
            }
            let options = QueueDeclareOptions::exclusive().auto_delete();
            let name = channel.queue_declare("".into(), options, of_type("classic")).await?.name().clone();
            let key = if tasks { "#" } else { "worker.#" };
            channel
                .queue_bind(name.clone(), EVENTS.into(), key.into(), QueueBindOptions::default(), FieldTable::default())
                .await?;
            let options = BasicConsumeOptions { no_ack: true, ..BasicConsumeOptions::default() };
            channel.basic_consume(name, "".into(), options, FieldTable::default()).await
        };
        let deliveries = self.0.broker.promptly(subscribe).await?;
        let next = async |(mut deliveries, link): (lapin::Consumer, Link)| {
            Some((deliveries.next().await?.ok()?.data, (deliveries, link)))
        };
        Ok(stream::unfold((deliveries, link), next).boxed_local())
    }

    async fn command(&self, body: Vec<u8>) -> Result<()> {
        // Without it, no worker listens for commands.
        if !self.has_exchange(COMMANDS).await? {
            return Ok(());
        }
        let properties =
            BasicProperties::default().with_content_type(CONTENT_TYPE.into()).with_content_encoding(ENCODING.into());
        self.0.publish_unless_blocked(COMMANDS, "", &body, properties.with_headers(FieldTable::default())).await
    }
}

//! Messages that are not the run's. They are kept whole: set aside on the broker, and in the end saved as files.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lapin::BasicProperties;
use lapin::message::Delivery;
use lapin::options::BasicAckOptions;
use lapin::protocol::basic::{gen_properties, parse_properties};
use lapin::types::{AMQPValue, FieldTable};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::endpoint::Link;
use super::publisher::{persistent, put};
use super::tenant::Tenant;
use crate::queue::retry::persist;
use crate::store::document;
use crate::sys::identity::unique;

/// The header of a message that was set aside, with how it first arrived.
const ORIGINAL: &str = "x-epumgmt-original";
const FOLDER: &str = "rejected";

/// All of a message but its body.
struct Envelope {
    exchange: String,
    routing_key: String,
    properties: BasicProperties,
}

fn to_wire(properties: &BasicProperties) -> Result<Vec<u8>> {
    let written = gen_properties(properties)(Vec::new().into());
    Ok(written.map_err(|error| anyhow!("cannot encode a message's properties: {error:?}"))?.write)
}

impl Envelope {
    fn of(delivery: &Delivery) -> Self {
        Self::unwrapped(delivery).unwrap_or_else(|| Self {
            exchange: delivery.exchange.to_string(),
            routing_key: delivery.routing_key.to_string(),
            properties: delivery.properties.clone(),
        })
    }

    fn unwrapped(delivery: &Delivery) -> Option<Self> {
        let original = delivery.properties.headers().as_ref()?.inner().get(ORIGINAL)?.as_field_table()?.inner();
        let text = |key: &str| Some(original.get(key)?.as_long_string()?.to_string());
        let (_, properties) = parse_properties(original.get("properties")?.as_byte_array()?.as_slice()).ok()?;
        Some(Self { exchange: text("exchange")?, routing_key: text("routing_key")?, properties })
    }

    /// The properties to publish it with. Those on which a broker would act are only in the `ORIGINAL` header:
    /// `expiration` would drop the message, `user_id` refuse it, and a `CC` header copy it to other queues.
    fn wrapped(&self) -> Result<BasicProperties> {
        let mut original = FieldTable::default();
        original.insert("exchange".into(), AMQPValue::LongString(self.exchange.as_str().into()));
        original.insert("routing_key".into(), AMQPValue::LongString(self.routing_key.as_str().into()));
        original.insert("properties".into(), AMQPValue::ByteArray(to_wire(&self.properties)?.into()));
        let mut headers = self.properties.headers().clone().unwrap_or_default().inner().clone();
        headers.retain(|name, _| !["CC", "BCC"].contains(&name.as_str()));
        headers.insert(ORIGINAL.into(), AMQPValue::FieldTable(original));
        let (from, mut to) = (&self.properties, persistent().with_headers(headers.into()));
        macro_rules! copy {
            ($($get:ident $set:ident),*) => {$(
                if let Some(value) = from.$get().to_owned() {
                    to = to.$set(value);
                }
            )*};
        }
        copy!(content_type with_content_type, content_encoding with_content_encoding, priority with_priority,
              correlation_id with_correlation_id, reply_to with_reply_to, message_id with_message_id,
              timestamp with_timestamp, kind with_type, app_id with_app_id, cluster_id with_cluster_id);
        Ok(to)
    }
}

pub fn was_set_aside(delivery: &Delivery) -> bool {
    Envelope::unwrapped(delivery).is_some()
}

/// Moves each message to the queue of rejects. One leaves its own queue only once the broker has its copy.
pub async fn set_aside(link: Link, mut messages: mpsc::UnboundedReceiver<Delivery>) {
    while let Some(message) = messages.recv().await {
        // Once its channel has closed, the message is back in its queue.
        let attempt = async || match message.acker.usable() {
            true => move_to_rejects(&link, &message).await.map_err(|error| link.broker.blame(error)),
            false => Ok(()),
        };
        persist(attempt, |error| tracing::warn!("a message cannot be set aside, and is held: {error:#}")).await;
    }
}

async fn move_to_rejects(link: &Link, message: &Delivery) -> Result<()> {
    let properties = Envelope::of(message).wrapped()?;
    put(&link.channel().await?, &link.broker.rejects_queue(), &message.data, properties).await?;
    _ = message.ack(BasicAckOptions::default()).await;
    Ok(())
}

#[derive(Serialize)]
struct Description<'a> {
    exchange: &'a str,
    routing_key: &'a str,
    properties: Value,
    /// As in an AMQP content header, from the property flags on. Unlike JSON, that keeps each header's type.
    properties_base64: String,
}

/// Files of foreign messages in the run's folder, whose names sort in the order of saving.
pub struct Saved {
    pub folder: PathBuf,
    prefix: String,
    pub count: u64,
}

impl Saved {
    pub fn new(run: &Tenant) -> Self {
        Self { folder: run.recorder.folder.file(FOLDER), prefix: unique("message"), count: 0 }
    }

    /// Returns once the message is on the disk.
    pub fn add(&mut self, run: &Tenant, message: &Delivery) -> Result<()> {
        let (folder, envelope) = (run.recorder.folder.dir(FOLDER)?, Envelope::of(message));
        let mut properties = serde_json::to_value(&envelope.properties)?;
        properties["headers"] = envelope.properties.headers().as_ref().map_or(Value::Null, table_to_json);
        if let Some(fields) = properties.as_object_mut() {
            let kind = fields.remove("kind");
            fields.extend(kind.map(|kind| ("type".to_owned(), kind)));
            fields.retain(|_, value| !value.is_null());
        }
        let description = Description {
            exchange: &envelope.exchange,
            routing_key: &envelope.routing_key,
            properties,
            properties_base64: BASE64_STANDARD.encode(to_wire(&envelope.properties)?),
        };
        let body = self.body_file(self.count + 1);
        document::write_bytes(&body, &message.data)?;
        document::write(&body.with_extension("json"), &description)?;
        std::fs::File::open(folder)?.sync_all()?;
        self.count += 1;
        Ok(())
    }

    /// For copies of messages that turned out to be safe on the broker.
    pub fn discard(self) -> Result<()> {
        for body in (1..=self.count).map(|number| self.body_file(number)) {
            std::fs::remove_file(body.with_extension("json"))?;
            std::fs::remove_file(body)?;
        }
        // It stays if it holds others.
        _ = std::fs::remove_dir(&self.folder);
        Ok(())
    }

    fn body_file(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{}-{number:08}", self.prefix))
    }
}

fn table_to_json(table: &FieldTable) -> Value {
    table.inner().iter().map(|(name, value)| (name.to_string(), value_to_json(value))).collect()
}

fn value_to_json(value: &AMQPValue) -> Value {
    let bytes = |bytes: &[u8]| json!({"base64": BASE64_STANDARD.encode(bytes)});
    match value {
        AMQPValue::LongString(text) => {
            str::from_utf8(text.as_bytes()).map_or_else(|_| bytes(text.as_bytes()), Value::from)
        }
        AMQPValue::ByteArray(array) => bytes(array.as_slice()),
        AMQPValue::FieldArray(array) => array.as_slice().iter().map(value_to_json).collect(),
        AMQPValue::FieldTable(table) => table_to_json(table),
        // The others serialize as {"Type": value}.
        other => json!(other).as_object().and_then(|typed| typed.values().next().cloned()).unwrap_or_default(),
    }
}

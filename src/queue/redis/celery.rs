//! Where Celery keeps things on Redis: lists by priority, unacknowledged messages, and channels for events.

use anyhow::Result;
use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;
use redis::{RedisError, cmd};

use super::link::{CONNECT_TIMEOUT, Link};
use crate::evidence::celery::Wire;
use crate::queue::celery;
use crate::sys::secret::SecretUrl;

/// All queues of a database share these two.
const UNACKNOWLEDGED: [&str; 2] = ["unacked", "unacked_index"];
const COUNT: &str = "
    local count = 0
    for _, message in ipairs(redis.call('HVALS', KEYS[1])) do
        if string.find(message, ARGV[1], 1, true) then count = count + 1 end
    end
    return count";
const FORGET: &str = "
    local all = redis.call('HGETALL', KEYS[1])
    for place = 1, #all, 2 do
        if string.find(all[place + 1], ARGV[1], 1, true) then
            redis.call('HDEL', KEYS[1], all[place])
            redis.call('ZREM', KEYS[2], all[place])
        end
    end";

pub(super) fn lists(queue: &str) -> Vec<String> {
    [queue.to_owned()].into_iter().chain([3, 6, 9].map(|priority| format!("{queue}\x06\x16{priority}"))).collect()
}

/// How an unacknowledged message of this queue ends.
pub(super) fn routed_to(queue: &str) -> String {
    format!(", {}]", serde_json::Value::from(queue))
}

/// Those that contain `text`.
pub(super) async fn count_unacknowledged(link: &Link, text: &str) -> Result<u64> {
    link.ask(cmd("EVAL").arg(COUNT).arg(1).arg(UNACKNOWLEDGED[0]).arg(text)).await
}

pub(super) async fn forget_unacknowledged(link: &Link, text: &str) -> Result<()> {
    link.ask(cmd("EVAL").arg(FORGET).arg(2).arg(&UNACKNOWLEDGED).arg(text)).await
}

pub struct RedisWire(Link);

impl RedisWire {
    pub fn new(url: &SecretUrl) -> Self {
        Self(Link::new(url))
    }

    /// Channels are common to a server's databases, so each name has the database's number in it.
    fn channel(&self, name: &str) -> Result<String> {
        Ok(format!("/{}.{name}", self.0.client()?.get_connection_info().redis_settings().db()))
    }
}

#[async_trait(?Send)]
impl Wire for RedisWire {
    async fn subscribe(&self, tasks: bool) -> Result<LocalBoxStream<'static, Vec<u8>>> {
        let (client, pattern) =
            (self.0.client()?, self.channel(if tasks { "celeryev/*" } else { "celeryev/worker.*" })?);
        let subscribe = async {
            let mut channels = client.get_async_pubsub().await?;
            channels.psubscribe(pattern).await.map(|()| channels)
        };
        let subscribed = tokio::time::timeout(CONNECT_TIMEOUT, subscribe).await;
        let channels = subscribed.unwrap_or_else(|late| Err(RedisError::from(std::io::Error::from(late))));
        let messages = channels.map_err(|error| self.0.blame(error))?.into_on_message();
        Ok(messages.filter_map(|message| std::future::ready(celery::unwrap(message.get_payload_bytes()))).boxed_local())
    }

    async fn command(&self, body: Vec<u8>) -> Result<()> {
        let envelope = celery::wrap_command(&body, "celery.pidbox")?;
        self.0.ask(cmd("PUBLISH").arg(self.channel("celery.pidbox")?).arg(envelope)).await
    }
}

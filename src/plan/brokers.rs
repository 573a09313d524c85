//! The keys of the queues that are on a broker: `amqp`, `http`, `redis`, `sqs` and `command`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Flaw, first_flaw};
use crate::engine::model::Span;
use crate::engine::model::delivery::Delivery;
use crate::sys::secret::SecretUrl;

/// AMQP allows 255 bytes, and the run's other queues add a suffix.
const MAX_QUEUE_NAME: usize = 200;
/// What RabbitMQ 4 gives a quorum queue that states no limit.
const DEFAULT_DELIVERY_LIMIT: u32 = 20;
/// The most that SQS takes.
const LONGEST_SQS_VISIBILITY: Span = Span::secs(12 * 3600);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BrokerPlan {
    /// The broker's for `amqp`, and the work producer's for `http`.
    pub url: Option<SecretUrl>,
    pub broker_url: Option<SecretUrl>,
    pub name: Option<String>,
    pub kind: BrokerQueueKind,
    /// A PEM file of certificate authorities to trust for `amqps`.
    pub ca_file: Option<PathBuf>,
    /// Of AMQP connections, in real time.
    #[serde(rename = "heartbeat")]
    pub(super) stated_heartbeat: Option<Span>,
    /// The broker's setting of that name, which a client cannot ask it for.
    pub consumer_timeout: Span,
    /// How often a quorum queue delivers a job again. A queue that the run makes is given it.
    pub delivery_limit: Option<u32>,
    /// Whether others' messages may be in it.
    pub shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum BrokerQueueKind {
    Classic,
    Quorum,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RedisPlan {
    pub url: Option<SecretUrl>,
    pub name: Option<String>,
    pub kind: RedisKind,
    /// The consumer group that the workers read a stream as.
    pub group: Option<String>,
    /// The field of a stream's entry that holds the message.
    pub field: Option<String>,
    pub visibility_timeout: Option<Span>,
    /// Whether others' messages may be in it.
    pub shared: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RedisKind {
    #[default]
    List,
    Stream,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SqsPlan {
    /// Of another endpoint than AWS's, or of the queue itself.
    pub url: Option<SecretUrl>,
    pub name: Option<String>,
    pub region: Option<String>,
    pub profile: Option<String>,
    pub visibility_timeout: Option<Span>,
    /// How often a job comes back before the queue's redrive policy moves it away.
    pub delivery_limit: Option<u32>,
    pub shared: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CommandPlan {
    /// Reads a line of JSON for each job, and enqueues it.
    pub command: Option<String>,
    /// These two are only passed on, to the command and the workers.
    pub url: Option<SecretUrl>,
    pub name: Option<String>,
    pub visibility_timeout: Option<Span>,
}

/// A URL that starts with a reference to a service is checked once that is filled in.
pub(super) fn has_scheme(url: &Option<SecretUrl>, scheme: &str) -> bool {
    let starts = [format!("{scheme}://"), format!("{scheme}s://"), "${".to_owned()];
    url.as_ref().is_none_or(|url| starts.iter().any(|start| url.expose().starts_with(start)))
}

impl Default for BrokerPlan {
    fn default() -> Self {
        Self {
            url: None,
            broker_url: None,
            name: None,
            kind: BrokerQueueKind::Classic,
            ca_file: None,
            stated_heartbeat: None,
            consumer_timeout: Span::secs(30 * 60),
            delivery_limit: None,
            shared: false,
        }
    }
}

impl BrokerPlan {
    pub fn heartbeat(&self) -> Span {
        self.stated_heartbeat.unwrap_or(Span::secs(30))
    }

    /// With a limit of `n`, a job is delivered at most `n + 1` times: when its delivery number `n + 1` comes back
    /// unacknowledged, as when its worker dies, the queue drops it. That last delivery may still complete.
    pub fn delivery(&self) -> Delivery {
        let stated = |span: Span| (span > Span::ZERO).then_some(span);
        Delivery {
            // A broker closes a connection that misses two heartbeats.
            lease: stated(self.heartbeat() + self.heartbeat()),
            timeout: stated(self.consumer_timeout),
            limit: (self.kind == BrokerQueueKind::Quorum)
                .then(|| self.delivery_limit.unwrap_or(DEFAULT_DELIVERY_LIMIT)),
            ..Delivery::default()
        }
    }

    pub(super) fn flaw(&self) -> Option<Flaw> {
        let bad_name = self.name.as_deref().and_then(queue_name_flaw);
        let whole_seconds =
            self.heartbeat().0 % Span::secs(1).0 == 0 && self.heartbeat() <= Span::secs(u16::MAX.into());
        first_flaw([
            (bad_name.is_some(), "queue.name", bad_name.as_deref().unwrap_or_default()),
            (!whole_seconds, "queue.heartbeat", "AMQP takes whole seconds, up to 65535"),
            (
                self.delivery_limit.is_some() && self.kind != BrokerQueueKind::Quorum,
                "queue.delivery_limit",
                "only a queue with `kind: quorum` has one",
            ),
        ])
    }
}

pub fn queue_name_flaw(name: &str) -> Option<String> {
    let usable = (1..=MAX_QUEUE_NAME).contains(&name.len()) && !name.starts_with("amq.");
    (!usable).then(|| format!("a queue's name has 1 to {MAX_QUEUE_NAME} bytes and does not start with `amq.`"))
}

impl RedisPlan {
    pub(super) fn flaw(&self) -> Option<Flaw> {
        let is_list = self.kind == RedisKind::List;
        first_flaw([
            (!has_scheme(&self.url, "redis"), "queue.url", "it must start with redis:// or rediss://"),
            (self.name.as_deref() == Some(""), "queue.name", "it is empty"),
            (is_list && self.group.is_some(), "queue.group", "only a queue with `kind: stream` has one"),
            (is_list && self.field.is_some(), "queue.field", "only a queue with `kind: stream` has one"),
        ])
    }
}

impl SqsPlan {
    pub(super) fn flaw(&self) -> Option<Flaw> {
        let is_plain = |name: &str| {
            let stem = name.strip_suffix(".fifo").unwrap_or(name);
            (1..=80).contains(&name.len()) && stem.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let is_whole = |span: Span| span.0 % Span::secs(1).0 == 0 && span <= LONGEST_SQS_VISIBILITY;
        first_flaw([
            (!has_scheme(&self.url, "http"), "queue.url", "it must start with http:// or https://"),
            (
                self.name.as_deref().is_some_and(|name| !is_plain(name) && !name.contains("${")),
                "queue.name",
                "an SQS queue's name has 1 to 80 letters, digits, `-` and `_`; Celery writes `-` for a dot",
            ),
            (
                !self.visibility_timeout.is_none_or(is_whole),
                "queue.visibility_timeout",
                "SQS takes whole seconds, up to 12h",
            ),
        ])
    }
}

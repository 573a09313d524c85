//! The plan's `queue` section.

use std::path::PathBuf;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::brokers::{CommandPlan, RedisKind, RedisPlan, SqsPlan, has_scheme};
use super::controller::ControllerPlan;
use super::hpc::{BatchPlan, DEFAULT_POLL};
use super::{Flaw, first_flaw};
use crate::engine::model::Span;
use crate::engine::model::delivery::Delivery;
use crate::sys::secret::SecretUrl;

/// AMQP allows 255 bytes, and the run's other queues add a suffix.
const MAX_QUEUE_NAME: usize = 200;
/// What RabbitMQ 4 gives a quorum queue that states no limit.
const DEFAULT_DELIVERY_LIMIT: u32 = 20;
/// What a broker needs to act on a channel that has closed.
pub const BROKER_SETTLING: Span = Span::secs(2);
/// For how long after the last send the counts of SQS may be wrong.
const SQS_SETTLING: Span = Span::secs(60);

/// What a queue's broker does, as far as the plan tells. Others go by this, and not by the queue's type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Capabilities {
    pub shelf: Shelf,
    /// The limits that the queue itself sets.
    pub delivery: Delivery,
    /// If the plan states one.
    pub visibility_timeout: Option<Span>,
    /// Whether it may hold others' messages.
    pub is_shared: bool,
    /// Whether epumgmt's own worker tells of its jobs only in its log, as nothing carries its events.
    pub is_reported_in_logs: bool,
    /// For how long its depth may be wrong, in real time.
    pub depth_lag: Span,
    pub reaches_other_machines: bool,
    /// Whether workers log in to a server and take their jobs from it, which then exist nowhere else.
    pub is_broker: bool,
    /// The starter plan that can kill someone else's workers of this queue.
    pub starter_plan: &'static str,
}

/// Where a job lies until a worker takes it, which decides how it can come back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shelf {
    Embedded,
    Amqp,
    RedisList,
    RedisStream,
    Sqs,
    Cluster,
    /// Somewhere that only the user's own client knows.
    Unseen,
}

impl Capabilities {
    fn of_broker(shelf: Shelf, depth_lag: Span) -> Self {
        Self {
            shelf,
            delivery: Delivery::default(),
            visibility_timeout: None,
            is_shared: false,
            is_reported_in_logs: matches!(shelf, Shelf::RedisList | Shelf::RedisStream | Shelf::Sqs | Shelf::Unseen),
            depth_lag,
            reaches_other_machines: true,
            is_broker: true,
            starter_plan: "external",
        }
    }

    fn of_cluster(queue: &BatchPlan, starter_plan: &'static str) -> Self {
        Self { is_broker: false, starter_plan, ..Self::of_broker(Shelf::Cluster, queue.poll.unwrap_or(DEFAULT_POLL)) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum QueueKind {
    Embedded,
    Amqp,
    Redis,
    Sqs,
    Command,
    Http,
    Torque,
    Slurm,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum QueuePlan {
    Embedded(EmbeddedPlan),
    Amqp(BrokerPlan),
    Redis(RedisPlan),
    Sqs(SqsPlan),
    Command(CommandPlan),
    Http(BrokerPlan),
    Torque(BatchPlan),
    Slurm(BatchPlan),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EmbeddedPlan {
    /// Real time of silence after which a worker's jobs go to others.
    pub lease: Span,
}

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

impl Default for QueuePlan {
    fn default() -> Self {
        Self::Embedded(EmbeddedPlan::default())
    }
}

impl Default for EmbeddedPlan {
    fn default() -> Self {
        Self { lease: Span::secs(30) }
    }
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

impl QueuePlan {
    pub fn kind(&self) -> QueueKind {
        match self {
            Self::Embedded(_) => QueueKind::Embedded,
            Self::Amqp(_) => QueueKind::Amqp,
            Self::Redis(_) => QueueKind::Redis,
            Self::Sqs(_) => QueueKind::Sqs,
            Self::Command(_) => QueueKind::Command,
            Self::Http(_) => QueueKind::Http,
            Self::Torque(_) => QueueKind::Torque,
            Self::Slurm(_) => QueueKind::Slurm,
        }
    }

    pub fn capabilities(&self) -> Capabilities {
        match self {
            Self::Embedded(queue) => Capabilities {
                delivery: Delivery { lease: Some(queue.lease), ..Delivery::default() },
                reaches_other_machines: false,
                is_broker: false,
                ..Capabilities::of_broker(Shelf::Embedded, Span::ZERO)
            },
            Self::Amqp(queue) | Self::Http(queue) => Capabilities {
                delivery: queue.delivery(),
                is_shared: queue.shared,
                ..Capabilities::of_broker(Shelf::Amqp, BROKER_SETTLING)
            },
            Self::Redis(queue) => {
                let shelf = if queue.kind == RedisKind::List { Shelf::RedisList } else { Shelf::RedisStream };
                let (visibility_timeout, is_shared) = (queue.visibility_timeout, queue.shared);
                Capabilities { visibility_timeout, is_shared, ..Capabilities::of_broker(shelf, Span::ZERO) }
            }
            Self::Sqs(queue) => Capabilities {
                delivery: Delivery { limit: queue.delivery_limit, ..Delivery::default() },
                visibility_timeout: queue.visibility_timeout,
                is_shared: queue.shared,
                ..Capabilities::of_broker(Shelf::Sqs, SQS_SETTLING)
            },
            Self::Command(queue) => Capabilities {
                visibility_timeout: queue.visibility_timeout,
                ..Capabilities::of_broker(Shelf::Unseen, Span::ZERO)
            },
            Self::Torque(queue) => Capabilities::of_cluster(queue, "torque-kill"),
            Self::Slurm(queue) => Capabilities::of_cluster(queue, "slurm-kill"),
        }
    }

    pub(super) fn flaw(&self, controller: &ControllerPlan) -> Option<Flaw> {
        match self {
            Self::Embedded(queue) => first_flaw([(
                queue.lease <= controller.heartbeat,
                "queue.lease",
                "it must be longer than controller.heartbeat",
            )]),
            Self::Amqp(queue) => first_flaw([
                (queue.broker_url.is_some(), "queue.broker_url", "this is for the http queue; write `url`"),
                (!has_scheme(&queue.url, "amqp"), "queue.url", "it must start with amqp:// or amqps://"),
            ])
            .or_else(|| queue.flaw()),
            Self::Http(queue) => first_flaw([
                (!has_scheme(&queue.url, "http"), "queue.url", "it must start with http:// or https://"),
                (!has_scheme(&queue.broker_url, "amqp"), "queue.broker_url", "it must start with amqp:// or amqps://"),
            ])
            .or_else(|| queue.flaw()),
            Self::Redis(queue) => queue.flaw(),
            Self::Sqs(queue) => queue.flaw(),
            Self::Command(queue) => first_flaw([(
                queue.command.as_ref().is_some_and(|command| command.trim().is_empty()),
                "queue.command",
                "it is empty",
            )]),
            Self::Torque(queue) | Self::Slurm(queue) => queue.flaw(),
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

    fn flaw(&self) -> Option<Flaw> {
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

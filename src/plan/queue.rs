//! The plan's `queue` section.

use clap::ValueEnum;
use serde::Deserialize;

pub use super::brokers::{BrokerPlan, BrokerQueueKind, queue_name_flaw};
use super::brokers::{CommandPlan, RedisKind, RedisPlan, SqsPlan, has_scheme};
use super::controller::ControllerPlan;
use super::hpc::{BatchPlan, DEFAULT_POLL};
use super::{Flaw, first_flaw, is_blank};
use crate::engine::model::Span;
use crate::engine::model::delivery::Delivery;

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
            Self::Command(queue) => first_flaw([(is_blank(&queue.command), "queue.command", "it is empty")]),
            Self::Torque(queue) | Self::Slurm(queue) => queue.flaw(),
        }
    }
}

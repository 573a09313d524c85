//! What a worker is told of its queue.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::amqp::{AmqpConsumer, Endpoint};
use super::consumer::Consumer;
use super::embedded::EmbeddedConsumer;
use super::hpc::NodeAgent;
use crate::engine::model::{Span, WorkerId};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkSource {
    Embedded {
        dir: PathBuf,
        lease: Span,
    },
    /// For an outside worker, which serves one run after another.
    Amqp(Endpoint),
    AmqpRun {
        broker: Endpoint,
        run: String,
    },
    /// The batch system runs the jobs, and the worker only makes its machine a node.
    Batch(NodeAgent),
}

impl WorkSource {
    /// Which of someone else's workers serve the run, where they have a choice.
    pub fn outside_workers(&self) -> Option<String> {
        match self {
            Self::Amqp(Endpoint { queue, url, .. }) | Self::AmqpRun { broker: Endpoint { queue, url, .. }, .. } => {
                Some(format!("those that run `epumgmt worker --queue {queue}` on {url}"))
            }
            Self::Embedded { .. } | Self::Batch(_) => None,
        }
    }

    /// Returns once the worker can be given jobs. `dir` is the worker's own folder, if it has one.
    pub async fn open(&self, worker: &WorkerId, slots: u32, dir: Option<&Path>) -> Result<Box<dyn Consumer>> {
        Ok(match self {
            Self::Embedded { dir, lease } => Box::new(EmbeddedConsumer::open(dir, *lease, worker, slots)?),
            Self::Amqp(broker) => Box::new(AmqpConsumer::open(broker.clone(), None, worker, slots).await?),
            Self::AmqpRun { broker, run } => {
                Box::new(AmqpConsumer::open(broker.clone(), Some(run.clone()), worker, slots).await?)
            }
            Self::Batch(agent) => agent.join(worker, slots, dir).await?,
        })
    }
}

//! A worker's side of a queue.

use std::path::PathBuf;

use anyhow::Result;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::amqp::{AmqpConsumer, Broker};
use super::embedded::EmbeddedConsumer;
use super::hpc::NodeAgent;
use super::{Heartbeat, JobMessage};
use crate::engine::model::event::Outcome;
use crate::engine::model::{Span, WorkerId};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkSource {
    Embedded {
        dir: PathBuf,
        lease: Span,
    },
    /// For an outside worker, which serves one run after another.
    Amqp(Broker),
    AmqpRun {
        broker: Broker,
        run: String,
    },
    /// The batch system runs the jobs, and the worker only makes its machine a node.
    Batch(NodeAgent),
}

/// A `ticket` names one delivery of a job to this worker.
#[derive(Debug)]
pub enum Arrival {
    Job {
        ticket: u64,
        message: JobMessage,
    },
    /// The queue has taken the job back, and there is no point in going on with it.
    Revoked {
        ticket: u64,
        outcome: Outcome,
    },
    /// The job cannot be run here or anywhere.
    Hopeless {
        ticket: u64,
        message: JobMessage,
        cause: String,
    },
    /// Jobs that were delivered are being given to others too. Those that have started may as well finish.
    Disconnected,
    Notice(String),
}

#[async_trait(?Send)]
pub trait Consumer {
    /// Loses nothing if it is cancelled.
    async fn next(&self) -> Result<Arrival>;

    /// Passes on a line of the worker's event log, ahead of any later `finish`. `run` is that of the line's job.
    fn report(&self, _line: Vec<u8>, _run: Option<&str>) {}

    /// The job has ended for good.
    async fn finish(&self, ticket: u64) -> Result<()>;

    /// `routine` is false when only the worker's load has changed.
    async fn beat(&self, beat: &Heartbeat, routine: bool) -> Result<()>;

    async fn stop_taking(&self) -> Result<()>;

    /// Returns once the jobs that the queue itself runs on this machine have ended.
    async fn drained(&self) -> Result<()> {
        Ok(())
    }

    /// Sends what is still unsent, and gives back jobs that were not finished.
    async fn leave(&self) -> Result<()>;
}

impl WorkSource {
    /// Returns once the worker can be given jobs. `dir` is the worker's own folder, if it has one.
    pub async fn open(
        &self,
        worker: &WorkerId,
        slots: u32,
        dir: Option<&std::path::Path>,
    ) -> Result<Box<dyn Consumer>> {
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

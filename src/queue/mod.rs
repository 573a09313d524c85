//! A queue is a `Broker` that holds jobs in some `MessageFormat`, and `Evidence` of what becomes of them. `Queue` is
//! the side of the driver and controller, and `Consumer` the worker's.

pub mod amqp;
mod broker;
pub mod celery;
pub mod command;
mod consumer;
pub mod embedded;
pub mod hpc;
pub mod http;
mod message;
mod pull;
pub mod redis;
mod retry;
mod sender;
pub mod sqs;
mod work_source;

use std::any::Any;
use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};

pub use self::broker::Batch;
use self::broker::{Broker, Taken};
pub use self::consumer::{Arrival, Consumer};
pub use self::message::{Call, JobMessage, MessageFormat};
pub use self::retry::BACKOFF;
pub use self::sender::Sender;
pub use self::work_source::{Directions, WorkSource};
use crate::engine::model::WorkerId;
use crate::engine::workload::Workload;
use crate::evidence::{Ends, Evidence, Proves, Roll, WorkerState};

const ROLL_POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Debug, Default)]
pub struct QueueState {
    pub waiting: u64,
    pub running: u64,
    pub workers: Vec<WorkerState>,
    /// Whether every job that the queue holds is in `waiting` or `running`. Only then can a job be called lost.
    pub complete: bool,
}

pub struct Queue {
    broker: Box<dyn Broker>,
    evidence: Box<dyn Evidence>,
    source: WorkSource,
}

/// The traits give each method's contract.
impl Queue {
    pub fn new(broker: impl Broker + 'static, evidence: Box<dyn Evidence>, source: WorkSource) -> Self {
        Self { broker: Box::new(broker), evidence, source }
    }

    /// How this run's workers get their jobs.
    pub fn work_source(&self) -> &WorkSource {
        &self.source
    }

    pub fn proves(&self) -> Result<Proves> {
        self.evidence.proves()
    }

    pub async fn prepare(&self) -> Result<()> {
        self.broker.prepare().await?;
        self.evidence.prepare().await
    }

    pub fn warnings(&self, workload: &Workload) -> Vec<String> {
        let mut warnings = self.broker.warnings(workload);
        if let Ok(Proves { ends: Ends::WhileListed { system }, .. }) = self.proves() {
            warnings.push(format!(
                "{system}'s history cannot be read, so a job that leaves its queue between two polls leaves the \
                 verdict unknown"
            ));
        }
        warnings
    }

    pub async fn submit(&self, batch: &Batch) -> Result<()> {
        self.broker.submit(batch).await
    }

    pub async fn observe(&self) -> Result<QueueState> {
        loop {
            let depth = self.broker.depth().await?;
            let consumers = if let Taken::ByConsumers(consumers) = depth.taken { consumers } else { 0 };
            let Roll { workers, running, complete, is_early } = self.evidence.roll(consumers).await?;
            if !is_early {
                let (waiting, running) = match depth.taken {
                    Taken::Jobs(jobs) => (depth.waiting, jobs),
                    Taken::ByConsumers(_) => (depth.waiting, running),
                    Taken::Unacknowledged(jobs) => (depth.waiting, jobs.max(running)),
                    Taken::Unseen => (self.evidence.untaken(), running),
                };
                return Ok(QueueState { waiting, running, workers, complete: complete && depth.is_current });
            }
            tokio::time::sleep(ROLL_POLL).await;
        }
    }

    pub async fn ping(&self) -> Result<()> {
        self.broker.ping().await
    }

    /// Fails unless it is certain that the queue holds no job, and no news of one that `collect_events` would miss.
    pub async fn prove_empty(&self) -> Result<()> {
        self.broker.prove_empty().await?;
        self.evidence.prove_collected().await?;
        // Now that the broker answers, it also counts the consumers, which may hold jobs.
        let state = self.observe().await?;
        ensure!(state.complete && state.waiting + state.running == 0, "the queue is not idle");
        Ok(())
    }

    pub fn loss_cause(&self, attempts: u32) -> Option<String> {
        self.broker.loss_cause(attempts)
    }

    pub async fn collect_events(&self, thorough: bool) -> Result<()> {
        self.evidence.collect(thorough).await
    }

    pub async fn worker_gone(&self, worker: &WorkerId) -> Result<()> {
        self.evidence.forget(worker);
        self.broker.worker_gone(worker).await
    }

    pub async fn all_gone_but(&self, living: &BTreeSet<WorkerId>) -> Result<()> {
        self.broker.all_gone_but(living).await
    }

    pub async fn hold_still(&self) -> Result<Box<dyn Any>> {
        self.broker.hold_still().await
    }

    pub async fn remove(&self) -> Result<Vec<String>> {
        self.evidence.close().await;
        self.broker.remove().await
    }
}

//! Queues take jobs and report on them. `Queue` is the side of the driver and controller, and `Consumer` the worker's.

pub mod amqp;
mod consumer;
mod embedded;
pub mod hpc;
pub mod http;
mod message;

use std::any::Any;
use std::rc::Rc;

use anyhow::Result;
use async_trait::async_trait;
use rustc_hash::FxHashSet;

pub use self::consumer::{Arrival, Consumer, WorkSource};
pub use self::message::{Heartbeat, JobMessage};
use crate::engine::model::{JobId, Span, Time, WorkerId};
use crate::engine::workload::Workload;
use crate::live::run::LiveRun;
use crate::plan::queue::QueuePlan;

/// The jobs of one SUBMIT step.
#[derive(Clone, Debug)]
pub struct Batch {
    pub step: u32,
    /// The others differ from it only in their ids, which follow on.
    pub first: JobMessage,
    pub count: u32,
    /// Present if an earlier driver began this step and died. It holds the jobs that have been seen to start.
    pub resumed: Option<Rc<FxHashSet<JobId>>>,
}

impl Batch {
    pub fn ids(&self) -> impl Iterator<Item = JobId> + use<> {
        (self.first.job.0..).take(self.count as usize).map(JobId)
    }
}

#[derive(Clone, Debug)]
pub struct WorkerState {
    pub beat: Heartbeat,
    /// When the heartbeat arrived, on this process's real clock, or the last moment since at which none could have.
    pub heard: Time,
}

#[derive(Clone, Debug, Default)]
pub struct QueueState {
    pub waiting: u64,
    pub running: u64,
    pub workers: Vec<WorkerState>,
    /// Whether every job that the queue holds is in `waiting` or `running`. Only then can a job be called lost.
    pub complete: bool,
}

/// What became of some jobs can never be learned, so they are not known to be lost either.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unknowable(String);

#[async_trait(?Send)]
pub trait Queue {
    /// Checks that the queue can be used, and makes what the run needs there. Safe to repeat.
    async fn prepare(&self) -> Result<()>;

    /// How this run's workers get their jobs.
    fn work_source(&self) -> Result<WorkSource>;

    /// What the user should know before this workload is replayed here.
    fn warnings(&self, _workload: &Workload) -> Vec<String> {
        Vec::new()
    }

    /// Returns once the queue has accepted every job. Batches are accepted in the order of the calls.
    async fn submit(&self, batch: &Batch) -> Result<()>;

    /// Called as often as every few milliseconds; a queue that is slow to ask answers from its last poll.
    async fn observe(&self) -> Result<QueueState>;

    /// Called, rarely, before jobs are declared lost. Fails unless it is certain that the queue holds no job, and no
    /// news of one that `collect_events` would miss.
    async fn prove_empty(&self) -> Result<()> {
        Ok(())
    }

    /// Why a job that was started this many times is no longer in the queue, if that can be told.
    fn loss_cause(&self, _attempts: u32) -> Option<String> {
        None
    }

    /// Brings what the queue knows of jobs and workers into the run's event logs. The driver calls it all the time,
    /// without `thorough`; with it, nothing that has happened so far may be left out.
    async fn collect_events(&self, _thorough: bool) -> Result<()> {
        Ok(())
    }

    /// The worker is known to be dead, so its jobs can go to others at once. Safe to repeat.
    async fn worker_gone(&self, worker: &WorkerId) -> Result<()>;

    /// While the result is held, no worker is in the middle of something that others would wait for.
    async fn hold_still(&self) -> Result<Box<dyn Any>> {
        Ok(Box::new(()))
    }

    /// Removes what the run made or left in the queue, and nothing else. Returns what of the run's is still there,
    /// each in words for the user. An error means that nothing is proven, and names what may remain.
    async fn remove(&self) -> Result<Vec<String>>;
}

/// Connects to nothing yet, so that a run whose queue is unreachable can still be torn down.
pub fn open(run: &Rc<LiveRun>) -> Result<Rc<dyn Queue>> {
    Ok(match &run.plan.queue {
        QueuePlan::Embedded(plan) => Rc::new(embedded::EmbeddedQueue::new(run.folder.file("queue"), plan.lease)),
        QueuePlan::Amqp(plan) => Rc::new(amqp::AmqpQueue::new(run.clone(), plan)?),
        QueuePlan::Http(plan) => Rc::new(http::HttpQueue::new(run.clone(), plan)?),
        QueuePlan::Slurm(_) | QueuePlan::Torque(_) => hpc::open(run)?,
    })
}

/// How long to wait before try number `failures + 1` of something that a server may be too busy for.
pub fn retry_delay(failures: u32) -> Span {
    Span::millis(100 << failures.min(4))
}

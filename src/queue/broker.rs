//! The part of a queue that holds jobs. What it can do is stated by `QueuePlan::capabilities`.

use std::any::Any;
use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use async_trait::async_trait;
use rustc_hash::FxHashSet;

use super::message::JobMessage;
use crate::engine::model::{JobId, WorkerId};
use crate::engine::workload::Workload;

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
    /// Those that have to be sent, which are all unless it is resumed.
    pub fn unsent(&self) -> Vec<JobId> {
        self.ids().filter(|job| !self.resumed.as_ref().is_some_and(|seen| seen.contains(job))).collect()
    }

    pub fn message(&self, job: JobId) -> JobMessage {
        JobMessage { job, ..self.first.clone() }
    }

    pub fn ids(&self) -> impl Iterator<Item = JobId> + use<> {
        (self.first.job.0..).take(self.count as usize).map(JobId)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Depth {
    pub waiting: u64,
    pub taken: Taken,
    /// Whether it was counted after the last submit.
    pub is_current: bool,
}

/// What a broker knows of the jobs that it has handed out.
#[derive(Clone, Copy, Debug)]
pub enum Taken {
    Jobs(u64),
    /// Only how many consumers may hold some. The evidence has to tell the rest.
    ByConsumers(u32),
    /// Only those that are not yet acknowledged, which may be fewer than the workers run.
    Unacknowledged(u64),
    /// Nothing, nor how many wait. The evidence has to tell both.
    Unseen,
}

#[async_trait(?Send)]
pub trait Broker {
    /// Checks that the broker can be used, and makes what the run needs there. Safe to repeat.
    async fn prepare(&self) -> Result<()>;

    /// What the user should know before this workload is replayed here.
    fn warnings(&self, _workload: &Workload) -> Vec<String> {
        Vec::new()
    }

    /// Returns once the broker has accepted every job. Batches are accepted in the order of the calls.
    async fn submit(&self, batch: &Batch) -> Result<()>;

    /// Called as often as every few milliseconds; a broker that is slow to ask answers from its last poll.
    async fn depth(&self) -> Result<Depth>;

    /// Fails if the server cannot be reached. Called several times a second.
    async fn ping(&self) -> Result<()> {
        Ok(())
    }

    /// Called, rarely, before jobs are declared lost. Fails unless it is certain that a depth of 0 is true.
    async fn prove_empty(&self) -> Result<()> {
        Ok(())
    }

    /// Why a job that was started this many times is no longer in the queue, if that can be told.
    fn loss_cause(&self, _attempts: u32) -> Option<String> {
        None
    }

    /// The worker is known to be dead, so its jobs can go to others at once. Safe to repeat.
    async fn worker_gone(&self, worker: &WorkerId) -> Result<()>;

    /// For a new controller: all of the run's workers but these are dead, and some may not have been dealt with.
    async fn all_gone_but(&self, _living: &BTreeSet<WorkerId>) -> Result<()> {
        Ok(())
    }

    /// While the result is held, no worker is in the middle of something that others would wait for.
    async fn hold_still(&self) -> Result<Box<dyn Any>> {
        Ok(Box::new(()))
    }

    /// Removes what the run made or left in the queue, and nothing else. Returns what of the run's is still there,
    /// each in words for the user. An error means that nothing is proven, and names what may remain.
    async fn remove(&self) -> Result<Vec<String>>;
}

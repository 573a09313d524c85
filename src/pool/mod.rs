//! Pools acquire, list and release machines. Any process of a run may open the pool, and all see the same machines.

pub mod access;
pub mod ec2;
mod external;
mod hosts;
pub mod launched;
mod local;
pub mod plan_commands;
pub mod strays;

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

pub use self::hosts::MARKERS_DIR;
use crate::engine::model::{Time, WorkerId};
use crate::live::run::LiveRun;
use crate::plan::pool::PoolPlan;
use crate::queue::Queue;

#[derive(Clone, Debug)]
pub struct Machine {
    pub id: WorkerId,
    pub host: Option<String>,
    /// On the real clock.
    pub started: Time,
}

#[derive(Debug, Default)]
pub struct Grant {
    pub machines: Vec<Machine>,
    /// Why there are fewer than were asked for.
    pub shortage: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkerSignal {
    /// Finish the jobs in hand, take no more, and end.
    Drain,
    Pause,
    Wake,
}

#[async_trait(?Send)]
pub trait Pool {
    /// The least real time between two routine calls of `list`.
    fn poll_period(&self) -> Duration;

    /// Refuses a new run that could not work, while nothing has been started for it.
    async fn check(&self) -> Result<()> {
        Ok(())
    }

    /// The living machines, oldest first, including every one that `launch` has returned.
    async fn list(&self) -> Result<Vec<Machine>>;

    /// The machines that a fault may strike, oldest first.
    async fn targets(&self) -> Result<Vec<Machine>> {
        self.list().await
    }

    /// Whatever it starts must be found by `list`, even if this process dies halfway.
    async fn launch(&self, count: u32) -> Result<Grant>;

    /// Gets a worker running on a machine that has not reported yet. The controller calls it beside its other work,
    /// and again after a failure or its own restart, so it must be safe to repeat.
    async fn provision(&self, _machine: &Machine) -> Result<()> {
        Ok(())
    }

    /// Does nothing to a worker that is gone.
    async fn signal(&self, worker: &WorkerId, signal: WorkerSignal) -> Result<()>;

    /// Returns once the machines are gone or certain to go. One that is gone already is no error.
    async fn kill(&self, workers: &[WorkerId]) -> Result<()>;

    /// When `kill` took effect, for a pool in which that may be well after it was called.
    fn killed_at(&self, _worker: &WorkerId) -> Option<Time> {
        None
    }

    /// Copies what is new in the machines' logs into the run's folder. Returns what could not be fetched, and why.
    async fn fetch_logs(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Releases everything that the run holds, then asks what is left and names it. `None` for someone else's pool.
    async fn release_all(&self) -> Result<Option<Vec<String>>>;
}

pub async fn open(run: &Rc<LiveRun>, queue: &Rc<dyn Queue>) -> Result<Rc<dyn Pool>> {
    Ok(match &run.plan.pool {
        PoolPlan::Local(_) => Rc::new(local::LocalPool::new(run.clone())?),
        PoolPlan::Hosts(plan) => Rc::new(hosts::HostsPool::new(run.clone(), plan)?),
        PoolPlan::Ec2(plan) => Rc::new(ec2::Ec2Pool::open(run.clone(), plan).await?),
        PoolPlan::External(plan) => Rc::new(external::ExternalPool::new(run.clone(), plan.clone(), queue.clone())),
    })
}

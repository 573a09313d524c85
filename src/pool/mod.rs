//! Pools see, signal and release workers, and most can launch them. Any process of a run may open the pool, and all
//! see the same workers.

pub mod access;
pub mod ec2;
pub mod external;
mod hosts;
pub mod kubernetes;
pub mod launched;
mod local;
pub mod plan_commands;
pub mod remote_workers;
pub mod strays;

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

use self::access::Access;
use self::external::{ExternalPool, Heartbeats};
pub use self::hosts::MARKERS_DIR;
use self::plan_commands::PlanCommands;
use self::remote_workers::{RemoteWorkers, WorkerSettings};
use crate::engine::model::{Time, WorkerId};
use crate::plan::machines::SshPlan;
use crate::plan::pool::PoolPlan;

/// What pools are told, beside their sections of the plan. Each takes the parts that it needs.
pub struct Settings {
    pub access: Access,
    /// How this process logs in to the workers' machines.
    pub ssh: SshPlan,
    pub workers: WorkerSettings,
    /// When every machine ends itself.
    pub expires: Time,
    /// Whether workers are launched from another machine, whose records reach us late.
    pub is_launched_elsewhere: bool,
    pub commands: PlanCommands,
    pub heartbeats: Box<dyn Heartbeats>,
}

#[derive(Clone, Debug)]
pub struct PoolWorker {
    pub id: WorkerId,
    pub host: Option<String>,
    /// On the real clock.
    pub started: Time,
}

#[derive(Debug, Default)]
pub struct Grant {
    pub workers: Vec<PoolWorker>,
    /// Why there are fewer than were asked for.
    pub shortage: Option<String>,
}

/// Its text is the name of the Unix signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum WorkerSignal {
    /// Finish the jobs in hand, take no more, and end.
    #[strum(serialize = "TERM")]
    Drain,
    #[strum(serialize = "STOP")]
    Pause,
    #[strum(serialize = "CONT")]
    Wake,
    /// Kill the process of one job, and go on.
    #[strum(serialize = "USR2")]
    KillJob,
}

#[async_trait(?Send)]
pub trait Pool {
    /// The least real time between two routine calls of `list`.
    fn poll_period(&self) -> Duration;

    /// Refuses a new run that could not work, while nothing has been started for it.
    async fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Called at each bring-up, once the queue is there.
    async fn prepare(&self) -> Result<()> {
        Ok(())
    }

    /// The living machines, oldest first, including every one that its launcher has returned.
    async fn list(&self) -> Result<Vec<PoolWorker>>;

    /// The machines that a fault may strike, oldest first.
    async fn targets(&self) -> Result<Vec<PoolWorker>> {
        self.list().await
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

    /// Releases everything that the run holds, then asks what is left and names it. Others' workers are left alone.
    async fn release_all(&self) -> Result<Vec<String>>;

    /// Present if the pool's capabilities say that it `launches`.
    fn launcher(self: Rc<Self>) -> Option<Rc<dyn Launcher>>;
}

#[async_trait(?Send)]
pub trait Launcher {
    /// Whatever it starts must be found by `Pool::list`, even if this process dies halfway.
    async fn launch(&self, count: u32) -> Result<Grant>;

    /// Gets a worker running on a machine that has not reported yet. The controller calls it beside its other work,
    /// and again after a failure or its own restart, so it must be safe to repeat.
    async fn provision(&self, _machine: &PoolWorker) -> Result<()> {
        Ok(())
    }
}

pub async fn open(plan: &PoolPlan, settings: Settings) -> Result<Rc<dyn Pool>> {
    let Settings { access, ssh, workers, expires, is_launched_elsewhere, commands, heartbeats } = settings;
    let remote = |access, settings| RemoteWorkers { access, ssh, settings };
    Ok(match plan {
        PoolPlan::Local(plan) => {
            Rc::new(local::LocalPool::new(plan, access.recorder, access.working_dir, workers.file)?)
        }
        PoolPlan::Hosts(plan) => Rc::new(hosts::HostsPool::new(plan, remote(access, workers), is_launched_elsewhere)?),
        PoolPlan::Ec2(plan) => Rc::new(ec2::Ec2Pool::open(plan, remote(access, workers), expires).await?),
        PoolPlan::Kubernetes(plan) => {
            Rc::new(kubernetes::KubernetesPool::new(plan, access.recorder, &access.working_dir, heartbeats))
        }
        PoolPlan::External(plan) => Rc::new(ExternalPool::new(plan, access.recorder, commands, heartbeats)),
    })
}

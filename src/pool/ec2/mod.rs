//! Workers on EC2, one to an instance and named by its id.

#[cfg_attr(not(feature = "ec2"), path = "no_api.rs")]
mod api;
mod failure;
mod fleet;
mod launch_intents;
pub mod model;
mod sweep;
mod user_data;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::iter::repeat;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use async_trait::async_trait;
use backon::Retryable;
use tokio::sync::Semaphore;

pub use self::api::Api;
pub use self::fleet::Fleet;
pub use self::launch_intents::{INTENTS_DIR, LaunchIntents};
use self::model::Resource;
pub use self::sweep::{Scope, sweep};
use super::access::in_parallel;
use super::remote_workers::{NewWorker, RemoteWorkers};
use super::{Grant, Launcher, Pool, PoolWorker, WorkerSignal};
use crate::engine::model::event::Event;
use crate::engine::model::{Time, WorkerId};
use crate::plan::pool::ec2::{Address, Ec2Plan, StartBy};
use crate::store::{Recorder, document};
use crate::sys::remote::{Agent, Script, Started, Unfit};

/// How long a new instance may be out of reach before that is worth a notice.
const QUIET_BOOT: Duration = Duration::from_secs(120);
/// cloud-init may install the key a little after the SSH server has started.
const QUIET_DENIAL: Duration = Duration::from_secs(15);
/// A worker that cannot start has ended by then.
const FIRST_LOOK: Duration = Duration::from_secs(3);
const USER_DATA_TIMEOUT: Duration = Duration::from_secs(3600);
/// Each `ssh` takes several file descriptors.
static LOGINS: Semaphore = Semaphore::const_new(64);

/// Returns once the instance has carried out the plan's user data.
pub async fn await_user_data(plan: &Ec2Plan, agent: &Agent) -> Result<()> {
    if plan.user_data.is_some() {
        agent.run_within(&Script::default().line(user_data::AWAIT_CLOUD_INIT), USER_DATA_TIMEOUT).await?;
    }
    Ok(())
}

fn is_denial(error: &anyhow::Error) -> bool {
    error.to_string().contains("Permission denied")
}

/// Why a new instance could not be logged in to, and the usual causes of that.
pub fn explain_login(error: &anyhow::Error) -> String {
    let advice = match error.to_string().contains("timed out") {
        _ if is_denial(error) => "; check `key`, ssh.identity_file, and ssh.user, which depends on the image",
        true => "; check that this machine has a route to it, and that its security group lets SSH in",
        false => "",
    };
    format!("{}{advice}", format!("{error:#}").trim_end_matches('.'))
}

#[derive(Clone)]
pub(super) struct Ec2Pool {
    recorder: Rc<Recorder>,
    remote: RemoteWorkers,
    fleet: Rc<Fleet>,
    /// Has a file for each worker that was told to drain, so that a later controller knows too.
    draining: PathBuf,
    watched: Rc<RefCell<BTreeSet<String>>>,
}

impl Ec2Pool {
    pub async fn open(plan: &Ec2Plan, remote: RemoteWorkers, expires: Time) -> Result<Self> {
        let fleet = Rc::new(Fleet::open(plan.clone(), &remote.access, expires, None).await?);
        let recorder = remote.access.recorder.clone();
        Ok(Self { draining: recorder.folder.dir("draining")?, recorder, remote, fleet, watched: Rc::default() })
    }

    fn address(&self) -> Address {
        if self.remote.access.is_copy { Address::Private } else { self.fleet.plan.address }
    }

    fn pool_worker(&self, instance: &Resource) -> PoolWorker {
        let host = instance.address(self.address()).map(str::to_owned);
        PoolWorker { id: WorkerId::new(instance.id.as_str()), host, started: instance.requested() }
    }

    fn agent(&self, id: &str) -> Result<Agent> {
        let instance = self.fleet.described(id).with_context(|| format!("EC2 does not list {id} yet"))?;
        let address = instance.address(self.address()).with_context(|| format!("{id} is {}", instance.state))?;
        Ok(self.remote.access.reach_instance(&self.remote.ssh, address, id, "worker"))
    }

    async fn await_ssh(&self, id: &str) -> Result<Agent> {
        let mut limit = Instant::now() + QUIET_BOOT.min(self.fleet.plan.shared().ready_timeout.duration() / 2);
        let reach = || async {
            let (agent, _turn) = (self.agent(id)?, LOGINS.acquire().await?);
            agent.living().await.map(|_| agent)
        };
        let is_early = |error: &anyhow::Error| {
            if is_denial(error) {
                limit = limit.min(Instant::now() + QUIET_DENIAL);
            }
            Instant::now() < limit
        };
        reach
            .retry(repeat(self.fleet.poll_period()))
            .when(is_early)
            .await
            .map_err(|error| anyhow!(explain_login(&error)))
    }

    async fn start_worker(&self, agent: &Agent, worker: &PoolWorker) -> Result<Started> {
        let _turn = LOGINS.acquire().await?;
        await_user_data(&self.fleet.plan, agent).await?;
        self.remote.access.binary()?.install(agent).await?;
        let ahead = self.remote.access.measure_clock(agent).await?;
        self.remote.start(agent, &NewWorker { id: &worker.id, started: worker.started, ahead, seats: 0 }).await
    }

    /// Terminates the instance if its worker has ended, and says whether it had.
    async fn retire_if_idle(&self, id: &str) -> Result<bool> {
        let agent = self.agent(id)?;
        if agent.is_alive(id).await? {
            return Ok(false);
        }
        if let Err(error) = self.remote.fetch_logs(&agent).await {
            self.recorder.notice(&format!("the last logs of {id} could not be fetched: {error:#}"))?;
        }
        self.fleet.terminate(&[id]).await.map(|()| true)
    }

    /// A drained worker ends, but its instance would go on costing money.
    fn watch_draining(&self, living: &[Resource]) {
        for file in fs::read_dir(&self.draining).into_iter().flatten().flatten() {
            let id = file.file_name().to_string_lossy().into_owned();
            if living.iter().any(|instance| instance.id == id) && self.watched.borrow_mut().insert(id.clone()) {
                let pool = self.clone();
                tokio::task::spawn_local(async move {
                    // Again, as the first signal may not have arrived, and the controller sends no second.
                    _ = async { pool.agent(&id)?.signal(&id, WorkerSignal::Drain.into()).await }.await;
                    if let Ok(true) = pool.retire_if_idle(&id).await {
                        _ = fs::remove_file(file.path());
                    }
                    pool.watched.borrow_mut().remove(&id);
                });
            }
        }
    }
}

#[async_trait(?Send)]
impl Pool for Ec2Pool {
    fn poll_period(&self) -> Duration {
        self.fleet.poll_period()
    }

    async fn check(&self) -> Result<()> {
        self.remote.access.binary()?.check().await?;
        self.remote.access.check_ssh_files(&self.fleet.plan.ssh)?;
        self.fleet.check_account().await?;
        Ok(self.fleet.refresh().await?)
    }

    async fn list(&self) -> Result<Vec<PoolWorker>> {
        self.fleet.refresh().await?;
        let living = self.fleet.living();
        if !self.recorder.folder.has_ended() {
            self.watch_draining(&living);
        }
        Ok(living.iter().map(|instance| self.pool_worker(instance)).collect())
    }

    async fn signal(&self, worker: &WorkerId, signal: WorkerSignal) -> Result<()> {
        let id = worker.as_str();
        if self.fleet.plan.start_by == StartBy::UserData {
            bail!("a worker can only be drained or paused over SSH, and pool.start_by is user-data");
        }
        if self.fleet.described(id).is_none() {
            self.fleet.refresh().await?;
        }
        let sent = async { self.agent(id)?.signal(id, signal.into()).await }.await;
        if sent.is_err() && self.list().await?.iter().all(|listed| listed.id != *worker) {
            return Ok(());
        }
        if signal == WorkerSignal::Drain {
            document::write_bytes(&self.draining.join(id), b"")?;
        }
        sent
    }

    async fn kill(&self, workers: &[WorkerId]) -> Result<()> {
        self.fleet.terminate(&workers.iter().map(WorkerId::as_str).collect::<Vec<_>>()).await
    }

    async fn fetch_logs(&self) -> Result<Vec<String>> {
        if self.fleet.plan.start_by == StartBy::UserData {
            return Ok(Vec::new());
        }
        self.fleet.refresh().await?;
        // An instance whose clock nobody has read never had a worker.
        let (living, measured) = (self.fleet.living(), self.recorder.folder.clock_offsets()?);
        let fetch = async |instance: &Resource| {
            let fetched = async { self.remote.fetch_logs(&self.agent(&instance.id)?).await }.await;
            Some(format!("{}: {:#}", instance.id, fetched.err()?))
        };
        let started = living.iter().filter(|instance| measured.contains_key(&instance.id));
        Ok(in_parallel(started.map(fetch)).await.into_iter().flatten().collect())
    }

    async fn release_all(&self) -> Result<Vec<String>> {
        self.fleet.sweep(Scope::Workers).await
    }

    fn launcher(self: Rc<Self>) -> Option<Rc<dyn Launcher>> {
        Some(self)
    }
}

#[async_trait(?Send)]
impl Launcher for Ec2Pool {
    async fn launch(&self, count: u32) -> Result<Grant> {
        let script = (self.fleet.plan.start_by == StartBy::UserData).then(|| user_data::worker_script(&self.remote));
        let (instances, shortage) = self.fleet.launch(count, script.transpose()?).await?;
        Ok(Grant { workers: instances.iter().map(|instance| self.pool_worker(instance)).collect(), shortage })
    }

    async fn provision(&self, worker: &PoolWorker) -> Result<()> {
        if self.fleet.plan.start_by == StartBy::UserData {
            return Ok(());
        }
        let id = worker.id.as_str();
        match self.start_worker(&self.await_ssh(id).await?, worker).await {
            Err(error) if error.is::<Unfit>() => {
                self.recorder.record(Event::LaunchRefused { cause: format!("{error:#}"), shortage: false })?;
                return self.fleet.terminate(&[id]).await;
            }
            Ok(Started::Running) => tokio::time::sleep(FIRST_LOOK).await,
            other => _ = other?,
        }
        // Its instance may well have been killed meanwhile.
        if let Ok(true) = self.retire_if_idle(id).await {
            let log = fs::read_to_string(self.recorder.folder.file(&format!("logs/{id}.log"))).unwrap_or_default();
            if let Some(last_words) = log.lines().last() {
                self.recorder.notice(&format!("worker {id} ended at once: {last_words}"))?;
            }
        }
        Ok(())
    }
}

//! Workers on a list of SSH hosts. The hosts themselves know which workers they have, and who leases their seats.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, Shared, join_all};
use tokio::sync::Semaphore;
use tokio::task::spawn_local;

use super::access::{in_parallel, plain_name};
use super::remote_workers::{NewWorker, RemoteWorkers};
use super::{Grant, Launcher, Pool, PoolWorker, WorkerSignal};
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::{Span, Time, WorkerId};
use crate::plan::pool::hosts::HostsPlan;
use crate::store::document;
use crate::sys::clock;
use crate::sys::exit::Exit;
use crate::sys::identity::unique;
use crate::sys::remote::{Agent, Started};

/// In the run's folder.
pub const MARKERS_DIR: &str = "hosts";
/// How long `list` waits for a host that answered last time, and for one that has not been asked yet.
const PATIENCE: Duration = Duration::from_secs(2);
const FIRST_PATIENCE: Duration = Duration::from_secs(15);
static PROBES: Semaphore = Semaphore::const_new(64);

struct Host {
    name: String,
    seats: u32,
    agent: Agent,
    /// Exists while the run may have something on the host.
    marker: PathBuf,
    /// As last heard.
    workers: RefCell<BTreeMap<WorkerId, Time>>,
    /// Workers that could not be killed because the host did not answer. They are killed when it does.
    condemned: RefCell<BTreeSet<WorkerId>>,
    /// Counts this process's changes to `workers`, which an answer that was under way must not undo.
    changes: Cell<u64>,
    probe: RefCell<Option<Shared<LocalBoxFuture<'static, ()>>>>,
    /// Why the host did not answer last time.
    trouble: RefCell<Option<String>>,
    /// How far its clock is ahead, once it has the binary.
    ahead: Cell<Option<Span>>,
    /// Whether the last try to start a worker there failed.
    refused: Cell<bool>,
}

impl Host {
    async fn ask(&self) -> Result<()> {
        let _turn = PROBES.acquire().await?;
        let condemned = self.condemned.borrow().clone();
        if !condemned.is_empty() {
            self.agent.kill(&condemned.iter().map(WorkerId::as_str).collect::<Vec<_>>()).await?;
            self.condemned.borrow_mut().retain(|worker| !condemned.contains(worker));
        }
        let changes = self.changes.get();
        let living = self.agent.living().await?;
        if changes == self.changes.get() {
            self.workers.replace(living.into_iter().map(|(name, started)| (WorkerId::new(name), started)).collect());
        }
        Ok(())
    }

    /// Asks in the background, so that a dead host holds nobody up.
    async fn refresh(self: &Rc<Self>) {
        let earlier = self.probe.borrow().clone();
        let patience = if earlier.is_some() { PATIENCE } else { FIRST_PATIENCE };
        let probe = earlier.filter(|probe| probe.clone().now_or_never().is_none()).unwrap_or_else(|| {
            let host = self.clone();
            let ask = async move { _ = host.trouble.replace(host.ask().await.err().map(|error| format!("{error:#}"))) };
            spawn_local(ask).map(drop).boxed_local().shared()
        });
        self.probe.replace(Some(probe.clone()));
        if self.trouble.borrow().is_none() && tokio::time::timeout(patience, probe).await.is_err() {
            self.trouble.replace(Some(format!("{} is slow to answer", self.name)));
        }
    }

    fn change(&self, change: impl FnOnce(&mut BTreeMap<WorkerId, Time>)) {
        self.changes.update(|count| count + 1);
        change(&mut self.workers.borrow_mut());
    }

    fn owns(&self, worker: &WorkerId) -> bool {
        worker.as_str().rsplit_once('-').is_some_and(|(host, _)| host == plain_name(&self.name))
    }

    fn pool_worker(&self, id: &WorkerId, started: Time) -> PoolWorker {
        PoolWorker { id: id.clone(), host: Some(self.name.clone()), started }
    }
}

pub struct HostsPool {
    remote: RemoteWorkers,
    is_launched_elsewhere: bool,
    hosts: Vec<Rc<Host>>,
}

impl HostsPool {
    pub(super) fn new(plan: &HostsPlan, remote: RemoteWorkers, is_launched_elsewhere: bool) -> Result<Self> {
        let markers = remote.access.recorder.folder.dir(MARKERS_DIR)?;
        let host = |(name, seats): (&str, u32)| Host {
            name: name.to_owned(),
            seats,
            agent: remote.access.reach_host(&remote.ssh, name, &plain_name(name)),
            marker: markers.join(plain_name(name)),
            workers: RefCell::default(),
            condemned: RefCell::default(),
            changes: Cell::new(0),
            probe: RefCell::default(),
            trouble: RefCell::default(),
            ahead: Cell::new(None),
            refused: Cell::new(false),
        };
        Ok(Self { hosts: plan.seats().into_iter().map(host).map(Rc::new).collect(), remote, is_launched_elsewhere })
    }

    /// A controller on another machine keeps its markers there, and our copies may be late.
    fn may_be_used(&self, host: &Host) -> bool {
        host.marker.exists() || self.is_launched_elsewhere
    }

    async fn start_worker(&self, host: &Host) -> Result<PoolWorker> {
        let ahead = match host.ahead.get() {
            Some(ahead) => ahead,
            None => {
                // A host that was never reached must not keep a teardown from being proven.
                host.agent.living().await?;
                document::write_bytes(&host.marker, host.name.as_bytes())?;
                self.remote.access.binary()?.install(&host.agent).await?;
                self.remote.access.measure_clock(&host.agent).await?
            }
        };
        let (id, started) = (WorkerId::new(unique(&plain_name(&host.name))), clock::now());
        host.ahead.set(None);
        let outcome = self.remote.start(&host.agent, &NewWorker { id: &id, started, ahead, seats: host.seats }).await?;
        host.ahead.set(Some(ahead));
        if outcome == Started::Full {
            bail!("{} is leased by another run", host.name);
        }
        host.change(|workers| _ = workers.insert(id.clone(), started));
        Ok(host.pool_worker(&id, started))
    }

    async fn kill_on(&self, host: &Host, victims: &[WorkerId]) -> Result<()> {
        let victims: Vec<&WorkerId> = victims.iter().filter(|worker| host.owns(worker)).collect();
        if victims.is_empty() {
            return Ok(());
        }
        let killed = host.agent.kill(&victims.iter().map(|worker| worker.as_str()).collect::<Vec<_>>()).await;
        if killed.is_err() {
            host.condemned.borrow_mut().extend(victims.iter().map(|&worker| worker.clone()));
        }
        host.change(|workers| workers.retain(|worker, _| !victims.contains(&worker)));
        killed
    }
}

#[async_trait(?Send)]
impl Pool for HostsPool {
    fn poll_period(&self) -> Duration {
        Duration::from_millis(500).max(Duration::from_millis(20) * self.hosts.len() as u32)
    }

    async fn check(&self) -> Result<()> {
        let mut names = BTreeMap::new();
        for host in &self.hosts {
            if let Some(other) = names.insert(plain_name(&host.name), &host.name) {
                let cause =
                    format!("hosts {other} and {} differ only in punctuation; give one an SSH alias", host.name);
                return Err(Exit::Usage.because(cause));
            }
        }
        self.remote.access.binary()?.check().await
    }

    async fn list(&self) -> Result<Vec<PoolWorker>> {
        let in_use: Vec<&Rc<Host>> = self.hosts.iter().filter(|host| self.may_be_used(host)).collect();
        join_all(in_use.iter().map(|host| host.refresh())).await;
        let mut workers = Vec::new();
        for host in in_use {
            workers.extend(host.workers.borrow().iter().map(|(id, &started)| host.pool_worker(id, started)));
        }
        workers.shared_sort_by(|a, b| (a.started, &a.id).cmp(&(b.started, &b.id)));
        Ok(workers)
    }

    async fn signal(&self, worker: &WorkerId, signal: WorkerSignal) -> Result<()> {
        let host = self.hosts.iter().find(|host| host.owns(worker)).ok_or_else(|| anyhow!("no host has {worker}"))?;
        host.agent.signal(worker.as_str(), signal.into()).await
    }

    async fn kill(&self, workers: &[WorkerId]) -> Result<()> {
        in_parallel(self.hosts.iter().map(|host| self.kill_on(host, workers))).await.into_iter().collect()
    }

    async fn fetch_logs(&self) -> Result<Vec<String>> {
        let in_use = self.hosts.iter().filter(|host| self.may_be_used(host));
        let fetched = in_parallel(in_use.map(|host| self.remote.fetch_logs(&host.agent))).await;
        Ok(fetched.into_iter().filter_map(|fetched| Some(format!("{:#}", fetched.err()?))).collect())
    }

    async fn release_all(&self) -> Result<Vec<String>> {
        let release = async |host: &Rc<Host>| match host.agent.release().await {
            Ok(()) => {
                host.change(BTreeMap::clear);
                _ = fs::remove_file(&host.marker);
                None
            }
            Err(error) => host.marker.exists().then(|| format!("any workers on {} ({error:#})", host.name)),
        };
        let in_use = self.hosts.iter().filter(|host| self.may_be_used(host));
        Ok(in_parallel(in_use.map(release)).await.into_iter().flatten().collect())
    }

    fn launcher(self: Rc<Self>) -> Option<Rc<dyn Launcher>> {
        Some(self)
    }
}

#[async_trait(?Send)]
impl Launcher for HostsPool {
    /// Each round gives one worker to each of the emptiest hosts.
    async fn launch(&self, count: u32) -> Result<Grant> {
        let mut failures: BTreeMap<&str, String> =
            self.hosts.iter().filter_map(|host| Some((host.name.as_str(), host.trouble.borrow().clone()?))).collect();
        let (mut launched, load) = (Vec::new(), |host: &Host| host.workers.borrow().len());
        while launched.len() < count as usize {
            let has_room = |host: &&Rc<Host>| load(host) < host.seats as usize && !failures.contains_key(&*host.name);
            let mut round: Vec<&Rc<Host>> = self.hosts.iter().filter(has_room).collect();
            if round.is_empty() {
                let causes: Vec<String> = failures.into_values().take(5).collect();
                let shortage =
                    if causes.is_empty() { "every host's seats are taken".into() } else { causes.join("; ") };
                return Ok(Grant { workers: launched, shortage: Some(shortage) });
            }
            if round.iter().any(|host| !host.refused.get()) {
                round.retain(|host| !host.refused.get());
            }
            round.shared_sort_by_key(|host| load(host));
            round.truncate(count as usize - launched.len());
            let starts = round.into_iter().map(|host| async move { (host, self.start_worker(host).await) });
            for (host, started) in in_parallel(starts).await {
                host.refused.set(started.is_err());
                match started {
                    Ok(worker) => launched.push(worker),
                    Err(error) => _ = failures.insert(&host.name, format!("{error:#}")),
                }
            }
        }
        Ok(Grant { workers: launched, shortage: None })
    }
}

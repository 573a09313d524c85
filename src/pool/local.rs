//! Workers as processes on this machine.

use std::cell::{Cell, RefCell};
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use futures_util::future::join_all;
use rustc_hash::FxHashSet;
use rustix::process::Signal;

use super::{Grant, Launcher, Pool, PoolWorker, WorkerSignal};
use crate::engine::model::WorkerId;
use crate::engine::model::distribution::Distribution;
use crate::engine::model::random::Draw;
use crate::plan::pool::local::LocalPlan;
use crate::store::Recorder;
use crate::sys::detached::{Detached, own_command};
use crate::sys::identity::host_name;

pub struct LocalPool {
    recorder: Rc<Recorder>,
    boot: Distribution,
    working_dir: PathBuf,
    settings_file: &'static str,
    locks: PathBuf,
    /// Workers are numbered from 1, and a number is never used again.
    last_number: Cell<u32>,
    dead: RefCell<FxHashSet<u32>>,
}

fn worker_id(number: u32) -> WorkerId {
    WorkerId::new(format!("w{number}"))
}

impl LocalPool {
    pub fn new(
        plan: &LocalPlan,
        recorder: Rc<Recorder>,
        working_dir: PathBuf,
        settings_file: &'static str,
    ) -> Result<Self> {
        Ok(Self {
            locks: recorder.folder.dir("nodes")?,
            recorder,
            boot: plan.shared().boot,
            working_dir,
            settings_file,
            last_number: Cell::new(0),
            dead: RefCell::default(),
        })
    }

    fn process(&self, worker: &WorkerId) -> Detached {
        Detached::at(self.locks.join(format!("{worker}.lock")))
    }

    fn start_worker(&self) -> Result<PoolWorker> {
        let number = self.last_number.get() + 1;
        self.last_number.set(number);
        let (id, folder) = (worker_id(number), &self.recorder.folder);
        let boot = self.boot.drawn(Draw::new(folder.manifest.info.seed, "boot").of(number.into()));
        let mut command = own_command()?;
        command.arg("keep-worker").arg(folder.file(self.settings_file)).arg(folder.path());
        command.args([id.as_str(), "--boot", &folder.manifest.info.speed.to_real(boot).to_string()]);
        command.current_dir(&self.working_dir);
        let started = self.process(&id).start_keeper(command, &folder.dir("logs")?.join(format!("{id}.log")))?;
        Ok(PoolWorker { id, host: Some(host_name()), started })
    }
}

#[async_trait(?Send)]
impl Pool for LocalPool {
    fn poll_period(&self) -> Duration {
        Duration::from_millis(5)
    }

    async fn list(&self) -> Result<Vec<PoolWorker>> {
        let number =
            |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix('w')?.strip_suffix(".lock")?.parse().ok();
        let mut numbers: Vec<u32> = fs::read_dir(&self.locks)?.flatten().filter_map(number).collect();
        numbers.sort_unstable();
        self.last_number.update(|last| last.max(numbers.last().copied().unwrap_or(0)));
        let (mut dead, mut workers, host) = (self.dead.borrow_mut(), Vec::new(), host_name());
        numbers.retain(|number| !dead.contains(number));
        for number in numbers {
            let id = worker_id(number);
            match self.process(&id).started()? {
                Some(started) => workers.push(PoolWorker { id, host: Some(host.clone()), started }),
                None => _ = dead.insert(number),
            }
        }
        Ok(workers)
    }

    async fn signal(&self, worker: &WorkerId, signal: WorkerSignal) -> Result<()> {
        let signal = match signal {
            WorkerSignal::Drain => Signal::TERM,
            WorkerSignal::Pause => Signal::STOP,
            WorkerSignal::Wake => Signal::CONT,
            WorkerSignal::KillJob => Signal::USR2,
        };
        self.process(worker).signal(signal).await
    }

    async fn kill(&self, workers: &[WorkerId]) -> Result<()> {
        let processes: Vec<Detached> = workers.iter().map(|worker| self.process(worker)).collect();
        join_all(processes.iter().map(Detached::kill)).await.into_iter().collect()
    }

    async fn release_all(&self) -> Result<Vec<String>> {
        let end =
            async |PoolWorker { id, .. }| Some(format!("worker {id}: {:#}", self.process(&id).kill().await.err()?));
        Ok(join_all(self.list().await?.into_iter().map(end)).await.into_iter().flatten().collect())
    }

    fn launcher(self: Rc<Self>) -> Option<Rc<dyn Launcher>> {
        Some(self)
    }
}

#[async_trait(?Send)]
impl Launcher for LocalPool {
    async fn launch(&self, count: u32) -> Result<Grant> {
        let mut grant = Grant::default();
        for _ in 0..count {
            match self.start_worker() {
                Ok(worker) => grant.workers.push(worker),
                Err(error) if grant.workers.is_empty() => return Err(error),
                Err(error) => return Ok(Grant { shortage: Some(format!("{error:#}")), ..grant }),
            }
        }
        Ok(grant)
    }
}

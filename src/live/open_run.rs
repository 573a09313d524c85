//! A live run with its queue, pool and controller at hand.

use std::cell::Cell;
use std::fs::{File, TryLockError};
use std::rc::Rc;

use anyhow::{Context, Result};
use futures_util::future::join_all;

use super::run::LiveRun;
use super::supervisor::Supervisor;
use super::{pools, queues, services, supervisor};
use crate::engine::model::event::{EndCause, Event};
use crate::engine::model::{Span, Time, WorkerId};
use crate::pool::{Pool, WorkerSignal};
use crate::queue::Queue;
use crate::store::RunFolder;
use crate::sys::clock;
use crate::sys::exit::Exit;

const FOLLOW_PERIOD: Span = Span::secs(1);

pub struct OpenRun {
    pub run: Rc<LiveRun>,
    pub queue: Rc<Queue>,
    pub pool: Rc<dyn Pool>,
    pub controller: Box<dyn Supervisor>,
    /// Whether it is this process that holds the `DriverLock`.
    pub is_driver: bool,
    logs_followed: Cell<Time>,
}

impl OpenRun {
    pub async fn open(folder: RunFolder, role: &str) -> Result<Self> {
        let run = Rc::new(LiveRun::open(folder, role)?);
        let queue = Rc::new(queues::open(&run, role == "driver")?);
        let (pool, controller) = (pools::open(&run, &queue).await?, supervisor::open(&run)?);
        Ok(Self { pool, controller, queue, run, is_driver: role == "driver", logs_followed: Cell::default() })
    }

    pub fn owns_pool(&self) -> bool {
        self.run.plan.pool.capabilities().owns_workers
    }

    pub fn sees_pool(&self) -> bool {
        self.run.plan.pool.capabilities().sees_workers
    }

    /// Fetches the logs of workers on other machines now and then, where nothing else tells of them.
    pub async fn follow_logs(&self) {
        let (plan, pool) = (&self.run.plan, self.run.plan.pool.capabilities());
        let is_needed = (plan.depends_on_worker_logs() || plan.framework().is_some()) && !pool.is_on_this_machine;
        if is_needed && clock::now() - self.logs_followed.get() > FOLLOW_PERIOD {
            // A machine that is out of reach is named when the logs are fetched at the end.
            _ = self.pool.fetch_logs().await;
            self.logs_followed.set(clock::now());
        }
    }

    /// Records a worker as ended only once it is, though at the time of the signal.
    pub async fn kill(&self, workers: &[WorkerId], cause: EndCause) -> Result<()> {
        let at = clock::now();
        if self.run.plan.depends_on_worker_logs() && self.run.plan.pool.capabilities().rents_machines {
            // Their logs go with their machines, so they are stopped dead, and read, first.
            join_all(workers.iter().map(|worker| self.pool.signal(worker, WorkerSignal::Pause))).await;
            _ = self.pool.fetch_logs().await;
        }
        let killed = self.pool.kill(workers).await;
        let mut survivors = Vec::new();
        if killed.is_err() {
            survivors = [self.pool.list().await?, self.pool.targets().await?].concat();
        }
        let is_dead =
            |worker| self.pool.killed_at(worker).is_some() || survivors.iter().all(|machine| machine.id != *worker);
        let dead: Vec<&WorkerId> = workers.iter().filter(|&worker| is_dead(worker)).collect();
        for &worker in &dead {
            let at = self.pool.killed_at(worker).unwrap_or(at);
            self.run.recorder.record_at(at, Event::WorkerEnded { worker: worker.clone(), cause })?;
        }
        for released in join_all(dead.into_iter().map(|worker| self.queue.worker_gone(worker))).await {
            if let Err(error) = released {
                tracing::warn!("the queue was not told of a dead worker: {error:#}");
            }
        }
        killed
    }

    /// Brings every log that can be had into the run's folder. Returns what could not be fetched, and why.
    pub async fn fetch_logs(&self) -> Vec<String> {
        if !services::are_up(&self.run) {
            return Vec::new();
        }
        // A controller on another machine knows which workers were started.
        let from_machines = async { (self.controller.fetch_logs().await, self.pool.fetch_logs().await) };
        let (from_queue, (from_controller, from_pool), from_services) =
            tokio::join!(self.queue.collect_events(true), from_machines, services::fetch_logs(&self.run));
        let all = [from_pool, from_queue.map(|()| Vec::new()), from_controller.map(|()| Vec::new()), from_services];
        let sealed = self.run.folder.seal_logs().map(|()| Vec::new());
        all.into_iter()
            .chain([sealed])
            .flat_map(|failures| failures.unwrap_or_else(|error| vec![format!("{error:#}")]))
            .collect()
    }
}

/// Held by the one process that may launch a run or replay a workload on it.
pub struct DriverLock {
    _file: File,
}

impl DriverLock {
    const FILE: &str = "driver.lock";

    pub fn is_held(folder: &RunFolder) -> bool {
        File::open(folder.file(Self::FILE))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn take(folder: &RunFolder) -> Result<Self> {
        let path = folder.file(Self::FILE);
        let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        match file.try_lock() {
            Ok(()) => Ok(Self { _file: file }),
            Err(TryLockError::WouldBlock) => Err(Exit::Execution
                .because(format!("another epumgmt is driving run `{}`; wait for it, or interrupt it", folder.name()))),
            Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {}", path.display())),
        }
    }
}

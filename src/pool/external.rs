//! Workers that someone else starts. They are known by their heartbeats, and killed by the plan's command.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use futures_util::future::join_all;

use super::plan_commands::PlanCommands;
use super::{Launcher, Pool, PoolWorker, WorkerSignal};
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::{Span, Time, WorkerId};
use crate::plan::pool::external::ExternalPlan;
use crate::store::Recorder;
use crate::sys::clock;
use crate::sys::exit::Exit;

const DYING_TIME: Span = Span::secs(10);
/// A kill that takes longer than this is worth a note.
const PROMPT_KILL: Span = Span::secs(1);

/// A worker's latest heartbeat.
#[derive(Clone)]
pub struct Report {
    pub listed: PoolWorker,
    /// What the plan's commands call it.
    pub name: String,
    /// A batch system's node has none, and no heartbeat that could fall silent.
    pub pid: Option<u32>,
    pub draining: bool,
    /// On the worker's clock.
    pub sent: Time,
    /// When it arrived, or the last moment since at which none could have.
    pub heard: Time,
}

#[async_trait(?Send)]
pub trait Heartbeats {
    /// Of each worker that is taken to be alive.
    async fn latest(&self) -> Result<Vec<Report>>;

    fn period(&self) -> Span;

    /// How long a living worker is never silent.
    fn silence_of_the_dead(&self) -> Span;
}

pub(super) struct ExternalPool {
    plan: ExternalPlan,
    recorder: Rc<Recorder>,
    commands: PlanCommands,
    heartbeats: Box<dyn Heartbeats>,
    /// Every worker that has been heard.
    known: RefCell<BTreeMap<WorkerId, Report>>,
    killed: RefCell<BTreeMap<WorkerId, Time>>,
}

impl ExternalPool {
    pub fn new(
        plan: &ExternalPlan,
        recorder: Rc<Recorder>,
        commands: PlanCommands,
        heartbeats: Box<dyn Heartbeats>,
    ) -> Self {
        Self {
            plan: plan.clone(),
            recorder,
            commands,
            heartbeats,
            known: RefCell::default(),
            killed: RefCell::default(),
        }
    }

    /// Oldest first.
    async fn workers(&self) -> Result<Vec<Report>> {
        let mut workers = self.heartbeats.latest().await?;
        workers.retain(|worker| !self.killed.borrow().contains_key(&worker.listed.id));
        workers.shared_sort_by_key(|worker| worker.listed.started);
        self.known.borrow_mut().extend(workers.iter().map(|worker| (worker.listed.id.clone(), worker.clone())));
        Ok(workers)
    }

    async fn kill_one(&self, id: &WorkerId) -> Result<()> {
        let command = self.plan.kill.as_ref().context("the plan has no pool.kill command")?;
        let (worker, began) = (self.known.borrow().get(id).cloned(), clock::now());
        let values = [
            ("EPUMGMT_WORKER", worker.as_ref().map_or_else(|| id.to_string(), |worker| worker.name.clone())),
            ("EPUMGMT_WORKER_HOST", worker.as_ref().and_then(|worker| worker.listed.host.clone()).unwrap_or_default()),
            (
                "EPUMGMT_WORKER_PID",
                worker.as_ref().and_then(|worker| Some(worker.pid?.to_string())).unwrap_or_default(),
            ),
        ];
        self.commands.run("pool.kill", command, &values).await?;
        if worker.is_some_and(|worker| worker.pid.is_some()) {
            let (returned, heard) = (clock::now(), self.await_silence(id).await?);
            // The command may return before the worker dies, or long after.
            let died = heard.map_or(began, |heard| returned.clamp(heard, heard + self.heartbeats.period()).max(began));
            self.killed.borrow_mut().insert(id.clone(), died);
            if died - began > PROMPT_KILL {
                let seconds = (died - began).seconds();
                self.recorder.notice(&format!("pool.kill took about {seconds:.0} s to end a worker"))?;
            }
        }
        Ok(())
    }

    /// A kill command can exit with 0 and have killed nothing. Returns when the worker was last heard.
    async fn await_silence(&self, id: &WorkerId) -> Result<Option<Time>> {
        let (limit, mut last) = (clock::now() + DYING_TIME, None::<Report>);
        loop {
            let workers = self.heartbeats.latest().await?;
            let Some(worker) = workers.into_iter().find(|worker| worker.listed.id == *id) else {
                return Ok(last.map(|last| last.heard));
            };
            // `heard` also moves on while the broker lets no heartbeat through.
            last.take_if(|last| last.sent != worker.sent);
            let heard = last.get_or_insert(worker).heard;
            if heard > limit {
                bail!("worker {id} still sends heartbeats {DYING_TIME} after pool.kill");
            }
            if clock::now() - heard > self.heartbeats.silence_of_the_dead() {
                return Ok(Some(heard));
            }
            tokio::time::sleep(self.poll_period()).await;
        }
    }
}

#[async_trait(?Send)]
impl Pool for ExternalPool {
    fn poll_period(&self) -> Duration {
        Duration::from_millis(200)
    }

    async fn prepare(&self) -> Result<()> {
        if let Some(command) = &self.plan.kill {
            self.commands.check("pool.kill", command).await?;
        }
        if let Some(command) = &self.plan.list {
            let advice =
                |error| Exit::Usage.because(format!("{error:#}\nit must exit with 0, even if it finds no workers"));
            self.commands.run("pool.list", command, &[]).await.map_err(advice)?;
        }
        Ok(())
    }

    async fn list(&self) -> Result<Vec<PoolWorker>> {
        Ok(self.workers().await?.into_iter().map(|worker| worker.listed).collect())
    }

    async fn targets(&self) -> Result<Vec<PoolWorker>> {
        let Some(command) = &self.plan.list else { return self.list().await };
        let workers = self.workers().await?;
        let listing = self.commands.run("pool.list", command, &[]).await?;
        let listing = listing.text();
        let names: Vec<&str> = listing.lines().map(str::trim).filter(|name| !name.is_empty()).collect();
        let is_listed = |worker: &Report| names.contains(&worker.name.as_str());
        if let Some(worker) = workers.iter().rfind(|worker| !worker.draining).filter(|_| !workers.iter().any(is_listed))
        {
            self.recorder.notice(&format!(
                "pool.list names none of the workers that report, such as `{}`; give each `epumgmt worker` the \
                 --name that it is listed by",
                worker.name
            ))?;
        }
        let listed = |name: &str| match workers.iter().rfind(|worker| worker.name == name) {
            Some(worker) => worker.listed.clone(),
            // It has not reported yet.
            None => PoolWorker { id: WorkerId::new(name), host: None, started: clock::now() },
        };
        Ok(names.iter().copied().map(listed).collect())
    }

    async fn signal(&self, _worker: &WorkerId, _signal: WorkerSignal) -> Result<()> {
        bail!("the workers of an external pool can only be killed")
    }

    async fn kill(&self, workers: &[WorkerId]) -> Result<()> {
        join_all(workers.iter().map(|worker| self.kill_one(worker))).await.into_iter().collect()
    }

    fn killed_at(&self, worker: &WorkerId) -> Option<Time> {
        self.killed.borrow().get(worker).copied()
    }

    async fn release_all(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn launcher(self: Rc<Self>) -> Option<Rc<dyn Launcher>> {
        None
    }
}

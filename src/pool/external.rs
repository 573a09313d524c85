//! Workers that someone else starts. They are known by their heartbeats, and killed by the plan's command.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use futures_util::future::join_all;

use super::{Grant, Machine, Pool, WorkerSignal};
use crate::clock;
use crate::live_run::LiveRun;
use crate::model::{NodeId, Span};
use crate::plan::pool::ExternalPlan;
use crate::queue::{Heartbeat, Queue};
use crate::remote::{Invocation, Output, Shell};

const DYING_TIME: Span = Span::secs(10);

/// Runs one of the plan's shell commands where the run was launched. `values` are its `$1`, `$2`, … and also
/// environment variables; they are never pasted into it.
pub async fn run_plan_command(run: &LiveRun, key: &str, command: &str, values: &[(&str, String)]) -> Result<Output> {
    // A scaler that the command starts in the background would hold a pipe open, so output goes through files.
    let (stdout, stderr) = (tempfile::NamedTempFile::new()?, tempfile::NamedTempFile::new()?);
    let paths =
        [run.surroundings.working_dir.as_path(), stdout.path(), stderr.path()].map(|path| path.to_string_lossy());
    let script = r#"cd "$1" && exec >"$2" 2>"$3" </dev/null && shift 3 && exec sh -c "$@""#;
    let mut invocation =
        Invocation::script(script).args(paths).args([command, key]).env("EPUMGMT_RUN", run.folder.name().as_str());
    for (name, value) in values {
        invocation = invocation.arg(value).env(name, value);
    }
    let mut output = Shell::Local.run(&invocation).await.with_context(|| format!("the plan's {key} failed"))?;
    output.stdout = std::fs::read(stdout.path())?;
    output.stderr += &String::from_utf8_lossy(&std::fs::read(stderr.path())?);
    output.success().with_context(|| format!("the plan's {key} failed"))
}

pub struct ExternalPool {
    run: Rc<LiveRun>,
    plan: ExternalPlan,
    queue: Rc<dyn Queue>,
    /// Every worker that `list` has seen.
    known: RefCell<BTreeMap<NodeId, Heartbeat>>,
}

impl ExternalPool {
    pub fn new(run: Rc<LiveRun>, plan: ExternalPlan, queue: Rc<dyn Queue>) -> Self {
        Self { run, plan, queue, known: RefCell::default() }
    }

    async fn kill_one(&self, node: &NodeId) -> Result<()> {
        let command = self.plan.kill.as_ref().context("the plan has no pool.kill command")?;
        let worker = self.known.borrow().get(node).cloned();
        let values = [
            ("EPUMGMT_WORKER", worker.as_ref().map_or_else(|| node.to_string(), |worker| worker.name.clone())),
            ("EPUMGMT_WORKER_HOST", worker.as_ref().and_then(|worker| worker.host.clone()).unwrap_or_default()),
            (
                "EPUMGMT_WORKER_PID",
                worker.as_ref().and_then(|worker| Some(worker.pid?.to_string())).unwrap_or_default(),
            ),
        ];
        run_plan_command(&self.run, "pool.kill", command, &values).await?;
        // A batch system's node has no process of ours, and so no heartbeat to fall silent.
        if worker.is_some_and(|worker| worker.pid.is_some()) { self.await_silence(node).await } else { Ok(()) }
    }

    /// A kill command can exit with 0 and have killed nothing.
    async fn await_silence(&self, node: &NodeId) -> Result<()> {
        let (silence, limit) = (self.run.plan.controller.heartbeat.times(3.0), clock::now() + DYING_TIME);
        loop {
            let workers = self.queue.observe().await?.workers;
            match workers.iter().find(|worker| worker.beat.node == *node).map(|worker| worker.heard) {
                Some(heard) if heard > limit => {
                    bail!("worker {node} still sends heartbeats {DYING_TIME} after pool.kill")
                }
                Some(heard) if clock::now() - heard < silence => tokio::time::sleep(self.poll_period()).await,
                _ => return Ok(()),
            }
        }
    }
}

#[async_trait(?Send)]
impl Pool for ExternalPool {
    fn poll_period(&self) -> Duration {
        Duration::from_millis(200)
    }

    async fn list(&self) -> Result<Vec<Machine>> {
        let mut workers: Vec<Heartbeat> =
            self.queue.observe().await?.workers.into_iter().map(|worker| worker.beat).collect();
        workers.sort_by_key(|worker| worker.started);
        self.known.borrow_mut().extend(workers.iter().map(|worker| (worker.node.clone(), worker.clone())));
        let machine = |worker: &Heartbeat| Machine {
            id: worker.node.clone(),
            host: worker.host.clone(),
            started: worker.started,
        };
        let Some(command) = &self.plan.list else { return Ok(workers.iter().map(machine).collect()) };
        let listing = run_plan_command(&self.run, "pool.list", command, &[]).await?;
        let listed = |name: &str| match workers.iter().rfind(|worker| worker.name == name) {
            Some(worker) => machine(worker),
            // It has not reported yet.
            None => Machine { id: NodeId::new(name), host: None, started: clock::now() },
        };
        Ok(listing.text().lines().map(str::trim).filter(|name| !name.is_empty()).map(listed).collect())
    }

    async fn launch(&self, _count: u32) -> Result<Grant> {
        bail!("an external pool is scaled by someone else")
    }

    async fn signal(&self, _node: &NodeId, _signal: WorkerSignal) -> Result<()> {
        bail!("the workers of an external pool can only be killed")
    }

    async fn kill(&self, nodes: &[NodeId]) -> Result<()> {
        join_all(nodes.iter().map(|node| self.kill_one(node))).await.into_iter().collect()
    }

    async fn release_all(&self) -> Result<Option<Vec<String>>> {
        Ok(None)
    }
}

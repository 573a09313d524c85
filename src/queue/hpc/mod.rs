//! Slurm and Torque as queues. The batch system runs the jobs, and polls of it become the run's events.

mod agent;
mod cancel;
mod cluster;
mod collector;
mod keeper;
mod labels;
mod logged_jobs;
mod node_owners;
mod poll;
mod slurm;
mod submit;
mod submit_log;
mod system;
mod torque;
mod torque_logs;

use std::cell::Cell;
use std::fs::File;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use futures_util::future::join_all;
use tokio::sync::Mutex;

pub use self::agent::NodeAgent;
use self::cluster::Cluster;
use self::collector::Collector;
pub use self::keeper::keep_node;
use self::labels::{ArrayName, Stage, Tag};
use self::poll::Poller;
use self::system::{Kind, Phase};
pub use self::torque_logs::{LogCopy, fetch_torque_logs};
use super::{Batch, Queue, QueueState, Unknowable, WorkSource};
use crate::engine::model::{Speed, Time, WorkerId};
use crate::engine::workload::Workload;
use crate::live::run::LiveRun;
use crate::plan::pool::PoolPlan;
use crate::plan::queue::QueuePlan;
use crate::sys::clock;
use crate::sys::exit::Exit;

const LOCK_CHECK: Duration = Duration::from_millis(50);

pub fn open(run: &Rc<LiveRun>) -> Result<Rc<dyn Queue>> {
    let cluster = match &run.plan.queue {
        QueuePlan::Slurm(plan) => Cluster::new(run.clone(), Kind::Slurm, plan.clone()),
        QueuePlan::Torque(plan) => Cluster::new(run.clone(), Kind::Torque, plan.clone()),
        other => bail!("the {} queue is no batch system", other.kind().name()),
    };
    let collector = Mutex::new(Collector::new(&cluster));
    Ok(Rc::new(BatchQueue {
        cluster,
        collector,
        poller: Poller::default(),
        submitting: Mutex::new(()),
        last_submit: Cell::default(),
    }))
}

struct BatchQueue {
    cluster: Cluster,
    poller: Poller,
    collector: Mutex<Collector>,
    submitting: Mutex<()>,
    last_submit: Cell<Time>,
}

impl BatchQueue {
    /// What the plan cannot mean for this batch system and pool.
    fn misfit(&self) -> Option<String> {
        let Cluster { plan, run, system, kind, .. } = &self.cluster;
        let is_reserved = |flag: &&String| {
            system.reserved_flags().iter().any(|reserved| match flag.strip_prefix(reserved) {
                Some(rest) => rest.is_empty() || rest.starts_with('=') || reserved.len() == 2,
                None => false,
            })
        };
        let (is_local, is_elastic) = (matches!(run.plan.pool, PoolPlan::Local(_)), self.cluster.is_elastic());
        let (names, wanted) =
            (plan.node_names().map_or(1, |names| names.len()), run.plan.controller.policy.initial_size());
        Some(if let Some(flag) = plan.flags.iter().find(is_reserved) {
            format!("queue.flags may not hold `{flag}`, with which epumgmt could not follow its jobs")
        } else if *kind == Kind::Slurm && (plan.torque_home.is_some() || plan.zone.is_some()) {
            "queue.torque_home and queue.zone are for Torque".to_owned()
        } else if !is_elastic && plan.daemon.is_some() {
            "queue.daemon is for a pool that epumgmt owns".to_owned()
        } else if is_elastic && !is_local && plan.nodes.is_some() {
            "queue.nodes is for local and external pools; other machines join under their host names".to_owned()
        } else if matches!(&run.plan.pool, PoolPlan::Hosts(pool) if pool.seats().iter().any(|&(_, seats)| seats > 1)) {
            "a host is one batch node, so it has one worker; set pool.slots instead".to_owned()
        } else if is_local && names < wanted as usize {
            format!(
                "{wanted} local workers need as many node names in queue.nodes; to use the cluster's own nodes, write \
                 `pool: {{type: external}}` and `controller: {{policy: {{type: external}}}}`"
            )
        } else {
            return None;
        })
    }

    /// Closes, or warns of, whatever would keep the jobs from waiting for the run's own workers.
    async fn clear_the_way(&self) -> Result<()> {
        let Cluster { plan, system, kind, run, .. } = &self.cluster;
        let nodes = system.nodes().await?;
        // Slurm gives jobs to a cloud node that is powered down, and then waits for someone to start it.
        for name in plan.node_names().filter(|_| *kind == Kind::Slurm).unwrap_or_default() {
            if nodes.iter().all(|node| node.name != name || agent::may_take(node, self.cluster.run_id())) {
                system.evict_node(&name).await?;
            }
        }
        match nodes.iter().find(|node| node.in_queue && node.responds && !node.closed) {
            Some(node) => run.recorder.notice(&format!(
                "{} already has nodes, such as {}, that may take the run's jobs and are not counted as its workers",
                kind.name(),
                node.name
            )),
            None if nodes.is_empty() && *kind == Kind::Torque => run.recorder.notice(
                "Torque has no nodes, and while it has none pbs_sched deletes jobs that ask for `nodes`; \
                 create one that never gets a mom, with `qmgr -c 'create node NAME'`",
            ),
            None => Ok(()),
        }
    }

    /// Returns once no process of the run is retiring a node. Torque stops listing a node seconds before it has
    /// deleted it, and one that is made under the same name in between never comes up.
    async fn await_retirements(&self) -> Result<()> {
        let (file, limit) = (self.retiring_file()?, clock::now() + self.cluster.plan.timeout);
        while file.try_lock().is_err() && clock::now() < limit {
            tokio::time::sleep(LOCK_CHECK).await;
        }
        Ok(())
    }

    /// Each retirement holds a shared lock on it.
    fn retiring_file(&self) -> Result<File> {
        let path = self.cluster.run.folder.file("batch-retiring.lock");
        File::create(&path).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Retires the run's nodes that `is_dead` picks, except where a new worker is taking over the name.
    async fn retire(&self, is_dead: impl Fn(&Tag) -> bool) -> Result<()> {
        let (cluster, mut claimed, under_way) = (&self.cluster, Vec::new(), self.retiring_file()?);
        under_way.lock_shared()?;
        let dead_nodes = async || -> Result<Vec<(String, Tag)>> {
            let nodes = cluster.system.nodes().await?;
            let tagged =
                nodes.iter().filter_map(|node| Some((node.name.clone(), node_owners::own_tag(cluster, node)?.clone())));
            Ok(tagged.filter(|(_, tag)| is_dead(tag) && (tag.stage != Stage::Left || tag.made)).collect())
        };
        for (name, _) in dead_nodes().await? {
            claimed.extend(agent::claim(cluster.run.folder.path(), &name)?.map(|claim| (name, claim)));
        }
        if claimed.is_empty() {
            return Ok(());
        }
        // Again, as another process may have been at it until the claim.
        let mut dead = dead_nodes().await?;
        dead.retain(|(name, _)| claimed.iter().any(|(held, _)| held == name));
        let retired = join_all(dead.iter().map(|(name, tag)| agent::retire(&*cluster.system, name, tag))).await;
        self.poller.invalidate();
        retired.into_iter().collect()
    }

    /// The nodes that are still the run's workers, or that it made.
    async fn retire_all(&self) -> Result<Vec<String>> {
        let cluster = &self.cluster;
        self.retire(|_| true).await?;
        self.await_retirements().await?;
        let mut nodes = cluster.system.nodes().await?;
        nodes
            .retain(|node| node_owners::own_tag(cluster, node).is_some_and(|tag| tag.stage != Stage::Left || tag.made));
        Ok(nodes.iter().map(|node| format!("{} node {}", cluster.kind.name(), node.name)).collect())
    }
}

#[async_trait(?Send)]
impl Queue for BatchQueue {
    async fn prepare(&self) -> Result<()> {
        if let Some(cause) = self.misfit() {
            return Err(Exit::Usage.because(cause));
        }
        let is_new = self.cluster.known_site()?.is_none();
        self.cluster.site().await?;
        if !is_new {
            self.cluster.require_same_site().await?;
        }
        if is_new && self.cluster.is_elastic() { self.clear_the_way().await } else { Ok(()) }
    }

    fn work_source(&self) -> Result<WorkSource> {
        let Cluster { plan, kind, .. } = &self.cluster;
        Ok(WorkSource::Batch(NodeAgent {
            kind: *kind,
            run: self.cluster.run_id().to_owned(),
            env: plan.env.clone().into_iter().collect(),
            timeout: plan.timeout,
            names: plan.node_names(),
            daemon: plan.daemon.clone(),
        }))
    }

    fn warnings(&self, _workload: &Workload) -> Vec<String> {
        let (system, speed) = (self.cluster.kind.name(), self.cluster.run.speed());
        let forgets = self.cluster.known_site().ok().flatten().is_some_and(|site| !site.has_history);
        let warnings = [
            (speed != Speed::REAL).then(|| {
                format!("--speed {speed} does not speed {system} up: its delays and its whole seconds are scaled too")
            }),
            forgets.then(|| {
                format!(
                    "{system}'s history cannot be read, so a job that leaves its queue between two polls leaves the verdict unknown"
                )
            }),
        ];
        warnings.into_iter().flatten().collect()
    }

    async fn submit(&self, batch: &Batch) -> Result<()> {
        let _in_order = self.submitting.lock().await;
        let submitted = submit::submit(&self.cluster, batch).await;
        self.last_submit.set(clock::now());
        submitted
    }

    async fn observe(&self) -> Result<QueueState> {
        let cluster = &self.cluster;
        if !cluster.is_elastic() {
            self.collect_events(false).await?;
        }
        let poll = self.poller.poll(cluster).await?;
        let mut collector = self.collector.lock().await;
        let workers = if cluster.is_elastic() {
            node_owners::own_workers(cluster, &poll)
        } else {
            collector.catch_up(cluster)?;
            node_owners::site_workers(cluster, &collector.logged, &poll)
        };
        let count = |wanted: &[Phase]| poll.jobs.iter().filter(|job| wanted.contains(&job.phase)).count() as u64;
        let (waiting, running) = (count(&[Phase::Waiting]), count(&[Phase::Running, Phase::Unclear]));
        let complete = !collector.is_searching && collector.done > Some(self.last_submit.get());
        Ok(QueueState { waiting, running, workers, complete })
    }

    async fn prove_empty(&self) -> Result<()> {
        self.cluster.require_same_site().await?;
        if self.cluster.site().await?.has_history {
            return Ok(());
        }
        let system = self.cluster.kind.name();
        Err(Unknowable(format!("jobs left {system}'s queue unseen, and it has no history to tell how they ended"))
            .into())
    }

    async fn collect_events(&self, thorough: bool) -> Result<()> {
        if thorough {
            if self.cluster.known_site()?.is_none() {
                return Ok(());
            }
            self.poller.invalidate();
        }
        let poll = self.poller.poll(&self.cluster).await?;
        let mut collector = self.collector.lock().await;
        if collector.done == Some(poll.asked) && !thorough {
            return Ok(());
        }
        collector.collect(&self.cluster, &poll, thorough).await
    }

    /// On an existing cluster, the plan's kill command and the batch system see to the node's jobs.
    async fn worker_gone(&self, node: &WorkerId) -> Result<()> {
        if !self.cluster.is_elastic() {
            return Ok(());
        }
        self.retire(|tag| tag.worker == *node).await?;
        // Another process may be at it, and the controller launches the machine's next worker after this.
        self.await_retirements().await
    }

    async fn remove(&self) -> Result<Vec<String>> {
        let cluster = &self.cluster;
        cluster.submit_log.borrow_mut().catch_up()?;
        let has_sent = cluster.submit_log.borrow().all_sent().next().is_some();
        if cluster.known_site()?.is_none() || !(has_sent || cluster.is_elastic()) {
            return Ok(Vec::new());
        }
        let unproven =
            || format!("{} may still have jobs named {}*", cluster.kind.name(), ArrayName::prefix(cluster.run_id()));
        cluster.require_same_site().await.with_context(unproven)?;
        // Nodes first, as Torque cannot delete a job whose node is dead.
        let nodes = if cluster.is_elastic() { self.retire_all().await } else { Ok(Vec::new()) };
        let jobs = cancel::cancel_jobs(cluster).await.with_context(unproven)?;
        Ok([jobs, nodes.context("the run's nodes may still be there")?].concat())
    }
}

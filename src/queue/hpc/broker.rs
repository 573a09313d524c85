//! A batch system's queue, and the nodes that the run adds to it.

use std::collections::BTreeSet;
use std::fs::File;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures_util::future::join_all;
use tokio::sync::Mutex;

use super::agent::{self, NodeAgent};
use super::cluster::{Cluster, NodeSupply};
use super::labels::{ArrayName, Stage, Tag};
use super::poll::Poller;
use super::system::Phase;
use super::{cancel, node_owners, submit};
use crate::engine::model::{Speed, WorkerId};
use crate::engine::workload::Workload;
use crate::queue::broker::{Batch, Broker, Depth, Taken};
use crate::sys::clock;
use crate::sys::exit::Exit;

const LOCK_CHECK: Duration = Duration::from_millis(50);

pub struct HpcBroker {
    cluster: Rc<Cluster>,
    poller: Rc<Poller>,
    submitting: Mutex<()>,
}

impl HpcBroker {
    pub(super) fn new(cluster: Rc<Cluster>, poller: Rc<Poller>) -> Self {
        Self { cluster, poller, submitting: Mutex::new(()) }
    }

    /// What makes a worker's machine a node.
    pub fn node_agent(&self) -> NodeAgent {
        let Cluster { plan, kind, .. } = &*self.cluster;
        NodeAgent {
            kind: *kind,
            run: self.cluster.run_id().to_owned(),
            env: plan.env.clone().into_iter().collect(),
            timeout: plan.timeout,
            names: plan.node_names(),
            daemon: plan.daemon.clone(),
        }
    }

    /// What the plan cannot mean for this batch system and pool.
    fn misfit(&self) -> Option<String> {
        let (Cluster { plan, nodes, .. }, dialect) = (&*self.cluster, self.cluster.system.dialect());
        let is_reserved = |flag: &&String| {
            dialect.reserved_flags.iter().any(|reserved| match flag.strip_prefix(reserved) {
                Some(rest) => rest.is_empty() || rest.starts_with('=') || reserved.len() == 2,
                None => false,
            })
        };
        let (names, is_elastic) = (plan.node_names().map_or(1, |names| names.len()), self.cluster.is_elastic());
        Some(if let Some(flag) = plan.flags.iter().find(is_reserved) {
            format!("queue.flags may not hold `{flag}`, with which epumgmt could not follow its jobs")
        } else if !dialect.has_log_files && (plan.torque_home.is_some() || plan.zone.is_some()) {
            "queue.torque_home and queue.zone are for Torque".to_owned()
        } else if !is_elastic && plan.daemon.is_some() {
            "queue.daemon is for a pool that epumgmt owns".to_owned()
        } else if matches!(nodes, NodeSupply::Machines { .. }) && plan.nodes.is_some() {
            "queue.nodes is for local and external pools; other machines join under their host names".to_owned()
        } else if *nodes == (NodeSupply::Machines { are_shared: true }) {
            "a host is one batch node, so it has one worker; set pool.slots instead".to_owned()
        } else if let NodeSupply::ThisMachine { workers: wanted } = *nodes
            && names < wanted as usize
        {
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
        let Cluster { plan, system, recorder, .. } = &*self.cluster;
        let nodes = system.nodes().await?;
        for name in plan.node_names().filter(|_| system.dialect().wakes_nodes).unwrap_or_default() {
            if nodes.iter().all(|node| node.name != name || agent::may_take(node, self.cluster.run_id())) {
                system.evict_node(&name).await?;
            }
        }
        match nodes.iter().find(|node| node.in_queue && node.responds && !node.closed) {
            Some(node) => recorder.notice(&format!(
                "{} already has nodes, such as {}, that may take the run's jobs and are not counted as its workers",
                self.cluster.name(),
                node.name
            )),
            None => {
                system.dialect().without_nodes.filter(|_| nodes.is_empty()).map_or(Ok(()), |text| recorder.notice(text))
            }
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
        let path = self.cluster.recorder.folder.file("batch-retiring.lock");
        File::create(&path).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Retires the run's nodes that `is_dead` picks, except where a new worker is taking over the name.
    async fn retire(&self, is_dead: impl Fn(&Tag) -> bool) -> Result<()> {
        let has_left_some = self.retire_unclaimed(&is_dead).await?;
        // Another process may be at it, and the controller launches the machine's next worker after this.
        self.await_retirements().await?;
        // That process may have been killed halfway.
        if has_left_some { self.retire_unclaimed(&is_dead).await.map(drop) } else { Ok(()) }
    }

    /// Returns whether another process had claimed any of them.
    async fn retire_unclaimed(&self, is_dead: &impl Fn(&Tag) -> bool) -> Result<bool> {
        let (cluster, mut claimed, under_way) = (&self.cluster, Vec::new(), self.retiring_file()?);
        under_way.lock_shared()?;
        let dead_nodes = async || -> Result<Vec<(String, Tag)>> {
            let nodes = cluster.system.nodes().await?;
            let tagged =
                nodes.iter().filter_map(|node| Some((node.name.clone(), node_owners::own_tag(cluster, node)?.clone())));
            Ok(tagged.filter(|(_, tag)| is_dead(tag) && (tag.stage != Stage::Left || tag.made)).collect())
        };
        let found = dead_nodes().await?;
        for (name, _) in &found {
            claimed.extend(agent::claim(cluster.recorder.folder.path(), name)?.map(|claim| (name, claim)));
        }
        let has_left_some = claimed.len() < found.len();
        if claimed.is_empty() {
            return Ok(has_left_some);
        }
        // Again, as another process may have been at it until the claim.
        let mut dead = dead_nodes().await?;
        dead.retain(|(name, _)| claimed.iter().any(|(held, _)| *held == name));
        let retired = join_all(dead.iter().map(|(name, tag)| agent::retire(&*cluster.system, name, tag))).await;
        self.poller.invalidate();
        retired.into_iter().collect::<Result<()>>().map(|()| has_left_some)
    }

    /// The nodes that are still the run's workers, or that it made.
    async fn retire_all(&self) -> Result<Vec<String>> {
        let cluster = &self.cluster;
        self.retire(|_| true).await?;
        let mut nodes = cluster.system.nodes().await?;
        nodes
            .retain(|node| node_owners::own_tag(cluster, node).is_some_and(|tag| tag.stage != Stage::Left || tag.made));
        Ok(nodes.iter().map(|node| format!("{} node {}", cluster.name(), node.name)).collect())
    }
}

#[async_trait(?Send)]
impl Broker for HpcBroker {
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

    fn warnings(&self, _workload: &Workload) -> Vec<String> {
        let (system, speed) = (self.cluster.name(), self.cluster.speed);
        let warning =
            format!("--speed {speed} does not speed {system} up: its delays and its whole seconds are scaled too");
        (speed != Speed::REAL).then_some(warning).into_iter().collect()
    }

    async fn submit(&self, batch: &Batch) -> Result<()> {
        let _in_order = self.submitting.lock().await;
        let submitted = submit::submit(&self.cluster, batch).await;
        self.cluster.last_submit.set(clock::now());
        submitted
    }

    async fn depth(&self) -> Result<Depth> {
        let poll = self.poller.poll(&self.cluster).await?;
        let count = |wanted: &[Phase]| poll.jobs.iter().filter(|job| wanted.contains(&job.phase)).count() as u64;
        let (waiting, taken) = (count(&[Phase::Waiting]), Taken::Jobs(count(&[Phase::Running, Phase::Unclear])));
        Ok(Depth { waiting, taken, is_current: poll.asked > self.cluster.last_submit.get() })
    }

    async fn prove_empty(&self) -> Result<()> {
        self.cluster.require_same_site().await
    }

    /// On an existing cluster, the plan's kill command and the batch system see to the node's jobs.
    async fn worker_gone(&self, worker: &WorkerId) -> Result<()> {
        if self.cluster.is_elastic() { self.retire(|tag| tag.worker == *worker).await } else { Ok(()) }
    }

    /// A dead worker's node that is closed or down is in no roll, and Torque would leave its jobs there for ever.
    async fn all_gone_but(&self, living: &BTreeSet<WorkerId>) -> Result<()> {
        if self.cluster.is_elastic() { self.retire(|tag| !living.contains(&tag.worker)).await } else { Ok(()) }
    }

    async fn remove(&self) -> Result<Vec<String>> {
        let cluster = &self.cluster;
        cluster.submit_log.borrow_mut().catch_up()?;
        let has_sent = cluster.submit_log.borrow().all_sent().next().is_some();
        if cluster.known_site()?.is_none() || !(has_sent || cluster.is_elastic()) {
            return Ok(Vec::new());
        }
        let unproven =
            || format!("{} may still have jobs named {}*", cluster.name(), ArrayName::prefix(cluster.run_id()));
        cluster.require_same_site().await.with_context(unproven)?;
        // Nodes first, as Torque cannot delete a job whose node is dead.
        let nodes = if cluster.is_elastic() { self.retire_all().await } else { Ok(Vec::new()) };
        let jobs = cancel::cancel_jobs(cluster).await.with_context(unproven)?;
        Ok([jobs, nodes.context("the run's nodes may still be there")?].concat())
    }
}

//! A worker's side: it makes its machine a node, and takes the node out again.

use std::cell::RefCell;
use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::keeper::Keeper;
use super::kind::Kind;
use super::labels::{Stage, Tag};
use super::system::{BatchSystem, Node};
use crate::engine::model::{Span, WorkerId};
use crate::evidence::Heartbeat;
use crate::plan::hpc::{BatchPlan, is_node_name};
use crate::queue::consumer::{Arrival, Consumer};
use crate::sys::clock;
use crate::sys::identity::host_name;
use crate::sys::remote::Shell;

const LOOK_AGAIN: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeAgent {
    pub(super) kind: Kind,
    pub(super) run: String,
    pub(super) env: Vec<(String, String)>,
    pub(super) timeout: Span,
    /// The names that a worker may take. Without them it takes its machine's.
    pub(super) names: Option<Vec<String>>,
    pub(super) daemon: Option<String>,
}

/// The right to a node's name, among the workers that share `dir`.
pub(super) fn claim(dir: &Path, name: &str) -> Result<Option<File>> {
    let path = dir.join("batch-nodes").join(name);
    let file = fs::create_dir_all(dir.join("batch-nodes"))
        .and_then(|()| File::options().create(true).append(true).open(&path));
    let file = file.with_context(|| format!("cannot write {}", path.display()))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {}", path.display())),
    }
}

/// Takes out a node whose daemon is dead. Its jobs are rerun, and a node that the run made is deleted.
pub(super) async fn retire(system: &dyn BatchSystem, name: &str, tag: &Tag) -> Result<()> {
    system.evict_node(name).await?;
    system.tag_node(name, &Tag { stage: Stage::Left, ..tag.clone() }).await?;
    if tag.made { system.delete_node(name).await } else { Ok(()) }
}

/// Whether the run may close the node, and so end its jobs. One that is powering up has jobs and does not respond, and
/// one that an earlier run left may have been opened again by the site, with the tag still on it.
pub(super) fn may_take(node: &Node, run: &str) -> bool {
    match &node.tag {
        Some(tag) if tag.run == run && tag.stage != Stage::Left => true,
        Some(tag) if tag.stage == Stage::Left && node.closed => tag.run == run || !node.busy,
        _ => !node.responds && !node.busy,
    }
}

/// Slurm takes a host name for the node that is declared on that host, so no other node can have it.
fn own_names(nodes: &[Node]) -> Vec<String> {
    let host = host_name().split('.').next().unwrap_or_default().to_owned();
    let declared = nodes.iter().filter(|node| node.host.as_ref() == Some(&host)).map(|node| node.name.clone());
    Some(declared.collect::<Vec<_>>()).filter(|names| !names.is_empty()).unwrap_or(vec![host])
}

impl NodeAgent {
    pub async fn join(&self, worker: &WorkerId, slots: u32, dir: Option<&Path>) -> Result<Box<dyn Consumer>> {
        let plan = BatchPlan { env: self.env.iter().cloned().collect(), timeout: self.timeout, ..BatchPlan::default() };
        let system = self.kind.open(&plan, Shell::Local);
        let (name, claim) = self.choose_name(&system.nodes().await?, dir)?;
        let before = system.nodes().await?.into_iter().find(|node| node.name == name);
        // The worker that had the name may have died unnoticed, with jobs.
        if before.is_some() {
            system.evict_node(&name).await?;
        }
        let made = before.as_ref().and_then(|node| node.tag.as_ref()).is_some_and(|tag| tag.made);
        let mut tag =
            Tag { run: self.run.clone(), worker: worker.clone(), since: clock::now(), stage: Stage::Serving, made };
        if !system.tag_node(&name, &tag).await? {
            tag.made = true;
            system.make_node(&name, slots).await?;
            system.tag_node(&name, &tag).await?;
        }
        let daemon = self.daemon.clone().unwrap_or_else(|| system.daemon(tag.made, slots));
        let keeper = Keeper::start(&daemon, &name, &self.env)?;
        let node = OwnNode { system, name, tag: RefCell::new(tag), keeper, _claim: claim };
        let Err(error) = node.come_up(before.as_ref()).await else { return Ok(Box::new(node)) };
        _ = node.leave().await;
        Err(error)
    }

    /// The name that was taken longest ago, of those that are not someone else's living nodes.
    fn choose_name(&self, nodes: &[Node], dir: Option<&Path>) -> Result<(String, Option<File>)> {
        let all = self.names.clone().unwrap_or_else(|| own_names(nodes));
        let is_free = |name: &&String| nodes.iter().all(|node| node.name != **name || may_take(node, &self.run));
        let mut names: Vec<&String> = all.iter().filter(|name| is_node_name(name)).filter(is_free).collect();
        if let Some(dir) = dir {
            names.sort_by_cached_key(|name| {
                fs::metadata(dir.join("batch-nodes").join(name)).and_then(|file| file.modified()).ok()
            });
        }
        for name in names {
            let Some(dir) = dir else { return Ok((name.clone(), None)) };
            if let Some(file) = claim(dir, name)? {
                file.set_modified(SystemTime::now())?;
                return Ok((name.clone(), Some(file)));
            }
        }
        bail!("every name that this worker could give its node is in use: {}", all.join(", "))
    }
}

struct OwnNode {
    system: Box<dyn BatchSystem>,
    name: String,
    tag: RefCell<Tag>,
    keeper: Keeper,
    _claim: Option<File>,
}

impl OwnNode {
    fn tag(&self) -> Tag {
        self.tag.borrow().clone()
    }

    /// Repeats `step` until it is done. The batch system may be away for a while.
    async fn until(&self, step: impl AsyncFn(Option<Node>) -> Result<bool>) {
        let mut last_trouble = String::new();
        loop {
            let look = async { step(self.system.nodes().await?.into_iter().find(|node| node.name == self.name)).await };
            match look.await.map_err(|error| format!("{error:#}")) {
                Ok(true) => return,
                Err(trouble) if trouble != last_trouble => {
                    tracing::warn!("{trouble}");
                    last_trouble = trouble;
                }
                Ok(false) | Err(_) => {}
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }

    async fn daemon_death(&self) -> anyhow::Error {
        _ = self.keeper.ended().await;
        anyhow::anyhow!("the daemon of node {} has ended", self.name)
    }

    async fn come_up(&self, before: Option<&Node>) -> Result<()> {
        let is_up = async |node: Option<Node>| {
            // An open node whose daemon has not reported would be sent jobs that it cannot start.
            let has_reported =
                |node: &Node| node.alive_at.is_some() && node.alive_at != before.and_then(|node| node.alive_at);
            let Some(node) = node.filter(|node| has_reported(node) || (node.responds && !node.closed)) else {
                return Ok(false);
            };
            if node.tag.as_ref().is_none_or(|tag| tag.worker != self.tag().worker) {
                self.system.tag_node(&self.name, &self.tag()).await?;
            }
            if node.closed {
                self.system.open_node(&self.name).await?;
            }
            Ok(node.responds && !node.closed)
        };
        tokio::select! {
            () = self.until(is_up) => Ok(()),
            error = self.daemon_death() => Err(error),
        }
    }
}

#[async_trait(?Send)]
impl Consumer for OwnNode {
    async fn next(&self) -> Result<Arrival> {
        Err(self.daemon_death().await)
    }

    async fn finish(&self, _ticket: u64) -> Result<()> {
        Ok(())
    }

    /// The node's daemon does it.
    async fn beat(&self, _beat: &Heartbeat, _routine: bool) -> Result<()> {
        Ok(())
    }

    /// `drained` tells the batch system, and keeps at it.
    async fn stop_taking(&self) -> Result<()> {
        self.tag.borrow_mut().stage = Stage::Draining;
        Ok(())
    }

    async fn drained(&self) -> Result<()> {
        let is_drained = async |node: Option<Node>| {
            let Some(node) = node else { return Ok(true) };
            if !node.closed || node.tag.as_ref().is_none_or(|tag| tag.stage != Stage::Draining) {
                self.system.tag_node(&self.name, &self.tag()).await?;
                self.system.close_node(&self.name).await?;
            }
            Ok(node.closed && !node.busy)
        };
        self.until(is_drained).await;
        Ok(())
    }

    async fn leave(&self) -> Result<()> {
        self.keeper.stop().await?;
        retire(&*self.system, &self.name, &self.tag()).await
    }
}

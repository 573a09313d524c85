//! What Slurm and Torque have in common. Times here are on the cluster's clock.

use anyhow::Result;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::labels::{ArrayName, Tag};
use crate::engine::model::event::Outcome;
use crate::engine::model::{JobId, Span, Time};

/// Where a batch system differs from the others in ways that are not commands.
pub struct Dialect {
    /// Options of the submit command that the plan's flags may not hold.
    pub reserved_flags: &'static [&'static str],
    /// The variable that holds a job's index in its array.
    pub index_variable: &'static str,
    /// The variable that picks the cluster.
    pub cluster_variable: &'static str,
    /// Whether its history is in files, which `queue.torque_home` and `queue.zone` describe.
    pub has_log_files: bool,
    /// Whether it gives jobs to a node that is powered down, and then waits for someone to start it.
    pub wakes_nodes: bool,
    /// What to tell the user while it has no nodes.
    pub without_nodes: Option<&'static str>,
    /// The reasons of a job that no node fits. They are no news where nodes come on demand.
    pub no_node_fits: &'static [&'static str],
}

/// What is asked of the cluster once, when the run is launched.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Site {
    pub user: String,
    /// How far its clock is ahead of this machine's.
    pub ahead: Span,
    pub array_limit: Option<u32>,
    /// Whether it can tell how a job ended after the job has left its queue.
    pub has_history: bool,
    /// See `BatchSystem::identity`.
    pub identity: Option<String>,
}

/// One call of `sbatch` or `qsub`.
pub struct Request<'a> {
    pub name: &'a ArrayName,
    pub count: u32,
    pub time_limit: Option<Span>,
    pub script: &'a str,
}

/// Jobs that the batch system has accepted under one id.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub name: ArrayName,
    pub count: u32,
    pub number: u64,
}

/// One job now, or one of its past attempts.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub array: ArrayName,
    /// The batch system's id of the array.
    pub number: u64,
    pub index: u32,
    pub phase: Phase,
    pub attempt: Option<Attempt>,
    /// Something that the user should be told of the job.
    pub remark: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    /// Higher for each later attempt of the job.
    pub serial: u32,
    pub start: Time,
    pub node: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    Waiting,
    Running,
    /// It is still in the queue, in a state that tells no more.
    Unclear,
    Ended(Ending),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    pub at: Option<Time>,
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    /// Why the job has failed for good.
    pub failure: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    /// Its machine's name, where that may differ.
    pub host: Option<String>,
    pub responds: bool,
    /// It takes no new jobs.
    pub closed: bool,
    pub busy: bool,
    /// A recent time at which its daemon is known to have run.
    pub alive_at: Option<Time>,
    pub in_queue: bool,
    pub tag: Option<Tag>,
}

#[async_trait(?Send)]
pub trait BatchSystem {
    fn dialect(&self) -> &'static Dialect;

    /// Fails if the system cannot be reached. Returns its limit on arrays, and whether it has a history.
    async fn survey(&self) -> Result<(Option<u32>, bool)>;

    /// Which cluster the commands reach. Their environment has a say in that, and may differ by teardown.
    async fn identity(&self) -> Result<String>;

    /// Fails if the system says that it has no such partition or queue as the jobs would ask for.
    async fn check_destination(&self) -> Result<()>;

    /// The id, and any warning.
    async fn submit(&self, request: &Request<'_>) -> Result<(u64, String)>;

    /// The jobs of the run with this id that are still in the queue, ended or not.
    async fn jobs(&self, site: &Site, run: &str) -> Result<Vec<Sighting>>;

    /// The attempts of these arrays' jobs, each job's in order. None of them was sent before `since`.
    async fn history(&self, arrays: &[Array], since: Time) -> Result<Vec<Sighting>>;

    /// The id of an array that has left the queue.
    async fn find_in_history(&self, name: &ArrayName, since: Time) -> Result<Option<u64>>;

    async fn cancel(&self, arrays: &[Array]) -> Result<()>;

    async fn nodes(&self) -> Result<Vec<Node>>;

    /// The shell command that runs the daemon of node `$1`. `made` is for a node that the site has not declared.
    fn daemon(&self, made: bool, slots: u32) -> String;

    /// Returns whether there is such a node.
    async fn tag_node(&self, node: &str, tag: &Tag) -> Result<bool>;

    /// Does nothing where the node's daemon makes it.
    async fn make_node(&self, node: &str, slots: u32) -> Result<()>;

    async fn open_node(&self, node: &str) -> Result<()>;

    /// Its jobs run on.
    async fn close_node(&self, node: &str) -> Result<()>;

    /// Closes a node whose daemon is dead, and has its jobs rerun.
    async fn evict_node(&self, node: &str) -> Result<()>;

    async fn delete_node(&self, node: &str) -> Result<()>;
}

impl Array {
    pub fn jobs(&self) -> impl Iterator<Item = (u32, JobId)> + use<> {
        let replay = self.name.replay;
        (self.name.first.0..).take(self.count as usize).map(move |job| (replay, JobId(job)))
    }
}

impl Sighting {
    /// Its replay, and its id in the workload.
    pub fn job(&self) -> (u32, JobId) {
        (self.array.replay, JobId(self.array.first.0.saturating_add(self.index.into())))
    }
}

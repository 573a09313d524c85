//! What one look at the cluster finds. A part that could not be sampled is absent, never zero.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::model::Time;
use crate::engine::model::sorting::SharedSort;
use crate::hpc::slurm::State;
use crate::hpc::slurm::sdiag::Diagnostics;
use crate::hpc::slurm::sinfo::Node;
use crate::hpc::slurm::squeue::QueuedJob;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Sample {
    pub sdiag: Option<Diagnostics>,
    pub jobs: Option<JobCounts>,
    pub nodes: Option<NodeUsage>,
    pub reserved_cores: Option<u64>,
    pub probes: Vec<Probe>,
    /// The latest query of each kind.
    pub queries: BTreeMap<&'static str, Query>,
    /// The latest failure to write the history.
    #[serde(skip)]
    pub unrecorded: Option<(Time, String)>,
    /// When the history's file was found gone, and begun again.
    #[serde(skip)]
    pub renewed: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    /// Epoch seconds.
    pub at: f64,
    pub seconds: f64,
    pub error: Option<String>,
}

/// Each task of an array counts as a job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobCounts {
    pub running: u64,
    pub pending: u64,
    /// Most jobs first.
    pub users: Vec<UserJobs>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UserJobs {
    pub user: String,
    pub running: u64,
    pub pending: u64,
}

impl JobCounts {
    pub fn of(jobs: &[QueuedJob]) -> Self {
        let mut by_user = BTreeMap::<&str, (u64, u64)>::new();
        for job in jobs {
            match job.state {
                State::Running => by_user.entry(&job.user).or_default().0 += job.id.tasks(),
                // A job whose nodes are still booting has not started.
                State::Pending | State::Configuring => by_user.entry(&job.user).or_default().1 += job.id.tasks(),
                _ => {}
            }
        }
        let user = |(user, (running, pending)): (&str, _)| UserJobs { user: user.to_owned(), running, pending };
        let mut users: Vec<UserJobs> = by_user.into_iter().map(user).collect();
        users.shared_sort_by_key(|user| Reverse(user.running + user.pending));
        Self {
            running: users.iter().map(|user| user.running).sum(),
            pending: users.iter().map(|user| user.pending).sum(),
            users,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NodeUsage {
    pub states: BTreeMap<String, u64>,
    /// Those that take no jobs, the most first.
    pub unavailable: Vec<Unavailable>,
    pub cores: Resource,
    pub memory_bytes: Resource,
}

/// Nodes that have one state, for one reason.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unavailable {
    pub state: String,
    pub reason: String,
    pub nodes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Resource {
    pub total: Option<f64>,
    pub allocated: Option<f64>,
    pub used: Option<f64>,
}

impl Unavailable {
    fn of(nodes: &[Node]) -> Vec<Self> {
        let mut groups = BTreeMap::<(String, &str), Vec<String>>::new();
        for node in nodes {
            let is_out = ["down", "drain", "fail", "inval", "maint"].iter().any(|state| node.state.contains(state));
            let state = match node.flags.contains('*') {
                true => format!("{}, not responding", node.state),
                // Power saving takes nodes down too, and brings them back for a job.
                false if is_out && !node.state.starts_with("power") => node.state.clone(),
                false => continue,
            };
            let reason = if node.reason == "none" { "" } else { &node.reason };
            groups.entry((state, reason)).or_default().push(node.name.clone());
        }
        let group = |((state, reason), nodes): ((String, &str), _)| Self { state, reason: reason.to_owned(), nodes };
        let mut groups: Vec<Self> = groups.into_iter().map(group).collect();
        groups.shared_sort_by_key(|group| Reverse(group.nodes.len()));
        groups
    }

    /// Whether someone took them out of service. The others are down.
    pub fn is_drained(&self) -> bool {
        self.state.starts_with("drain") || self.state.starts_with("maint")
    }
}

impl NodeUsage {
    pub fn of(nodes: &[Node]) -> Self {
        let sum = |figure: fn(&Node) -> Option<f64>| nodes.iter().filter_map(figure).reduce(|a, b| a + b);
        let mut states = BTreeMap::new();
        nodes.iter().for_each(|node| *states.entry(node.state.clone()).or_default() += 1);
        Self {
            states,
            unavailable: Unavailable::of(nodes),
            cores: Resource {
                total: sum(|node| Some(node.cpus.into())),
                allocated: sum(|node| Some(node.cpus_allocated.into())),
                used: sum(|node| Some(node.load.filter(|_| node.is_reporting())?.min(node.cpus.into()))),
            },
            memory_bytes: Resource {
                total: sum(|node| Some(node.memory? as f64)),
                allocated: sum(|node| Some(node.memory_allocated? as f64)),
                used: sum(|node| {
                    Some(node.memory?.saturating_sub(node.memory_free.filter(|_| node.is_reporting())?) as f64)
                }),
            },
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Probe {
    pub partition: String,
    /// The wait of the last probe to start, or the age of a waiting one if that is longer.
    pub pending_s: Option<f64>,
    /// From submission to end, of the last probe to finish.
    pub turnaround_s: Option<f64>,
    /// Slurm's reason, while a probe waits.
    pub waiting_for: Option<String>,
    /// Why the last probe was refused.
    pub error: Option<String>,
}

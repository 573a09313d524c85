//! Nodes whose allocated cores stand idle now.

use serde::Serialize;

use super::Selection;
use crate::engine::model::sorting::SharedSort;
use crate::hpc::slurm::sinfo::Node;
use crate::hpc::slurm::squeue::QueuedJob;
use crate::hpc::slurm::{JobRef, State, hostlist};

#[derive(Debug, Serialize)]
pub struct IdleNode {
    pub name: String,
    pub cpus: u32,
    pub allocated_cpus: u32,
    pub load: f64,
    pub idle_cpus: f64,
    pub jobs: Vec<Tenant>,
}

/// A job on the node, with its cores and nodes over the whole cluster.
#[derive(Debug, Serialize)]
pub struct Tenant {
    pub id: JobRef,
    pub user: String,
    pub cpus: Option<u32>,
    pub nodes: Option<u32>,
}

/// Worst first, of the selected partitions and users, as far as the listings tell those.
pub fn idle_nodes(nodes: &[Node], jobs: &[QueuedJob], selection: &Selection) -> Vec<IdleNode> {
    let admits = |wanted: &[String], name: &String| wanted.is_empty() || name.is_empty() || wanted.contains(name);
    let in_partition = |node: &&Node| node.partitions.iter().any(|name| admits(&selection.partitions, name));
    let idle = |node: &Node| {
        let load = node.load.filter(|load| node.is_reporting() && *load < node.cpus_allocated.into())?;
        Some(IdleNode {
            name: node.name.clone(),
            cpus: node.cpus,
            allocated_cpus: node.cpus_allocated,
            load,
            idle_cpus: f64::from(node.cpus_allocated) - load,
            jobs: Vec::new(),
        })
    };
    let mut worst: Vec<IdleNode> = nodes.iter().filter(in_partition).filter_map(idle).collect();
    worst.shared_sort_by(|a, b| a.name.cmp(&b.name));
    for job in jobs.iter().filter(|job| job.state == State::Running && admits(&selection.users, &job.user)) {
        for name in hostlist::expand(&job.node_list) {
            if let Ok(place) = worst.binary_search_by(|node| node.name.cmp(&name)) {
                let tenant = Tenant { id: job.id.clone(), user: job.user.clone(), cpus: job.cpus, nodes: job.nodes };
                worst[place].jobs.push(tenant);
            }
        }
    }
    worst.retain(|node| selection.users.is_empty() || jobs.is_empty() || !node.jobs.is_empty());
    worst.shared_sort_by(|a, b| b.idle_cpus.total_cmp(&a.idle_cpus));
    worst.truncate(selection.top);
    worst
}

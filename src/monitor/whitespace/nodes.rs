//! Nodes whose allocated cores stand idle now.

use serde::Serialize;

use crate::slurm::sinfo::Node;
use crate::slurm::squeue::QueuedJob;
use crate::slurm::{JobRef, State, hostlist};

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

/// Worst first.
pub fn idle_nodes(nodes: &[Node], jobs: &[QueuedJob], top: usize) -> Vec<IdleNode> {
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
    let worst_first = |a: &IdleNode, b: &IdleNode| b.idle_cpus.total_cmp(&a.idle_cpus);
    let mut worst: Vec<IdleNode> = nodes.iter().filter_map(idle).collect();
    worst.sort_by(worst_first);
    worst.truncate(top);
    worst.sort_by(|a, b| a.name.cmp(&b.name));
    for job in jobs.iter().filter(|job| job.state == State::Running) {
        for name in hostlist::expand(&job.node_list) {
            if let Ok(place) = worst.binary_search_by(|node| node.name.cmp(&name)) {
                let tenant = Tenant { id: job.id.clone(), user: job.user.clone(), cpus: job.cpus, nodes: job.nodes };
                worst[place].jobs.push(tenant);
            }
        }
    }
    worst.sort_by(worst_first);
    worst
}

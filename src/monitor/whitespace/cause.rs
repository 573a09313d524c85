//! Names why a job wasted its cores, where the figures make it plain.
//!
//! Busy cores are CPU time over elapsed time. One core: at most one was busy, and no step had several tasks. Few ranks:
//! the script or submit line gives every `mpirun` or `mpiexec` a literal count below the cores. Few tasks: about as
//! many cores were busy as the largest `srun` step had tasks. One node: about one node's share of the cores was busy.

use serde::{Serialize, Serializer};

use super::script;
use crate::hpc::slurm::sacct::Attempt;

/// A job that keeps fewer cores than this busy did next to nothing.
pub const IDLE_CORES: f64 = 0.05;
/// A job that uses this share of its cores needs no explaining.
const EFFICIENT: f64 = 0.75;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Cause {
    #[strum(to_string = "almost no CPU use")]
    Idle,
    #[strum(to_string = "{cpus} cores asked for, one used")]
    OneCore { cpus: u32 },
    #[strum(to_string = "{nodes} nodes asked for, one node's cores used")]
    OneNode { nodes: u32 },
    #[strum(to_string = "{cpus} cores asked for, {tasks} tasks started")]
    FewTasks { cpus: u32, tasks: u32 },
    #[strum(to_string = "{cpus} cores asked for, but mpirun -np {ranks}")]
    FewRanks { cpus: u32, ranks: u32 },
}

/// A cause without its figures.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Kind {
    #[strum(to_string = "almost no CPU use")]
    Idle,
    #[strum(to_string = "one core used of several")]
    OneCore,
    #[strum(to_string = "one node used of several")]
    OneNode,
    #[strum(to_string = "fewer tasks than cores")]
    FewTasks,
}

impl Cause {
    pub fn kind(self) -> Kind {
        match self {
            Self::Idle => Kind::Idle,
            Self::OneCore { .. } => Kind::OneCore,
            Self::OneNode { .. } => Kind::OneNode,
            Self::FewTasks { .. } | Self::FewRanks { .. } => Kind::FewTasks,
        }
    }
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Idle, Self::OneCore, Self::OneNode, Self::FewTasks];

    pub fn advice(self) -> &'static str {
        match self {
            Self::Idle => "Look for a job that hangs, waits for files, or keeps an interactive session open.",
            Self::OneCore => "Ask for one core, or tell the program how many threads to run: $SLURM_CPUS_PER_TASK.",
            Self::OneNode => {
                "Ask for one node, or start the program with srun or mpirun so that it reaches the others."
            }
            Self::FewTasks => "Ask for as many cores as tasks, or leave the number of tasks to Slurm.",
        }
    }
}

/// Whether the busy cores are about what `processes` busy processes would give.
fn explains(processes: u32, busy_cores: f64) -> bool {
    (0.7..=1.05).contains(&(busy_cores / f64::from(processes)))
}

pub fn in_accounting(attempt: &Attempt, efficiency: f64) -> Option<Cause> {
    let cpus = attempt.cpus.filter(|_| efficiency < EFFICIENT)?;
    let busy_cores = efficiency * f64::from(cpus);
    let tasks = attempt.steps.most_tasks.filter(|&tasks| tasks < cpus && explains(tasks, busy_cores));
    let nodes = attempt.nodes.filter(|&nodes| nodes > 1 && explains(cpus / nodes, busy_cores));
    if busy_cores < IDLE_CORES {
        Some(Cause::Idle)
    } else if cpus > 1 && busy_cores <= 1.05 && attempt.steps.most_tasks <= Some(1) {
        Some(Cause::OneCore { cpus })
    } else {
        tasks.map(|tasks| Cause::FewTasks { cpus, tasks }).or(nodes.map(|nodes| Cause::OneNode { nodes }))
    }
}

/// More busy cores than ranks mean threads or several launches at once, and then the ranks explain nothing.
pub fn in_script(text: &str, cpus: Option<u32>, efficiency: Option<f64>) -> Option<Cause> {
    let (cpus, efficiency, ranks) = (cpus?, efficiency?, script::most_ranks(text)?);
    let is_plain = ranks < cpus && efficiency < EFFICIENT && efficiency * f64::from(cpus) <= f64::from(ranks) * 1.05;
    is_plain.then_some(Cause::FewRanks { cpus, ranks })
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

//! Whitespace: what jobs were given and did not use.

mod cause;
mod job;
pub mod live;
mod nodes;
mod ranking;
mod script;

use serde::Serialize;

pub use job::{IdleGpus, Job};
pub use nodes::{IdleNode, idle_nodes};
pub use ranking::{Selection, rank};

#[derive(Debug, Serialize)]
pub struct Report {
    /// Worst first, one entry per attempt.
    pub jobs: Vec<Job>,
    pub users: Vec<UserTotals>,
    pub idle_gpu_jobs: Vec<IdleGpus>,
    /// The cluster as it is now. Absent unless nodes were asked about.
    pub nodes: Option<Vec<IdleNode>>,
    pub totals: Totals,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub selection: Selection,
    /// How many attempts in the input the selection left out.
    #[serde(skip)]
    pub left_out: u64,
}

/// Over all selected jobs, not only those listed. CPU figures cover the jobs whose usage is known.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Totals {
    pub jobs: u64,
    pub allocated_cpu_s: Option<f64>,
    pub used_cpu_s: Option<f64>,
    pub wasted_cpu_s: Option<f64>,
    pub cpu_efficiency: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct UserTotals {
    pub user: String,
    #[serde(flatten)]
    pub totals: Totals,
}

/// Unknown unless both are known and the whole is more than zero.
fn ratio(part: Option<f64>, whole: Option<f64>) -> Option<f64> {
    Some(part? / whole.filter(|whole| *whole > 0.0)?)
}

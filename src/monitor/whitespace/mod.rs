//! Whitespace: what jobs were given and did not use.

mod cause;
mod gpus;
mod job;
mod leaders;
pub mod live;
mod nodes;
mod ranking;
pub mod script;
mod selection;
mod totals;

pub use cause::Kind;
pub use gpus::IdleGpus;
pub use job::Job;
pub use nodes::{IdleNode, idle_nodes};
pub use ranking::rank;
pub use selection::Selection;
use selection::{Elsewhere, Ends};
use serde::Serialize;
pub use totals::{Group, Totals};

#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// Worst first, one entry per attempt.
    pub jobs: Vec<Job>,
    pub users: Vec<Group>,
    pub accounts: Vec<Group>,
    pub idle_gpu_jobs: Vec<IdleGpus>,
    /// The cluster as it is now. Absent unless nodes were asked about.
    pub nodes: Option<Vec<IdleNode>>,
    pub totals: Totals,
    /// GPUs × elapsed time, over all jobs that held idle GPUs.
    pub idle_gpu_s: f64,
    /// The jobs that only their state keeps out of the selection.
    pub other_states: Totals,
    /// How long each list would be without `top`.
    pub full_lengths: Lengths,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub selection: Selection,
    #[serde(skip)]
    pub ends: Ends,
    #[serde(skip)]
    pub elsewhere: Elsewhere,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Lengths {
    pub jobs: usize,
    pub users: usize,
    pub accounts: usize,
    pub idle_gpu_jobs: usize,
}

impl Report {
    /// Takes out what users typed, which may hold secrets: their scripts and command lines.
    pub fn forget_commands(&mut self) {
        for job in self.jobs.iter_mut().chain(self.idle_gpu_jobs.iter_mut().map(|idle| &mut idle.job)) {
            job.script = None;
            job.details.iter_mut().for_each(|attempt| attempt.submit_line.clear());
        }
    }
}

/// Unknown unless both are known and the whole is more than zero.
fn ratio(part: Option<f64>, whole: Option<f64>) -> Option<f64> {
    Some(part? / whole.filter(|whole| *whole > 0.0)?)
}

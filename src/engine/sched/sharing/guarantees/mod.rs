//! Storm's user resource pools: guarantees, queues for each user, and eviction.

mod classic;
mod load;
mod nodes;
mod queue;
mod scored;
pub mod snapshot;
mod state;
#[cfg(test)]
mod tests;

use std::fmt;

use clap::ValueEnum;
pub use load::{Load, Utilization};
use serde::{Deserialize, Serialize};
pub use state::{Eviction, Job, Pools, Reason};

/// Smaller numbers matter more.
pub const DEFAULT_PRIORITY: i64 = 29;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    /// The user who has least of their guarantee goes next
    #[default]
    Classic,
    /// The job that takes its user least far beyond their guarantee goes next
    Score,
    /// The same within the guarantees; beyond them, the youngest job goes next
    Fifo,
}

impl fmt::Display for Strategy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

//! Storm's user resource pools: guarantees, queues for each user, and eviction.
//!
//! Unlike in Storm, ties go by user name, rounding never decides whether a job fits a guarantee, and a victim that gets
//! its own nodes back in the same pass was not evicted.

mod classic;
mod job;
mod load;
mod nodes;
mod pass;
mod queue;
mod scored;
pub mod snapshot;
mod state;
mod strategy;
#[cfg(test)]
mod tests;

pub use job::{DEFAULT_PRIORITY, Job};
pub use load::{Load, Utilization};
pub use state::{ClusterState, Eviction, Reason};
pub use strategy::Strategy;

//! Mesos's offer allocator: weighted, hierarchical dominant resource fairness, with decline filters.

mod allocator;
pub mod benchmark;
mod filters;
mod frameworks;
mod sorter;
#[cfg(test)]
mod tests;

pub use allocator::{AgentId, Allocator, Offer};
pub use frameworks::{FrameworkId, Frameworks};

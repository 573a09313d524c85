//! Sharing a cluster between users: offers under dominant resource fairness, and guarantees with eviction.

mod drf;
pub mod guarantees;
pub mod offers;
mod policy;
mod replay;
mod setup;
#[cfg(test)]
mod tests;

pub use replay::replay;
pub use setup::{Hold, NodeGroup, Setup, Sharer, User};

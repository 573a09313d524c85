//! Sharing a cluster between users: offers under dominant resource fairness, and pools with guarantees.

mod drf;
pub mod guarantees;
pub mod offers;
mod replay;
mod setup;
#[cfg(test)]
mod tests;

pub use drf::Hold;
pub use replay::{Sharer, replay};
pub use setup::{NodeGroup, Setup, User};

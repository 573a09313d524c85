//! Tables and figures about sharing a cluster between users.

pub mod guarantees;
pub mod offers;
mod users;

pub use users::tables;

/// Shown where a ratio has no guarantee to be measured against.
const NO_GUARANTEE: &str = "no guarantee";

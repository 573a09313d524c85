//! Runs a scenario with real processes and machines.

mod completion;
pub mod controller;
pub mod driver;
pub mod inspect;
mod journal;
pub mod launch;
pub mod orders;
mod performer;
pub mod preflight;
mod rig;
mod roll_call;
mod supervisor;
pub mod teardown;

pub use rig::{DriverLock, Rig};

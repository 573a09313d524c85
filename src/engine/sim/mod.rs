//! Replays a workload in virtual time, with the timeline and controller of a live run.

mod agenda;
mod backlog;
mod comebacks;
mod faults;
mod fleet;
mod jobs;
mod network;
mod scenario;
mod simulation;
mod supervision;
mod supervisor;
mod workers;

pub use self::scenario::{Delays, Scenario};
pub use self::simulation::Simulation;

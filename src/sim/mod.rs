//! Replays a workload in virtual time, with the timeline and controller of a live run.

mod agenda;
mod backlog;
pub mod calibration;
mod faults;
mod jobs;
pub mod planned;
mod replay;
mod scenario;
mod supervision;
pub mod sweep;
mod workers;

pub use self::replay::Replay;
pub use self::scenario::{Delays, Scenario};

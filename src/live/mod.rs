//! Runs a scenario with real processes and machines.

mod completion;
pub mod controller;
mod death_watch;
pub mod driver;
pub mod inspect;
pub mod launch;
mod log_tail;
mod open_run;
pub mod orders;
pub mod preflight;
pub mod run;
pub mod services;
mod step_executor;
mod supervisor;
pub mod teardown;
pub mod worker;

pub use open_run::{DriverLock, OpenRun};

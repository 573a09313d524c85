//! Runs a scenario with real processes and machines.

pub mod by_name;
mod completion;
pub mod controller;
mod death_watch;
pub mod driver;
pub mod dry_run;
mod fault_commands;
mod first_signs;
pub mod inspect;
mod launch;
pub mod life;
pub mod log_tail;
pub mod naming;
pub mod network;
mod open_run;
pub mod orders;
pub mod pod_watch;
mod pools;
pub mod preflight;
pub mod queues;
pub mod run;
pub mod services;
mod step_executor;
mod supervisor;
pub mod teardown;
mod users_workers;
pub mod worker;
pub mod zombies;

pub use open_run::{DriverLock, OpenRun};

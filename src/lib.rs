//! The `epumgmt` command. Its public surface is the command line, its JSON and its stored files; nothing here is
//! meant to be called from other crates.

mod analysis;
mod cli;
mod clock;
mod control;
mod detached;
mod exit;
mod live;
mod live_run;
mod memory;
mod model;
mod monitor;
mod plan;
mod pool;
mod queue;
mod remote;
mod render;
mod scaler;
mod sched;
mod secret;
mod services;
mod sim;
mod slurm;
mod spelling;
mod store;
mod textfile;
mod torque;
mod trace;
mod worker;
mod workload;
mod yaml;

pub use cli::main;

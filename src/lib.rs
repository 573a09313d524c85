//! The `epumgmt` command. Its public surface is the command line, its JSON and its stored files; nothing here is
//! meant to be called from other crates.

mod analysis;
mod cli;
mod control;
mod exit;
mod model;
mod monitor;
mod plan;
mod remote;
mod render;
mod sched;
mod secret;
mod sim;
mod slurm;
mod spelling;
mod store;
mod textfile;
mod torque;
mod trace;
mod workload;
mod yaml;

pub use cli::main;

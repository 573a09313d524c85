//! The `epumgmt` command. Its public surface is the command line, its JSON and its stored files; nothing here is
//! meant to be called from other crates.

mod cli;
mod engine;
mod evidence;
mod hpc;
mod import;
mod live;
mod monitor;
mod plan;
mod pool;
mod queue;
mod report;
mod scaler;
mod store;
mod study;
mod sys;

pub use cli::main;

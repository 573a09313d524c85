//! The `epumgmt` command. Its public surface is the command line, its JSON and its stored files.
//!
//! There is no library, because one has to compile every derived method, whether or not anything calls it.

// The fuzzer brings its own `main`, and reaches only the parsers.
#![cfg_attr(fuzzing, no_main, allow(dead_code))]

mod cli;
mod engine;
mod evidence;
mod hpc;
mod import;
mod live;
mod monitor;
mod plan;
mod pool;
mod proxy;
mod queue;
mod report;
mod scaler;
mod site;
mod store;
mod study;
mod sys;

// With the tests, it is only type-checked.
#[cfg(any(fuzzing, test))]
#[path = "../tests/fuzz/mod.rs"]
mod fuzz;

fn main() -> std::process::ExitCode {
    cli::main()
}

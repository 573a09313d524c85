//! Runs commands on this machine or, through the system's `ssh`, on another.

mod shell;

pub use shell::{Invocation, Output, Shell, Ssh, TimedOut, quote};

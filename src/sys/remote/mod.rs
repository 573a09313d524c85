//! Runs commands and keeps processes on this machine or, through the system's `ssh`, on another.

mod agent;
mod binary;
mod fetch;
mod offset;
mod shell;

pub use agent::{Agent, Script, Started, Unfit, Word};
pub use binary::Binary;
pub use shell::{Invocation, Output, Shell, Ssh, TimedOut, quote};

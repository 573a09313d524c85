//! The operating system: its clock, processes, files and memory, and other machines.

mod allocator;
#[cfg(any(feature = "ec2", feature = "sqs"))]
pub mod aws;
pub mod clock;
pub mod detached;
pub mod exit;
pub mod identity;
pub mod interrupt;
pub mod memory;
pub mod remote;
pub mod secret;
pub mod shell;
pub mod textfile;

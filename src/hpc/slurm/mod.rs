//! Slurm's commands and their output, shared by the batch queue, the importers and the monitor.

pub mod client;
pub mod gather;
pub mod hostlist;
mod job;
mod listing;
pub mod sacct;
pub mod sdiag;
pub mod sinfo;
pub mod squeue;
pub mod submit;
pub mod submit_line;
pub mod values;

pub use client::Slurm;
pub use job::{JobRef, State};
pub use listing::Listed;
pub use values::duration;

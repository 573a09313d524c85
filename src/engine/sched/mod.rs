//! Schedulers for a fixed cluster. No clock and no I/O.

pub mod admission;
pub mod backfill;
mod event_loop;
pub mod sharing;
pub mod slurm;

pub use event_loop::ClockOverflow;

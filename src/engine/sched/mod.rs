//! Schedulers for a fixed cluster. No clock and no I/O.

pub mod admission;
pub mod backfill;
pub mod sharing;

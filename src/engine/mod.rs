//! Decisions and figures, without a clock, I/O or unseeded randomness. Each part imports only those after it in
//! docs/internals/architecture.md.

pub mod analysis;
pub mod control;
pub mod model;
pub mod sched;
pub mod sim;
pub mod workload;

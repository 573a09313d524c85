//! Watches a production Slurm cluster: samples it, probes it, keeps the history, and finds wasted allocations.

pub mod changes;
pub mod history;
pub mod measures;
pub mod period;
pub mod probe;
pub mod sample;
pub mod sampler;
pub mod saved;
pub mod snapshot;
pub mod whitespace;

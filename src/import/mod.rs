//! Reads other tools' traces, curves and logs.

pub mod logs;
pub mod slurm;
pub mod trace;

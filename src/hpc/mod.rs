//! Slurm's and Torque's commands, and what they print.

pub mod slurm;
pub mod torque;

//! The `slurm` and `torque` queues. Most scenarios run against both.

mod cluster;
mod elastic;
mod existing;
mod faults;
mod plans;
mod slurm;
mod torque;

//! Commands that replay job traces on a fixed cluster.

mod experiment;
mod progress;
mod request_sequence;
mod schedule;
mod twin;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Replay a job trace on a fixed cluster
    Schedule(Box<schedule::Arguments>),
    /// Find the time limits that reserve least for a job of uncertain length
    RequestSequence(request_sequence::Arguments),
    /// Compare batch schedulers and request strategies over random workloads
    Experiment(experiment::Arguments),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Schedule(arguments) => arguments.run(),
            Self::RequestSequence(arguments) => arguments.run(),
            Self::Experiment(arguments) => arguments.run(),
        }
    }
}

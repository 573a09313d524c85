//! Commands that watch a production Slurm cluster.

mod cluster;
mod contents;
mod flags;
mod gather;
mod marks;
mod monitor;
mod whitespace;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    Monitor(monitor::Arguments),
    Whitespace(whitespace::Arguments),
    Gather(gather::Arguments),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Monitor(arguments) => arguments.run(),
            Self::Whitespace(arguments) => arguments.run(),
            Self::Gather(arguments) => arguments.run(),
        }
    }
}

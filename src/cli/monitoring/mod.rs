//! Commands that watch a production Slurm cluster.

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {}
    }
}

//! Commands that make workloads and run them in virtual time.

mod generate;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    GenerateWorkloadDefinition(generate::Arguments),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::GenerateWorkloadDefinition(arguments) => generate::run(arguments),
        }
    }
}

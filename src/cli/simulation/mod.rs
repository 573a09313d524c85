//! Commands that make workloads and run them in virtual time.

mod budget;
pub mod generate;
mod inputs;
mod search;
mod simulate;
mod sweep;
mod threads;
mod try_scaler;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    GenerateWorkloadDefinition(Box<generate::Arguments>),
    Simulate(simulate::Arguments),
    Sweep(sweep::Arguments),
    Search(search::Arguments),
    TryScaler(try_scaler::Arguments),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::GenerateWorkloadDefinition(arguments) => generate::run(*arguments),
            Self::Simulate(arguments) => simulate::run(arguments),
            Self::Sweep(arguments) => sweep::run(arguments),
            Self::Search(arguments) => search::run(arguments),
            Self::TryScaler(arguments) => try_scaler::run(arguments),
        }
    }
}

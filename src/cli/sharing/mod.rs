//! Commands about sharing a cluster between users.

mod guarantees;
mod offers_bench;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Time the offer allocator, as Mesos's DeclineOffers benchmark does
    #[command(after_help = "Example:\n  epumgmt offers-bench --agents 2000 --frameworks 200 --plot rounds.png")]
    OffersBench(offers_bench::Arguments),
    /// Schedule one pass over users' guaranteed pools, and explain each eviction
    #[command(after_help = "Example:\n  epumgmt pools -f plans/clusters/one-pass.yaml --strategy score")]
    #[command(name = "pools")]
    Guarantees(guarantees::Arguments),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::OffersBench(arguments) => arguments.run(),
            Self::Guarantees(arguments) => arguments.run(),
        }
    }
}

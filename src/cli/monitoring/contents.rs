//! The flags that say what the monitor's pages show.

use anyhow::Result;
use clap::Args;

use super::flags::Given;

#[derive(Args, Clone, Copy)]
pub struct Contents {
    /// Leave out the whitespace reports, and never run sacct
    #[arg(long)]
    no_whitespace: bool,
    /// Show users' job scripts, which may hold secrets, in the whitespace reports
    #[arg(long)]
    pub scripts: bool,
    /// Leave users' job scripts out, as is the default
    #[arg(long)]
    no_scripts: bool,
}

impl Contents {
    pub fn given(self) -> Given {
        Given::of([
            ("--no-whitespace", self.no_whitespace),
            ("--scripts", self.scripts),
            ("--no-scripts", self.no_scripts),
        ])
    }

    /// The flags may stand before and after `pages`.
    pub fn and(self, other: Self) -> Self {
        Self {
            no_whitespace: self.no_whitespace || other.no_whitespace,
            scripts: self.scripts || other.scripts,
            no_scripts: self.no_scripts || other.no_scripts,
        }
    }

    pub fn asks_slurm(self) -> bool {
        !self.no_whitespace
    }

    pub fn check(self) -> Result<()> {
        let other = if self.no_scripts { "with --no-scripts" } else { "with --no-whitespace" };
        Given::of([("--scripts", self.scripts && (self.no_scripts || self.no_whitespace))]).refuse(other)
    }
}

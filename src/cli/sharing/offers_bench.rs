//! `offers-bench`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, value_parser};
use serde::Serialize;

use crate::cli::output;
use crate::cli::results::write_figure;
use crate::engine::model::Span;
use crate::engine::sched::sharing::offers::benchmark::{Round, Scenario};
use crate::report::chart::Format;
use crate::report::sharing::offers;
use crate::study::offers::{check_size, time_rounds};

#[derive(Args)]
pub struct Arguments {
    /// Machines whose resources are offered
    #[arg(long, default_value_t = 2000, value_parser = value_parser!(u32).range(1..=1_000_000))]
    agents: u32,
    /// Schedulers that receive the offers
    #[arg(long, default_value_t = 200, value_parser = value_parser!(u32).range(1..=100_000))]
    frameworks: u32,
    /// How many cycles to time [default: twice the frameworks]
    #[arg(long, value_parser = value_parser!(u32).range(1..=200_000))]
    rounds: Option<u32>,
    /// How long each decline lasts, up to 365 days. A round is an hour
    #[arg(long, value_name = "DURATION", default_value = "365d")]
    refuse: Span,
    /// Use agents of random sizes and weighted, nested roles, and make every filter on an agent different
    #[arg(long)]
    varied: bool,
    /// Replace this many of the oldest agents before each round
    #[arg(long, value_name = "AGENTS", default_value_t = 0, value_parser = value_parser!(u32).range(0..=1_000_000))]
    churn: u32,
    /// Seeds the order of the agents in each cycle, and the sizes of varied ones
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Also draw the rounds, as PNG, SVG or EPS
    #[arg(short = 'o', long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Document<'a> {
    agents: u32,
    frameworks: u32,
    rounds: &'a [Round],
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let Self { agents, frameworks, refuse: refusal, varied, churn, seed, .. } = self;
        let round_count = self.rounds.unwrap_or(2 * frameworks);
        let scenario = Scenario { agents, frameworks, refusal, varied, churn, seed };
        check_size(&scenario, round_count)?;
        self.plot.as_deref().map(Format::of_path).transpose()?;
        let rounds = time_rounds(scenario, round_count);
        if self.json {
            output::json(&Document { agents, frameworks, rounds: &rounds })?;
        } else {
            output::line(format_args!("{}\n\n{}", offers::table(&rounds), offers::conclusion(&scenario, &rounds)))?;
        }
        if let Some(path) = &self.plot {
            write_figure(&offers::figure(&scenario, &rounds), path)?;
            output::note(format_args!("Wrote {}", path.display()));
        }
        Ok(())
    }
}

//! `offers-bench`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::{Args, value_parser};
use serde::Serialize;

use crate::cli::output;
use crate::cli::results::write_figure;
use crate::engine::model::Span;
use crate::engine::sched::sharing::offers::benchmark::{Benchmark, Round, Scenario};
use crate::report::chart::Format;
use crate::report::sharing::offers;
use crate::sys::exit::Exit;

/// Either limit is about 3 GB of memory.
const MOST_FILTERS: u64 = 100_000_000;
const MOST_VARIED_FILTERS: u64 = 4_000_000;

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
        self.check_size(round_count)?;
        self.plot.as_deref().map(Format::of_path).transpose()?;

        let scenario = Scenario { agents, frameworks, refusal, varied, churn, seed };
        let mut benchmark = Benchmark::new(scenario);
        let round = |_| {
            benchmark.prepare_round();
            let start = Instant::now();
            benchmark.cycle();
            benchmark.last_round(start.elapsed().as_secs_f64())
        };
        let rounds: Vec<Round> = (0..round_count).map(round).collect();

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

    fn check_size(&self, rounds: u32) -> Result<()> {
        let filters = u64::from(self.agents) * u64::from(self.frameworks.min(rounds));
        let most = if self.varied { MOST_VARIED_FILTERS } else { MOST_FILTERS };
        let replaced = u64::from(self.churn) * u64::from(rounds);
        let cause = if filters > most {
            format!("this would keep {filters} filters, and the limit is {most}; use fewer agents or fewer --rounds")
        } else if replaced > 1_000_000 {
            format!("this would replace {replaced} agents, and the limit is 1000000; lower --churn or --rounds")
        } else {
            return Ok(());
        };
        Err(Exit::Usage.because(cause))
    }
}

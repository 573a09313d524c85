//! `request-sequence`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args, value_parser};

use crate::cli::inputs::Dating;
use crate::cli::output;
use crate::engine::model::distribution::Distribution;
use crate::engine::sched::backfill::requests::{Advice, DEFAULT_STEPS, MOST_STEPS};
use crate::report::schedule::advice;
use crate::study::requests::learn_from;

const EXAMPLES: &str = "\
Distributions:
  truncnormal:LOW:HIGH:MEAN:DEVIATION   beta:LOW:HIGH:ALPHA:BETA   pareto:LOW:HIGH:SHAPE
  exponential:MEAN[:HIGH]   lognormal:MEDIAN:SIGMA[:HIGH]   uniform:LOW:HIGH   constant:TIME

Examples:
  epumgmt request-sequence --distribution truncnormal:1h:8h:4h:2h
  sacct -X -P -S now-90days -o JobID,State,Elapsed,Timelimit > mine.txt
  epumgmt request-sequence --history mine.txt";

#[derive(Args)]
#[command(after_help = EXAMPLES, group(ArgGroup::new("source").required(true)))]
pub struct Arguments {
    /// The distribution of the job's run time
    #[arg(long, value_name = "D", group = "source", conflicts_with_all = ["zone", "dates"])]
    distribution: Option<Distribution>,
    /// Past run times: sacct output, an SWF or CSV trace, or one time on each line
    #[arg(short = 'f', long, value_name = "FILE", group = "source")]
    history: Option<PathBuf>,
    /// Use only this user's jobs of the history
    #[arg(long, conflicts_with = "distribution")]
    user: Option<String>,
    /// How many evenly spaced limits of the distribution to choose from
    #[arg(long, value_name = "N", default_value_t = DEFAULT_STEPS, conflicts_with = "history")]
    #[arg(value_parser = value_parser!(u32).range(1..=MOST_STEPS.into()))]
    steps: u32,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    dating: Dating,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let advice = match (&self.distribution, &self.history) {
            (Some(distribution), _) => Advice::for_distribution(distribution, self.steps),
            (None, Some(path)) => learn_from(path, self.dating.options(), self.user.as_deref())?,
            (None, None) => unreachable!("the grammar requires one of the two"),
        };
        if self.json { output::json(&advice) } else { output::line(advice::text(&advice)) }
    }
}

//! `experiment`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, value_parser};

use crate::cli::output;
use crate::cli::results::write_figure;
use crate::report::chart::Format;
use crate::report::schedule::experiment::{figure, text};
use crate::study::experiment::{Experiment, MOST_SEEDS};
use crate::sys::exit::Exit;

#[derive(Args)]
#[command(
    after_help = "Example:\n  epumgmt experiment -p plans/experiments/speculative-backfilling.yaml -o results.png"
)]
pub struct Arguments {
    /// The experiment's file
    #[arg(short, long, value_name = "FILE")]
    plan: PathBuf,
    /// How many workloads to draw, in place of the file's `seeds`
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MOST_SEEDS.into()))]
    seeds: Option<u32>,
    /// The first seed
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Where to write the plot: a .png, .svg or .eps file [default: the plan's name with .png, in this folder]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let experiment = Experiment::read(&self.plan, self.seeds)?;
        let named_after_plan = || PathBuf::from(self.plan.file_name().unwrap_or_default()).with_extension("png");
        let plot = self.output.clone().unwrap_or_else(named_after_plan);
        if output::is_stdout(&plot) {
            return Err(
                Exit::Usage.because("the results go to standard output, so the plot cannot; name a file with -o")
            );
        }
        Format::of_path(&plot)?;
        let findings = experiment.run(self.seed)?;
        if self.json { output::json(&findings) } else { output::line(text(&findings)) }?;
        write_figure(&figure(&findings), &plot)?;
        output::note(format_args!("Wrote {}.", plot.display()));
        Ok(())
    }
}

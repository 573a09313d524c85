//! `sweep`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};

use super::inputs::{Inputs, Load};
use crate::cli::output;
use crate::cli::results::{check_page_name, write_figure, write_file};
use crate::exit::Exit;
use crate::plan::settings::{Choices, grid};
use crate::render::chart::Format;
use crate::render::sweep::{page, plot, text, write_csv};
use crate::secret::redact;
use crate::sim::sweep::Experiment;
use crate::spelling::counted;

const MAX_SEEDS: u64 = 1_000_000;

/// Simulate many settings with many random seeds, and find the cheapest that passes
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    epumgmt sweep -p plans/keda.yaml -f workloads/long-jobs.def --set controller.policy.target=1..5 \\\n      \
    --set controller.scale_in=kill,drain --plot sweep.png\n  \
    epumgmt sweep --generate '--arrivals poisson:3/m --job-time exponential:1m --duration 1d' \\\n      \
    --set controller.policy.n=4..10 --set checks.p95_wait=30s --seeds 50 --csv")]
pub struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    /// Values to try for a key of the plan: A,B,C or LOW..HIGH[:STEP]. Several keys make a grid
    #[arg(long, value_name = "KEY=VALUES")]
    set: Vec<Choices>,
    /// How many random seeds each setting gets
    #[arg(long, default_value_t = 10, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_SEEDS))]
    seeds: u64,
    /// The first seed
    #[arg(long, default_value_t = 0, value_name = "S", value_parser = clap::value_parser!(u64).range(..=u64::MAX - MAX_SEEDS))]
    seed: u64,
    /// Draw cost against wait into this PNG, SVG or EPS file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Also write the result, the plot and the table as one HTML file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print every setting as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// How many simulations run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { inputs, seeds, seed, .. } = &arguments;
    arguments.plot.as_deref().map(Format::of_path).transpose()?;
    arguments.output.as_deref().map(check_page_name).transpose()?;
    let (grid, file, load) = (grid(&arguments.set)?, inputs.plan()?, inputs.load()?);
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let threads = arguments.threads.map_or(cores, |threads| threads.get().min(cores * 16));
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(|e| Exit::Environment.because(e))?;

    let size = grid.len() as u64;
    output::note(format_args!("Simulating {} with {} each.", counted(size, "setting"), counted(*seeds, "seed")));
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}, {eta} left")?;
    let bar = ProgressBar::new(size * seeds).with_style(style);
    let experiment = Experiment {
        document: &file.document,
        seeds: *seed..seed + seeds,
        workload: &|seed| load.workload(seed),
        replay: &|assignments, seed| inputs.command_line(assignments, seed),
        progress: &|done| bar.inc(done),
        is_redrawn: matches!(load, Load::Drawn(_)),
    };
    let sweep = pool.install(|| experiment.run(grid));
    bar.finish_and_clear();
    let sweep = sweep?;

    if arguments.json {
        output::json(&sweep)?;
    } else if arguments.csv {
        sweep.skipped.iter().for_each(|refusal| output::note(format_args!("skipped {refusal}")));
        sweep.cautions.iter().for_each(|caution| output::note(format_args!("caution: {caution}")));
        output::write(|out| write_csv(&sweep, out))?;
    } else {
        output::line(text(&sweep))?;
    }
    if let Some(path) = &arguments.output {
        write_file(path, page(&sweep, &redact(&file.text))?.as_bytes())?;
    }
    arguments.plot.as_deref().map_or(Ok(()), |path| write_figure(&plot(&sweep), path))
}

//! `sweep`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};

use super::budget::{BudgetFlags, flags_of};
use super::inputs::{Inputs, Load};
use super::threads::Threads;
use crate::cli::output;
use crate::cli::results::{Junit, ShownCommands, check_page_name, page_is_stdout, write_figure};
use crate::engine::analysis::BYTES_PER_JOB;
use crate::engine::model::wording::counted;
use crate::plan::Plan;
use crate::plan::masking::Masking;
use crate::plan::settings::{Choices, assign, grid};
use crate::report::chart::Format;
use crate::report::sweep::{headline, junit, page, plot, text, write_csv};
use crate::study::sweep::Question;
use crate::sys::exit::Exit;

const MAX_SEEDS: u64 = 1_000_000;

/// Simulate many settings with many seeds, and find the cheapest that passes
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    epumgmt sweep -p plans/keda.yaml -f workloads/long-jobs.def --set controller.policy.target=1..5 \\\n      \
    --set controller.scale_in=kill,drain --plot sweep.png\n  \
    epumgmt sweep --generate '--arrivals poisson:3/m --job-time exponential:1m --duration 1d' \\\n      \
    --set controller.policy.n=4..10 --set checks.p95_wait=30s --seeds 50 --csv")]
#[command(mut_arg("show_commands", |flag| flag.requires("output")))]
#[command(mut_group("BudgetFlags", |flags| flags.requires("survives")))]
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
    #[command(flatten)]
    commands: ShownCommands,
    /// Print every setting as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Exit with 6 unless some setting passes with every seed
    #[arg(long)]
    require_pass: bool,
    #[command(flatten)]
    junit: Junit,
    /// A setting must also survive a `search` with the first seed
    #[arg(long)]
    survives: bool,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    budget: BudgetFlags,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { inputs, seeds, seed, .. } = &arguments;
    arguments.plot.as_deref().map(Format::of_path).transpose()?;
    check_page_name(arguments.output.as_deref(), "--plot FILE")?;
    let page_is_stdout = page_is_stdout(arguments.output.as_deref(), arguments.json || arguments.csv)?;
    let (grid, draft, load) = (grid(&arguments.set)?, inputs.plan()?, inputs.load()?);
    let (jobs, bytes) = size_of_one(&load, *seed)?;
    let (pool, budget) = (arguments.threads.pool(jobs, bytes)?, |plan: &Plan| arguments.budget.budget(plan));

    let size = grid.len() as u64;
    output::note(format_args!("Simulating {} with {} each.", counted(size, "setting"), counted(*seeds, "seed")));
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}, {eta} left")?;
    let bar = ProgressBar::new(size * seeds).with_style(style);
    let question = Question {
        document: &draft.document,
        seeds: *seed..seed + seeds,
        workload: &|seed| load.workload(seed),
        progress: &|done| bar.inc(done),
        is_redrawn: matches!(load, Load::Drawn(_)),
        budget: arguments.survives.then_some(&budget),
    };
    let sweep = pool.install(|| question.run(grid));
    bar.finish_and_clear();
    let found = sweep?;
    let masked = |masking| {
        found.masked(masking, |assignments, seed, budget| match budget {
            Some(budget) => inputs.command_line("search", assignments, seed) + &flags_of(budget),
            None => inputs.command_line("simulate", assignments, seed),
        })
    };
    let sweep = masked(Masking::Patterns);

    if arguments.json {
        output::json(&sweep)?;
    } else if arguments.csv {
        sweep.skipped.iter().for_each(|refusal| output::note(format_args!("skipped {refusal}")));
        sweep.cautions.iter().for_each(|caution| output::note(format_args!("caution: {caution}")));
        output::write(|out| write_csv(&sweep, out))?;
    } else if !page_is_stdout {
        output::line(text(&sweep))?;
    }
    if let Some(path) = &arguments.output {
        let (masking, plan) =
            (arguments.commands.masking(), assign(&draft.document, &found.settings[headline(&found)].values)?);
        output::to_path(path, page(&masked(masking), &masking.text(plan.root()))?.as_bytes())?;
    }
    let shown = masked(arguments.commands.masking());
    arguments.plot.as_deref().map(|path| write_figure(&plot(&shown), path)).transpose()?;
    arguments.junit.write(&junit(&shown))?;
    match sweep.cheapest {
        None if arguments.require_pass => Err(Exit::Verdict.because("no setting passes with every seed")),
        _ => Ok(()),
    }
}

/// A simulation's jobs, and its bytes of memory.
fn size_of_one(load: &Load, seed: u64) -> Result<(u64, u64)> {
    let workload = load.workload(seed)?;
    let own_steps = if let Load::Drawn(_) = load { workload.bytes_in_memory() } else { 0 };
    Ok((workload.job_count(), workload.job_count() * BYTES_PER_JOB + own_steps))
}

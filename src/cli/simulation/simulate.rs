//! `simulate`.

use anyhow::{Context, Result};
use clap::Args;

use super::inputs::Inputs;
use crate::cli::inputs::{PlanChanges, WorkloadFile};
use crate::cli::live::require_pass;
use crate::cli::results::print_summary;
use crate::engine::model::RunName;
use crate::store;
use crate::store::Home;
use crate::study::trial::Trial;

/// Run a plan and a workload in virtual time
#[derive(Args)]
#[command(after_help = "Examples:\n  epumgmt simulate -p plans/keda.yaml -f workloads/long-jobs.def\n  \
    epumgmt simulate -n predicted -p plan.yaml -f workload.def --calibrate testrun --set controller.policy.n=8\n  \
    epumgmt simulate --generate '--arrivals poisson:3/m --job-time exponential:1m --duration 1d' --seed 7")]
pub struct Arguments {
    /// Store the run under this name, for graphs, a report or a comparison
    #[arg(short, long, value_name = "RUN")]
    name: Option<RunName>,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    changes: PlanChanges,
    /// The same seed gives the same run
    #[arg(long, default_value_t = 0, value_name = "S")]
    seed: u64,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { name, inputs, changes, seed, json } = arguments;
    let file = inputs.plan()?.with(&changes.set)?;
    let WorkloadFile { text: workload_text, workload } = inputs.load()?.into_file(seed)?;
    let trial = Trial { plan: &file.plan, workload: &workload, seed };
    let summary = match &name {
        None => {
            drop(workload_text);
            trial.summary()?
        }
        Some(name) => {
            let (info, mut summary) = (trial.info(Some(name.clone())), None);
            let texts = store::Inputs { plan: Some(&file.text), workload: Some(&workload_text) };
            let simulate = |log: &mut _| trial.summary_with_log(&info, log).map(|done| summary = Some(done));
            Home::locate()?.keep(name, &info, texts, simulate)?;
            summary.context("the simulation did not run")?
        }
    };
    print_summary(&summary, json)?;
    require_pass(&summary)
}

//! `simulate`.

use anyhow::{Context, Result};
use clap::Args;

use super::inputs::Inputs;
use crate::cli::inputs::{PlanChanges, WorkloadFile};
use crate::cli::live::require_pass;
use crate::cli::results::{Junit, print_summary};
use crate::engine::analysis::Summary;
use crate::engine::model::RunName;
use crate::store;
use crate::store::Home;
use crate::study::diagnosis::Case;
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
    #[command(flatten)]
    junit: Junit,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { name, inputs, changes, seed, json, junit } = arguments;
    let file = inputs.plan()?.with(&changes.set)?;
    let WorkloadFile { text: workload_text, workload } = inputs.load()?.into_file(seed)?;
    let trial = Trial { plan: &file.plan, workload: &workload, seed };
    let info = trial.info(name.clone());
    let history = match &name {
        None => {
            drop(workload_text);
            trial.history()?
        }
        Some(name) => {
            let mut history = None;
            let texts = store::Inputs { plan: Some(&file.text), workload: Some(&workload_text) };
            let simulate = |log: &mut _| trial.history_with_log(log).map(|done| history = Some(done));
            Home::locate()?.keep(name, &info, texts, simulate)?;
            history.context("the simulation did not run")?
        }
    };
    let mut summary = Summary::of(&info, &history);
    Case { file: &file, workload: &workload, history: &history }.explain(&mut summary);
    print_summary(&summary, json)?;
    junit.write_checks(&summary)?;
    require_pass(&summary)
}

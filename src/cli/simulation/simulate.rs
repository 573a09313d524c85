//! `simulate`.

use anyhow::{Context, Result};
use clap::Args;

use super::inputs::Inputs;
use crate::cli::inputs::{PlanChanges, WorkloadFile};
use crate::cli::live::require_pass;
use crate::cli::results::{Junit, print_summary};
use crate::engine::analysis::{History, Summary};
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
    let summarize = |trial: Trial<'_>, history: History| {
        let mut summary = Summary::of(&trial.info(name.clone()), &history);
        Case { file: &file, workload: trial.workload, history: &history }.explain(&mut summary);
        summary
    };
    let summary = match &name {
        None => {
            let workload = inputs.load()?.workload(seed)?.into_owned();
            let trial = Trial { plan: &file.plan, workload: &workload, seed };
            summarize(trial, trial.history()?)
        }
        Some(name) => {
            let WorkloadFile { text, workload } = inputs.workload_file(seed)?;
            let (trial, mut history) = (Trial { plan: &file.plan, workload: &workload, seed }, None);
            let texts = store::Inputs { plan: Some(&file.text), workload: Some(&text) };
            let simulate = |log: &mut _| trial.history_with_log(log).map(|done| history = Some(done));
            Home::locate()?.keep(name, &trial.info(Some(name.clone())), texts, simulate)?;
            summarize(trial, history.context("the simulation did not run")?)
        }
    };
    print_summary(&summary, json)?;
    junit.write_checks(&summary)?;
    require_pass(&summary)
}

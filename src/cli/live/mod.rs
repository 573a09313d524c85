//! Commands that start, drive and end live runs.

mod by_name;
mod execute;
mod keepers;
mod killrun;
mod launch;
mod list;
mod logs;
mod processes;
mod progress;
mod remove;
mod run;
mod setup;
mod starter_plan;
mod status;
mod steer;

use anyhow::Result;
use clap::Subcommand;
use tokio::signal::unix::{SignalKind, signal};

use super::block_on;
use super::inputs::WorkloadFile;
use crate::engine::analysis::Summary;
use crate::engine::analysis::verdict::Verdict;
use crate::engine::model::{RunName, Speed};
use crate::plan::PlanFile;
use crate::store::Results;
use crate::sys::exit::Exit;
use crate::sys::interrupt::Interrupts;

#[derive(Subcommand)]
pub enum Command {
    Run(run::Options),
    StarterPlan(starter_plan::Options),
    Launch(launch::Options),
    ExecuteWorkloadTest(execute::Options),
    Status(status::Status),
    Load(status::Load),
    FindWorkers(status::FindWorkers),
    Fetchkill(steer::Fetchkill),
    ReconfigureN(steer::ReconfigureN),
    Logfetch(logs::Logfetch),
    TorqueLogfetch(logs::TorqueLogfetch),
    UpdateEvents(logs::UpdateEvents),
    FindVersions(logs::FindVersions),
    Killrun(killrun::Options),
    List(list::List),
    Remove(remove::Remove),
    Worker(processes::Worker),
    WorkProducer(processes::WorkProducer),
    #[command(hide = true)]
    Controller(processes::OfRun),
    #[command(hide = true)]
    WatchPods(processes::OfRun),
    #[command(hide = true)]
    Proxy(processes::OfRun),
    #[command(hide = true)]
    NodeKeeper(keepers::KeepNode),
    #[command(hide = true)]
    KeepWorker(keepers::KeepWorker),
    #[command(hide = true)]
    KeepJob(keepers::KeepJob),
}

impl Command {
    pub fn run(self) -> Result<()> {
        with_children(async {
            match self {
                Self::Run(options) => options.run().await,
                Self::StarterPlan(options) => options.run(),
                Self::Launch(options) => options.run().await,
                Self::ExecuteWorkloadTest(options) => options.run().await,
                Self::Status(options) => options.run().await,
                Self::Load(options) => options.run().await,
                Self::FindWorkers(options) => options.run().await,
                Self::Fetchkill(options) => options.run().await,
                Self::ReconfigureN(options) => options.run().await,
                Self::Logfetch(options) => options.run().await,
                Self::TorqueLogfetch(options) => options.run().await,
                Self::UpdateEvents(options) => options.run().await,
                Self::FindVersions(options) => options.run().await,
                Self::Killrun(options) => options.run().await,
                Self::List(options) => options.run().await,
                Self::Remove(options) => options.run().await,
                Self::Worker(options) => options.run().await,
                Self::WorkProducer(options) => options.run().await,
                Self::Controller(options) => options.control().await,
                Self::WatchPods(options) => options.watch_pods().await,
                Self::Proxy(options) => options.proxy().await,
                Self::NodeKeeper(options) => options.run(),
                Self::KeepWorker(options) => options.run().await,
                Self::KeepJob(options) => options.run().await,
            }
        })
    }
}

fn with_children<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    block_on(async {
        // A parent that ignores SIGCHLD passes that on, and no child could then be waited for.
        let _children = signal(SignalKind::child())?;
        work.await
    })
}

/// As `run` does, without its report.
pub fn run_once(
    name: Option<RunName>,
    plan: &PlanFile,
    file: &WorkloadFile,
    speed: Speed,
    seed: u64,
) -> Result<(RunName, Summary)> {
    let run::Played { folder, outcome } = with_children(run::Played::new(name, plan, file, speed, seed))?;
    outcome.and_then(|()| Ok((folder.name().clone(), Results::load(&folder, None)?.summary())))
}

/// Turns any verdict but `pass` into its exit code.
pub fn require_pass(summary: &Summary) -> Result<()> {
    match summary.verdict {
        Verdict::Pass => Ok(()),
        other => Err(Exit::Verdict.because(format!("the verdict is {other}"))),
    }
}

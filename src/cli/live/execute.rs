//! `execute-workload-test`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use super::progress::ProgressDisplay;
use super::setup::{Setup, bring_up};
use super::{Interrupts, require_pass};
use crate::cli::inputs::WorkloadFile;
use crate::cli::output;
use crate::cli::results::print_summary;
use crate::engine::model::RunName;
use crate::engine::model::event::Ending;
use crate::engine::workload::Workload;
use crate::live::{OpenRun, driver, preflight};
use crate::store::{Home, Replay, Results};
use crate::sys::clock;
use crate::sys::exit::Exit;

/// Replay a workload, print the summary, and leave the pool up
#[derive(Args)]
#[command(after_help = "Examples:\n  epumgmt execute-workload-test -n testrun -f workload.def --speed 60\n  \
                        epumgmt execute-workload-test -n testrun --resume")]
pub struct Options {
    /// The run, which is launched first if it is new
    #[arg(short, long, value_name = "RUN")]
    name: RunName,
    /// The workload [default: workload.def]
    #[arg(short = 'f', long, alias = "workload", value_name = "FILE")]
    workloadfilename: Option<PathBuf>,
    #[command(flatten)]
    setup: Setup,
    /// Carry on with the replay whose driver died or was interrupted
    #[arg(long)]
    resume: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Options {
    pub async fn run(self) -> Result<()> {
        let (home, mut interrupts) = (Home::locate()?, Interrupts::watch()?);
        let existing = if self.resume { Some(home.open(&self.name)?) } else { home.find(&self.name)? };
        let (open, _lock, ending) = match existing {
            Some(folder) => {
                let (open, lock) = self.setup.reopen(folder).await?;
                let ending = self.replay_on_existing(&open, &mut interrupts).await?;
                (open, lock, ending)
            }
            None => {
                let (plan, file) = (self.setup.read_plan()?, self.read_workload()?);
                preflight::check(&plan.plan, &file.workload, self.setup.speed(), plan.plan.pool.shared().max_lifetime)?;
                let (open, lock) = self.setup.create(&home, &self.name, &plan).await?;
                let replay = prepare(&open, &file, true, &mut interrupts).await?;
                let ending = play(&open, replay, &file.workload, &mut interrupts).await;
                (open, lock, ending)
            }
        };
        if !open.run.has_ended() {
            for failure in interrupts.allow(async { Ok(open.fetch_logs().await) }).await? {
                open.run.recorder.notice(&format!("logs could not be fetched: {failure}"))?;
            }
            output::note(format_args!("The pool is still up. End it with `epumgmt killrun -n {}`.", self.name));
        }
        let summary = Results::load(&open.run.folder, None)?.summary();
        print_summary(&summary, self.json)?;
        match ending? {
            Ending::Interrupted if open.run.has_ended() => Err(Exit::Interrupted.because("the run was torn down")),
            Ending::Interrupted => Err(Exit::Interrupted.because("interrupted; carry on with --resume")),
            _ => require_pass(&summary),
        }
    }

    fn read_workload(&self) -> Result<WorkloadFile> {
        WorkloadFile::read(self.workloadfilename.as_deref().unwrap_or("workload.def".as_ref()))
    }

    /// The outer error is a refusal to start, and the inner one the replay's own.
    async fn replay_on_existing(&self, open: &OpenRun, interrupts: &mut Interrupts) -> Result<Result<Ending>> {
        let (run, name) = (&open.run, &self.name);
        let file = match (driver::latest_replay(&run.folder)?, self.resume) {
            (Some((_, Some(ending @ (Ending::Finished | Ending::Deadline)))), true) => {
                output::note("The replay has ended already, so there is nothing to resume.");
                return Ok(Ok(ending));
            }
            (Some((replay, _)), true) => {
                let file = self.stored_workload(open, replay.number)?.context("the replay's workload is missing")?;
                output::note(format_args!("Resuming replay {} of run `{name}`.", replay.number));
                return Ok(play(open, replay, &file.workload, interrupts).await);
            }
            // The driver died before second 0.
            (None, true) => self.stored_workload(open, 1)?.map_or_else(|| self.read_workload(), Ok)?,
            (Some((_, None)), false) => {
                let fix = "add --resume to carry it on, or end the run with killrun";
                return Err(Exit::Input.because(format!("the driver of run `{name}` died during its replay; {fix}")));
            }
            (_, false) => self.read_workload()?,
        };
        preflight::check(&run.plan, &file.workload, run.speed(), run.expires() - clock::now())?;
        let replay = prepare(open, &file, false, interrupts).await?;
        Ok(play(open, replay, &file.workload, interrupts).await)
    }

    fn stored_workload(&self, open: &OpenRun, number: u32) -> Result<Option<WorkloadFile>> {
        let text = open.run.folder.workload_text(Replay { number, origin: clock::now() })?;
        let Some(stored) = text.map(|text| WorkloadFile::parse(text, "the stored workload")).transpose()? else {
            return Ok(None);
        };
        if self.workloadfilename.is_some() && self.read_workload()?.workload != stored.workload {
            return Err(Exit::Usage.because("-f names another workload than the one being resumed; leave -f out"));
        }
        Ok(Some(stored))
    }
}

/// Stores the workload, waits for the pool, and fixes second 0.
pub async fn prepare(open: &OpenRun, file: &WorkloadFile, is_new: bool, interrupts: &mut Interrupts) -> Result<Replay> {
    let number = open.run.folder.prepare_replay(Some(&file.text))?;
    bring_up(open, is_new, interrupts).await?;
    driver::begin(open, number, &file.workload).await
}

pub async fn play(open: &OpenRun, replay: Replay, workload: &Workload, interrupts: &mut Interrupts) -> Result<Ending> {
    let display = ProgressDisplay::new();
    driver::drive(open, replay, workload, interrupts.next(), &|progress| display.show(progress)).await
}

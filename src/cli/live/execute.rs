//! `execute-workload-test`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::progress::ProgressDisplay;
use super::require_pass;
use super::setup::Setup;
use crate::cli::inputs::WorkloadFile;
use crate::cli::output;
use crate::cli::results::{Junit, print_summary};
use crate::engine::model::RunName;
use crate::engine::model::event::Ending;
use crate::engine::workload::Workload;
use crate::live::life::{Life, NextReplay};
use crate::live::preflight;
use crate::store::{Home, Replay, Results};
use crate::study::diagnosis;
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
    #[command(flatten)]
    junit: Junit,
}

impl Options {
    pub async fn run(self) -> Result<()> {
        let home = Home::locate()?;
        let existing = if self.resume { Some(home.open(&self.name)?) } else { home.find(&self.name)? };
        let (ending, mut life) = match existing {
            Some(folder) => {
                let mut life = self.setup.reopen(folder).await?;
                (self.replay_on_existing(&mut life).await?, life)
            }
            None => {
                let (plan, file) = (self.setup.read_plan()?, self.read_workload()?);
                preflight::check(&plan.plan, &file.workload, self.setup.speed(), plan.plan.pool.shared().max_lifetime)?;
                let mut life = self.setup.create(&home, &self.name, &plan).await?;
                let replay = life.begin(&file.text, &file.workload).await?;
                (play(&mut life, replay, &file.workload).await, life)
            }
        };
        if !life.open.run.has_ended() {
            life.fetch_logs().await?;
            output::note(format_args!("The pool is still up. End it with `epumgmt killrun -n {}`.", self.name));
        }
        let folder = &life.open.run.folder;
        let summary = diagnosis::summary_of(folder, &Results::load(folder, None)?);
        print_summary(&summary, self.json)?;
        self.junit.write_checks(&summary)?;
        match ending? {
            Ending::Interrupted if life.open.run.has_ended() => Err(Exit::Interrupted.because("the run was torn down")),
            Ending::Interrupted => Err(Exit::Interrupted.because("interrupted; carry on with --resume")),
            _ => require_pass(&summary),
        }
    }

    fn read_workload(&self) -> Result<WorkloadFile> {
        WorkloadFile::read(self.workloadfilename.as_deref().unwrap_or("workload.def".as_ref()))
    }

    /// The outer error is a refusal to start, and the inner one the replay's own.
    async fn replay_on_existing(&self, life: &mut Life) -> Result<Result<Ending>> {
        let file = match life.next_replay(self.resume)? {
            NextReplay::Ended(ending) => {
                output::note("The replay has ended already, so there is nothing to resume.");
                return Ok(Ok(ending));
            }
            NextReplay::Resume(replay, text) => {
                let file = self.stored_workload(text)?;
                output::note(format_args!("Resuming replay {} of run `{}`.", replay.number, self.name));
                return Ok(play(life, replay, &file.workload).await);
            }
            NextReplay::Begin(Some(text)) => self.stored_workload(text)?,
            NextReplay::Begin(None) => self.read_workload()?,
        };
        let run = &life.open.run;
        preflight::check(&run.plan, &file.workload, run.speed(), run.expires() - clock::now())?;
        let replay = life.begin(&file.text, &file.workload).await?;
        Ok(play(life, replay, &file.workload).await)
    }

    fn stored_workload(&self, text: String) -> Result<WorkloadFile> {
        let stored = WorkloadFile::parse(text, "the stored workload")?;
        if self.workloadfilename.is_some() && self.read_workload()?.workload != stored.workload {
            return Err(Exit::Usage.because("-f names another workload than the one being resumed; leave -f out"));
        }
        Ok(stored)
    }
}

pub async fn play(life: &mut Life, replay: Replay, workload: &Workload) -> Result<Ending> {
    let display = ProgressDisplay::new();
    life.play(replay, workload, &|progress| display.show(progress)).await
}

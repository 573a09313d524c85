//! What `run`, `launch` and `execute-workload-test` share: the flags that set a run up, and what is said as it comes up.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::cli::inputs::PlanChanges;
use crate::cli::output;
use crate::engine::model::wording::counted;
use crate::engine::model::{RunName, Speed};
use crate::live::life::{Life, Milestone};
use crate::live::run::LiveRun;
use crate::plan::queue::QueueKind;
use crate::plan::{Draft, PlanFile};
use crate::store::{Home, RunFolder};
use crate::sys::exit::Exit;

#[derive(Args)]
pub struct Setup {
    /// The plan [default: four local workers]
    #[arg(short, long, value_name = "FILE")]
    pub plan: Option<PathBuf>,
    #[command(flatten)]
    changes: PlanChanges,
    /// The queue of a new run without a plan
    #[arg(short = 'w', long, value_name = "TYPE", value_parser = parse_queue, ignore_case = true)]
    pub workloadtype: Option<QueueKind>,
    /// Run the workload this many times faster; fixed at launch [default: 1]
    #[arg(long, value_name = "X")]
    pub speed: Option<Speed>,
    /// For whatever is random, such as victims and boot times [default: 0]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
}

fn parse_queue(text: &str) -> Result<QueueKind, &'static str> {
    clap::ValueEnum::from_str(text, true)
        .map_err(|_| "the queue types are embedded, amqp, redis, sqs, command, http, torque and slurm")
}

impl Setup {
    /// The plan of a new run.
    pub fn read_plan(&self) -> Result<PlanFile> {
        self.adapt(match &self.plan {
            Some(path) => Draft::read(path)?,
            None => Draft::default_for(self.workloadtype.unwrap_or(QueueKind::Embedded))?,
        })
    }

    /// Applies `--set`, and refuses a plan that cannot run live.
    pub fn adapt(&self, plan: Draft) -> Result<PlanFile> {
        let plan = plan.with(&self.changes.set)?;
        self.refuse_other_queue(plan.plan.queue.kind())?;
        plan.check_live()?;
        Ok(plan)
    }

    fn refuse_other_queue(&self, planned: QueueKind) -> Result<()> {
        match self.workloadtype.filter(|&asked| asked != planned) {
            Some(asked) => {
                Err(Exit::Usage.because(format!("-w {asked} contradicts the plan, whose queue is {planned}")))
            }
            None => Ok(()),
        }
    }

    pub fn speed(&self) -> Speed {
        self.speed.unwrap_or(Speed::REAL)
    }

    pub fn seed(&self) -> u64 {
        self.seed.unwrap_or(0)
    }

    pub async fn create(&self, home: &Home, name: &RunName, plan: &PlanFile) -> Result<Life> {
        Life::create(home, name, plan, self.speed(), self.seed(), announce).await
    }

    pub async fn reopen(&self, folder: RunFolder) -> Result<Life> {
        Life::reopen(folder, |run| self.refuse_changes(run), announce).await
    }

    /// The flags may ask for nothing else than the run was launched with.
    fn refuse_changes(&self, run: &LiveRun) -> Result<()> {
        let (name, info) = (run.folder.name(), &run.folder.manifest.info);
        let fixed = |what: String, flags: &str| {
            Exit::Usage.because(format!(
                "run `{name}` was launched with {what}, which holds for the whole run; leave out {flags}, or start \
                 a new run"
            ))
        };
        self.refuse_other_queue(run.plan.queue.kind())?;
        if self.speed.is_some_and(|speed| speed != info.speed) {
            return Err(fixed(format!("--speed {}", info.speed), "--speed"));
        }
        if self.seed.is_some_and(|seed| seed != info.seed) {
            return Err(fixed(format!("--seed {}", info.seed), "--seed"));
        }
        let stored = PlanFile::read_stored(&run.folder.file("plan.yaml"))?;
        let asked =
            self.plan.as_deref().map_or_else(|| Ok(stored.clone().into()), Draft::read)?.with(&self.changes.set)?;
        if asked.document.root() != stored.document.root() {
            return Err(fixed("another plan".to_owned(), "-p and --set"));
        }
        Ok(())
    }
}

pub fn announce(milestone: Milestone<'_>) {
    match milestone {
        Milestone::StartingServices(number, level) => {
            let names: Vec<&str> = level.keys().map(String::as_str).collect();
            output::note(format_args!("Starting level {number} of the services: {}.", names.join(", ")));
        }
        Milestone::Launching(folder) => {
            let (name, info) = (folder.name(), &folder.manifest.info);
            output::note(format_args!("Launching run `{name}`: {}, speed {}.", info.setup, info.speed));
        }
        Milestone::AwaitingWorkers(open) => {
            if let Some(workers) = open.queue.work_source().outside_workers().filter(|_| open.run.has_outside_workers())
            {
                output::note(format_args!("Its workers are {workers}."));
            }
        }
        Milestone::Ready { workers } => output::note(format_args!("{} ready.", counted(workers as u64, "worker"))),
        Milestone::TeardownWarning(warning) => output::warn(warning),
    }
}

//! What `run`, `launch` and `execute-workload-test` share: the flags that set a run up, and bringing it up.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Interrupts;
use crate::cli::inputs::PlanChanges;
use crate::cli::output;
use crate::engine::model::wording::counted;
use crate::engine::model::{RunName, Speed};
use crate::live::run::has_ended;
use crate::live::{DriverLock, OpenRun, launch, services, teardown};
use crate::plan::PlanFile;
use crate::plan::queue::QueueKind;
use crate::queue::WorkSource;
use crate::queue::amqp::Broker;
use crate::store::{Home, RunFolder};
use crate::sys::clock;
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
    clap::ValueEnum::from_str(text, true).map_err(|_| "the queue types are embedded, amqp, http, torque and slurm")
}

impl Setup {
    /// The plan of a new run.
    pub fn read_plan(&self) -> Result<PlanFile> {
        self.adapt(match &self.plan {
            Some(path) => PlanFile::read(path)?,
            None => PlanFile::default_for(self.workloadtype.unwrap_or(QueueKind::Embedded))?,
        })
    }

    /// Applies `--set`, and refuses a plan that cannot run live.
    pub fn adapt(&self, plan: PlanFile) -> Result<PlanFile> {
        let plan = plan.with(&self.changes.set)?;
        self.refuse_other_queue(plan.plan.queue.kind())?;
        plan.check_live()?;
        Ok(plan)
    }

    fn refuse_other_queue(&self, planned: QueueKind) -> Result<()> {
        match self.workloadtype.filter(|&asked| asked != planned) {
            Some(asked) => Err(Exit::Usage.because(format!(
                "-w {} contradicts the plan, whose queue is {}",
                asked.name(),
                planned.name()
            ))),
            None => Ok(()),
        }
    }

    pub fn speed(&self) -> Speed {
        self.speed.unwrap_or(Speed::REAL)
    }

    pub fn seed(&self) -> u64 {
        self.seed.unwrap_or(0)
    }

    pub async fn create(&self, home: &Home, name: &RunName, plan: &PlanFile) -> Result<(OpenRun, DriverLock)> {
        let folder = launch::create(home, name, plan, self.speed(), self.seed())?;
        let lock = DriverLock::take(&folder)?;
        let checked = async {
            let open = OpenRun::open(folder.clone(), "driver").await?;
            services::check(&open.run)?;
            let checked = open.pool.check().await;
            if checked.is_err() {
                crate::pool::access::hang_up(&open.run).await;
            }
            checked.map(|()| open)
        };
        let checked = Interrupts::watch()?.allow(checked).await;
        let open = checked.inspect_err(|_| _ = std::fs::remove_dir_all(folder.path()))?;
        match start_services(&open).await {
            Ok(open) => Ok((open, lock)),
            Err(error) => Err(roll_back_after(&open, error).await),
        }
    }

    /// Takes over a run that exists, provided that the flags ask for nothing else than it was launched with.
    pub async fn reopen(&self, folder: RunFolder) -> Result<(OpenRun, DriverLock)> {
        let name = folder.name().clone();
        if has_ended(&folder) {
            let fix = format!("choose another name, or delete it with `epumgmt remove -n {name}`");
            return Err(Exit::Input.because(format!("run `{name}` has been torn down; {fix}")));
        }
        let lock = DriverLock::take(&folder)?;
        let open = OpenRun::open(folder, "driver").await?;
        let (run, info) = (&open.run, &open.run.folder.manifest.info);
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
        let asked = self.plan.as_deref().map_or_else(|| Ok(stored.clone()), PlanFile::read)?.with(&self.changes.set)?;
        if asked.document.root() != stored.document.root() {
            return Err(fixed("another plan".to_owned(), "-p and --set"));
        }
        if clock::now() >= run.expires() {
            return Err(
                Exit::Input.because(format!("run `{name}` has outlived pool.max_lifetime; end it with killrun"))
            );
        }
        Ok((if run.has_values() { open } else { start_services(&open).await? }, lock))
    }
}

/// Returns the run opened anew, with the services' values in its plan.
async fn start_services(open: &OpenRun) -> Result<OpenRun> {
    let announce = |number: usize, level: &crate::plan::services::Level| {
        let names: Vec<&str> = level.keys().map(String::as_str).collect();
        output::note(format_args!("Starting level {number} of the services: {}.", names.join(", ")));
    };
    Interrupts::watch()?.allow(services::bring_up(&open.run, &announce)).await?;
    OpenRun::open(open.run.folder.clone(), "driver").await
}

/// Returns once the pool is ready. A new run that fails to come up is torn down again.
pub async fn bring_up(open: &OpenRun, is_new: bool, interrupts: &mut Interrupts) -> Result<()> {
    let (name, info) = (open.run.folder.name(), &open.run.folder.manifest.info);
    if is_new {
        output::note(format_args!("Launching run `{name}`: {}, speed {}.", info.setup, info.speed));
    }
    let ready = interrupts.allow(async {
        launch::bring_up(open).await?;
        if let (false, Ok(WorkSource::AmqpRun { broker: Broker { queue, url, .. }, .. })) =
            (open.owns_pool(), open.queue.work_source())
        {
            output::note(format_args!("Its workers are those that run `epumgmt worker --queue {queue}` on {url}."));
        }
        let ready = launch::wait_until_ready(open).await?;
        // The first listing opens the connections and finds the dead hosts, which a KILL should not wait for.
        _ = open.pool.targets().await;
        Ok(ready)
    });
    match ready.await {
        Ok(ready) => {
            output::note(format_args!("{} ready.", counted(ready as u64, "worker")));
            Ok(())
        }
        Err(error) if is_new => Err(roll_back_after(open, error).await),
        Err(error) => Err(error),
    }
}

async fn roll_back_after(open: &OpenRun, error: anyhow::Error) -> anyhow::Error {
    match roll_back(open).await {
        Ok(()) => error,
        Err(left) => Exit::of(&error).because(format!("{error:#}\n{left:#}")),
    }
}

async fn roll_back(open: &OpenRun) -> Result<()> {
    let folder = &open.run.folder;
    let teardown = teardown::tear_down(open, launch::has_had_machines(folder).unwrap_or(true)).await;
    let was_clean = teardown.as_ref().is_ok_and(|teardown| teardown.queue_removed) && open.run.plan.services.is_empty();
    super::killrun::require_nothing_left(folder.name(), teardown)?;
    // With nothing to look back on, and no one else's messages, the name is free for the next try.
    if was_clean && !folder.file("rejected").exists() && !launch::has_had_machines(folder)? {
        std::fs::remove_dir_all(folder.path())?;
    }
    Ok(())
}

//! What `run`, `launch` and `execute-workload-test` share: the flags that set a run up, and bringing it up.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Interrupts;
use crate::cli::inputs::PlanChanges;
use crate::cli::output;
use crate::clock;
use crate::exit::Exit;
use crate::live::{DriverLock, Rig, launch, teardown};
use crate::live_run::has_ended;
use crate::model::{RunName, Speed};
use crate::plan::PlanFile;
use crate::plan::queue::QueueKind;
use crate::queue::WorkSource;
use crate::queue::amqp::Broker;
use crate::services;
use crate::spelling::counted;
use crate::store::{Home, RunFolder};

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

    pub async fn create(&self, home: &Home, name: &RunName, plan: &PlanFile) -> Result<(Rig, DriverLock)> {
        let folder = launch::create(home, name, plan, self.speed(), self.seed())?;
        let lock = DriverLock::take(&folder)?;
        let checked = async {
            let rig = Rig::open(folder.clone(), "driver").await?;
            services::check(&rig.run)?;
            let checked = rig.pool.check().await;
            if checked.is_err() {
                crate::pool::access::hang_up(&rig.run).await;
            }
            checked.map(|()| rig)
        };
        let checked = Interrupts::watch()?.allow(checked).await;
        let rig = checked.inspect_err(|_| _ = std::fs::remove_dir_all(folder.path()))?;
        match start_services(&rig).await {
            Ok(rig) => Ok((rig, lock)),
            Err(error) => Err(roll_back_after(&rig, error).await),
        }
    }

    /// Takes over a run that exists, provided that the flags ask for nothing else than it was launched with.
    pub async fn reopen(&self, folder: RunFolder) -> Result<(Rig, DriverLock)> {
        let name = folder.name().clone();
        if has_ended(&folder) {
            let fix = format!("choose another name, or delete it with `epumgmt remove -n {name}`");
            return Err(Exit::Input.because(format!("run `{name}` has been torn down; {fix}")));
        }
        let lock = DriverLock::take(&folder)?;
        let rig = Rig::open(folder, "driver").await?;
        let (run, info) = (&rig.run, &rig.run.folder.manifest.info);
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
        Ok((if run.has_values() { rig } else { start_services(&rig).await? }, lock))
    }
}

/// Returns the run opened anew, with the services' values in its plan.
async fn start_services(rig: &Rig) -> Result<Rig> {
    let announce = |number: usize, level: &crate::plan::services::Level| {
        let names: Vec<&str> = level.keys().map(String::as_str).collect();
        output::note(format_args!("Starting level {number} of the services: {}.", names.join(", ")));
    };
    Interrupts::watch()?.allow(services::bring_up(&rig.run, &announce)).await?;
    Rig::open(rig.run.folder.clone(), "driver").await
}

/// Returns once the pool is ready. A new run that fails to come up is torn down again.
pub async fn bring_up(rig: &Rig, is_new: bool, interrupts: &mut Interrupts) -> Result<()> {
    let (name, info) = (rig.run.folder.name(), &rig.run.folder.manifest.info);
    if is_new {
        output::note(format_args!("Launching run `{name}`: {}, speed {}.", info.setup, info.speed));
    }
    let ready = interrupts.allow(async {
        launch::bring_up(rig).await?;
        if let (false, Ok(WorkSource::AmqpRun { broker: Broker { queue, url, .. }, .. })) =
            (rig.owns_pool(), rig.queue.work_source())
        {
            output::note(format_args!("Its workers are those that run `epumgmt worker --queue {queue}` on {url}."));
        }
        let ready = launch::wait_until_ready(rig).await?;
        // The first listing opens the connections and finds the dead hosts, which a KILL should not wait for.
        _ = rig.pool.targets().await;
        Ok(ready)
    });
    match ready.await {
        Ok(ready) => {
            output::note(format_args!("{} ready.", counted(ready as u64, "worker")));
            Ok(())
        }
        Err(error) if is_new => Err(roll_back_after(rig, error).await),
        Err(error) => Err(error),
    }
}

async fn roll_back_after(rig: &Rig, error: anyhow::Error) -> anyhow::Error {
    match roll_back(rig).await {
        Ok(()) => error,
        Err(left) => Exit::of(&error).because(format!("{error:#}\n{left:#}")),
    }
}

async fn roll_back(rig: &Rig) -> Result<()> {
    let folder = &rig.run.folder;
    let teardown = teardown::tear_down(rig, launch::has_had_machines(folder).unwrap_or(true)).await;
    let was_clean = teardown.as_ref().is_ok_and(|teardown| teardown.queue_removed) && rig.run.plan.services.is_empty();
    super::killrun::require_nothing_left(folder.name(), teardown)?;
    // With nothing to look back on, and no one else's messages, the name is free for the next try.
    if was_clean && !folder.file("rejected").exists() && !launch::has_had_machines(folder)? {
        std::fs::remove_dir_all(folder.path())?;
    }
    Ok(())
}

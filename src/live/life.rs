//! A run's life in the hands of its driver: created or reopened, brought up, given replays, and ended.

use anyhow::{Context, Result};

use super::run::LiveRun;
use super::teardown::Teardown;
use super::{DriverLock, OpenRun, driver, fault_commands, launch, network, services, teardown};
use crate::engine::model::event::Ending;
use crate::engine::model::{RunName, Speed};
use crate::engine::workload::Workload;
use crate::plan::PlanFile;
use crate::plan::services::Level;
use crate::store::{Home, Replay, RunFolder};
use crate::sys::clock;
use crate::sys::exit::Exit;
use crate::sys::interrupt::Interrupts;

/// What the user hears of on the way.
pub enum Milestone<'a> {
    /// Levels are numbered from 1.
    StartingServices(usize, &'a Level),
    Launching(&'a RunFolder),
    AwaitingWorkers(&'a OpenRun),
    Ready {
        workers: usize,
    },
    TeardownWarning(&'a str),
}

/// What a run that exists does next.
pub enum NextReplay {
    /// There is nothing to resume.
    Ended(Ending),
    /// With the text of its workload.
    Resume(Replay, String),
    /// A new replay, whose workload is stored already if its driver died before second 0.
    Begin(Option<String>),
}

pub struct Life {
    pub open: OpenRun,
    /// A new run that fails to come up is torn down again.
    is_new: bool,
    interrupts: Interrupts,
    tell: fn(Milestone<'_>),
    _lock: DriverLock,
}

impl Life {
    /// Stores a run and starts its services. One that is refused leaves nothing behind.
    pub async fn create(
        home: &Home,
        name: &RunName,
        plan: &PlanFile,
        speed: Speed,
        seed: u64,
        tell: fn(Milestone<'_>),
    ) -> Result<Self> {
        let mut interrupts = Interrupts::watch()?;
        let folder = launch::create(home, name, plan, speed, seed)?;
        let lock = DriverLock::take(&folder)?;
        let checked = interrupts.allow(open_checked(folder.clone())).await;
        let open = checked.inspect_err(|_| _ = std::fs::remove_dir_all(folder.path()))?;
        let mut life = Self { open, is_new: true, interrupts, tell, _lock: lock };
        match life.start_services().await {
            Ok(()) => Ok(life),
            Err(error) => Err(life.roll_back_after(error).await),
        }
    }

    /// Takes over a run that exists, provided that `accept` does.
    pub async fn reopen(
        folder: RunFolder,
        accept: impl FnOnce(&LiveRun) -> Result<()>,
        tell: fn(Milestone<'_>),
    ) -> Result<Self> {
        let (name, interrupts) = (folder.name().clone(), Interrupts::watch()?);
        if folder.has_ended() {
            let fix = format!("choose another name, or delete it with `epumgmt remove -n {name}`");
            return Err(Exit::Input.because(format!("run `{name}` has been torn down; {fix}")));
        }
        let lock = DriverLock::take(&folder)?;
        let open = OpenRun::open(folder, "driver").await?;
        accept(&open.run)?;
        if clock::now() >= open.run.expires() {
            return Err(
                Exit::Input.because(format!("run `{name}` has outlived pool.max_lifetime; end it with killrun"))
            );
        }
        let mut life = Self { open, is_new: false, interrupts, tell, _lock: lock };
        if !life.open.run.has_values() {
            life.start_services().await?;
        }
        Ok(life)
    }

    /// Opens the run anew afterwards, with the services' values in its plan.
    async fn start_services(&mut self) -> Result<()> {
        let announce = |number: usize, level: &Level| (self.tell)(Milestone::StartingServices(number, level));
        self.interrupts.allow(services::bring_up(&self.open.run, &announce)).await?;
        self.open = OpenRun::open(self.open.run.folder.clone(), "driver").await?;
        Ok(())
    }

    /// Returns once the pool is ready.
    pub async fn bring_up(&mut self) -> Result<()> {
        let (open, tell) = (&self.open, self.tell);
        if self.is_new {
            tell(Milestone::Launching(&open.run.folder));
        }
        let ready = self.interrupts.allow(async {
            launch::bring_up(open).await?;
            tell(Milestone::AwaitingWorkers(open));
            let workers = launch::wait_until_ready(open).await?;
            // The first listing opens the connections and finds the dead hosts, which a KILL should not wait for.
            _ = open.pool.targets().await;
            tell(Milestone::Ready { workers });
            Ok(())
        });
        match ready.await {
            Err(error) if self.is_new => Err(self.roll_back_after(error).await),
            outcome => outcome,
        }
    }

    /// Refuses to pass over a replay that was left halfway, unless to `resume` it.
    pub fn next_replay(&self, resume: bool) -> Result<NextReplay> {
        let folder = &self.open.run.folder;
        Ok(match (driver::latest_replay(folder)?, resume) {
            (Some((_, Some(ending @ (Ending::Finished | Ending::Deadline)))), true) => NextReplay::Ended(ending),
            (Some((replay, _)), true) => {
                NextReplay::Resume(replay, folder.workload_text(replay)?.context("the replay's workload is missing")?)
            }
            (None, true) => NextReplay::Begin(folder.workload_text(Replay { number: 1, origin: clock::now() })?),
            (Some((_, None)), false) => {
                let (name, fix) = (folder.name(), "add --resume to carry it on, or end the run with killrun");
                return Err(Exit::Input.because(format!("the driver of run `{name}` died during its replay; {fix}")));
            }
            (_, false) => NextReplay::Begin(None),
        })
    }

    /// Stores the workload's `text`, waits for the pool, and fixes second 0.
    pub async fn begin(&mut self, text: &str, workload: &Workload) -> Result<Replay> {
        match network::provide(&self.open, Some(workload)) {
            Err(error) if self.is_new => return Err(self.roll_back_after(error).await),
            provided => provided?,
        }
        let number = self.open.run.folder.prepare_replay(Some(text))?;
        self.bring_up().await?;
        driver::begin(&self.open, number, workload).await
    }

    pub async fn play(
        &mut self,
        replay: Replay,
        workload: &Workload,
        show: &dyn Fn(&driver::Progress),
    ) -> Result<Ending> {
        driver::drive(&self.open, replay, workload, self.interrupts.next(), show).await
    }

    /// For a pool that stays up. What cannot be fetched becomes a notice.
    pub async fn fetch_logs(&mut self) -> Result<()> {
        let open = &self.open;
        let failures = self.interrupts.allow(async { Ok(open.fetch_logs().await) }).await?;
        failures
            .iter()
            .try_for_each(|failure| open.run.recorder.notice(&format!("logs could not be fetched: {failure}")))
    }

    /// Whether it was rolled back, or someone else has begun to tear it down.
    pub fn is_over(&self) -> bool {
        self.open.run.has_ended() || !self.open.run.folder.path().exists()
    }

    /// Tears the run down, and fails unless nothing is left.
    pub async fn end(&self, fetch: bool) -> Result<Teardown> {
        let teardown = teardown::tear_down(&self.open, fetch).await;
        let warn = |warning: &str| (self.tell)(Milestone::TeardownWarning(warning));
        teardown::require_nothing_left(self.open.run.folder.name(), teardown, warn)
    }

    async fn roll_back_after(&self, error: anyhow::Error) -> anyhow::Error {
        match self.roll_back().await {
            Ok(()) => error,
            Err(left) => Exit::of(&error).because(format!("{error:#}\n{left:#}")),
        }
    }

    async fn roll_back(&self) -> Result<()> {
        let (folder, plan) = (&self.open.run.folder, &self.open.run.plan);
        let teardown = self.end(launch::has_had_machines(folder).unwrap_or(true)).await?;
        let was_clean = teardown.queue_removed && plan.services.is_empty();
        // With nothing to look back on, and no one else's messages, the name is free for the next try.
        if was_clean && !folder.file("rejected").exists() && !launch::has_had_machines(folder)? {
            std::fs::remove_dir_all(folder.path())?;
        }
        Ok(())
    }
}

/// Refuses a new run that could not work, while nothing has been started for it.
async fn open_checked(folder: RunFolder) -> Result<OpenRun> {
    let open = OpenRun::open(folder, "driver").await?;
    let run = &open.run;
    services::check(run)?;
    fault_commands::check(run).await?;
    if run.plan.pool.capabilities().rents_machines {
        services::check_logins(run)?;
    }
    if let Err(error) = open.pool.check().await {
        run.access().hang_up().await;
        return Err(error);
    }
    run.plan.password_warning().map_or(Ok(()), |warning| run.recorder.notice(warning))?;
    Ok(open)
}

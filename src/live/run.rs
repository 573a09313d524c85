//! A live run as one of its processes sees it: the folder, the plan, and that process's event log.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::engine::model::event::{Event, Process};
use crate::engine::model::run::Source;
use crate::engine::model::{Span, Speed, Time};
use crate::evidence::celery;
use crate::plan::controller::ControllerPlan;
use crate::plan::references::Values;
use crate::plan::{Plan, PlanFile};
use crate::pool::access::Access;
use crate::pool::plan_commands::PlanCommands;
use crate::store::{Recorder, RunFolder, document};
use crate::sys::detached::mark::Mark;
use crate::sys::exit::Exit;
use crate::sys::identity::{host_name, owner};
use crate::sys::secret::SecretUrl;

pub const LAUNCH_ENV_FILE: &str = "launch.json";
/// Written once every service is up.
const VALUES: &str = "values.json";

/// What the launching command's environment contributed, kept so that later commands need not have the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaunchEnv {
    /// The plan's commands run here, and its relative paths start here.
    pub working_dir: PathBuf,
    pub amqp_url: Option<SecretUrl>,
    #[serde(default)]
    pub owner: String,
    /// Whether this is the copy of the run's folder that a controller has on a service's machine.
    #[serde(default)]
    pub is_copy: bool,
}

impl LaunchEnv {
    pub fn current() -> Result<Self> {
        let amqp_url = std::env::var("AMQP_URL").ok().filter(|url| !url.is_empty()).map(SecretUrl::from);
        let working_dir = std::env::current_dir().context("cannot find the current folder")?;
        Ok(Self { working_dir, amqp_url, owner: owner(), is_copy: false })
    }

    pub fn store(&self, folder: &RunFolder) -> Result<()> {
        document::write(&folder.file(LAUNCH_ENV_FILE), self)
    }
}

#[derive(Serialize, Deserialize)]
struct Filling {
    values: Values,
}

pub struct LiveRun {
    pub folder: RunFolder,
    pub plan: Plan,
    pub launch_env: LaunchEnv,
    pub recorder: Rc<Recorder>,
}

impl LiveRun {
    /// `role` starts the name of this process's event log.
    pub fn open(folder: RunFolder, role: &str) -> Result<Self> {
        let source = folder.manifest.info.source;
        if source != Source::Live {
            return Err(Exit::Input.because(format!("run `{}` is {source}, and has no workers", folder.name())));
        }
        let file = PlanFile::read_stored(&folder.file("plan.yaml"))?;
        let plan = match document::read::<Filling>(&folder.file(VALUES))? {
            Some(filling) => file.filled(&filling.values)?,
            None => file.plan,
        };
        let launch_env =
            document::read(&folder.file(LAUNCH_ENV_FILE))?.with_context(|| format!("{LAUNCH_ENV_FILE} is missing"))?;
        let recorder = Rc::new(Recorder::new(folder.clone(), role));
        Ok(Self { folder, plan, launch_env, recorder })
    }

    pub fn speed(&self) -> Speed {
        self.folder.manifest.info.speed
    }

    pub fn launched(&self) -> Time {
        Time(self.folder.manifest.created.as_microsecond())
    }

    /// When every worker and the controller end themselves.
    pub fn expires(&self) -> Time {
        self.launched() + self.plan.pool.shared().max_lifetime
    }

    /// Whether they start without the plan, and so have settings of their own.
    pub fn has_outside_workers(&self) -> bool {
        !self.plan.pool.capabilities().instructs_workers
    }

    /// Real time between a worker's heartbeats. Outside workers do not read the plan.
    pub fn heartbeat(&self) -> Span {
        match (self.has_outside_workers(), self.plan.framework()) {
            (false, _) => self.plan.controller.heartbeat,
            (true, None) => ControllerPlan::default().heartbeat,
            (true, Some(_)) => celery::HEARTBEAT,
        }
    }

    /// A worker that misses three heartbeats no longer counts as being at work.
    pub fn silence_of_the_dead(&self) -> Span {
        self.heartbeat().times(3.0)
    }

    /// Borne by the controller and the workers on this machine, and by all that they start.
    pub fn mark(&self) -> Mark {
        Mark::of_controller(&self.folder.manifest.id, self.folder.file("mark"))
    }

    /// Where a path in the plan points.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        self.launch_env.working_dir.join(path)
    }

    /// How this process reaches other machines.
    pub fn access(&self) -> Access {
        let LaunchEnv { working_dir, owner, is_copy, .. } = self.launch_env.clone();
        Access {
            recorder: self.recorder.clone(),
            working_dir,
            owner,
            is_copy,
            binary: self.plan.pool.kind().access().1,
        }
    }

    pub fn commands(&self) -> PlanCommands {
        PlanCommands { working_dir: self.launch_env.working_dir.clone(), run: self.folder.launch_name().clone() }
    }

    /// Fills the plan's references for whoever opens the run from now on.
    pub fn store_values(&self, values: Values) -> Result<()> {
        PlanFile::read_stored(&self.folder.file("plan.yaml"))?.filled(&values)?;
        document::write(&self.folder.file(VALUES), &Filling { values })
    }

    pub fn has_values(&self) -> bool {
        self.folder.file(VALUES).exists()
    }

    /// Whether teardown has begun.
    pub fn has_ended(&self) -> bool {
        self.folder.has_ended()
    }
}

/// The event that tells `find-versions` which build this process is.
pub fn introduction(role: &str, name: &str) -> Event {
    Event::ProcessStarted(Box::new(Process {
        role: role.to_owned(),
        name: name.to_owned(),
        host: host_name(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        commit: option_env!("EPUMGMT_COMMIT").map(str::to_owned),
    }))
}

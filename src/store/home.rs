//! The folder that holds all runs.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::event_log::EventFile;
use super::folder::{Manifest, RunFolder};
use super::staging;
use super::staging::Staging;
use crate::engine::model::run::RunInfo;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::suggestion;
use crate::engine::model::{RunName, Time};
use crate::sys::exit::Exit;

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    /// `EPUMGMT_HOME`, or else `epumgmt` in the user's data folder.
    pub fn locate() -> Result<Self> {
        let chosen = std::env::var_os("EPUMGMT_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = chosen.or_else(|| Some(dirs::data_dir()?.join("epumgmt")));
        let path = path.ok_or_else(|| Exit::Environment.because("this user has no data folder; set EPUMGMT_HOME"))?;
        let home = Self(std::path::absolute(path)?);
        staging::sweep(&home.runs());
        Ok(home)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    fn runs(&self) -> PathBuf {
        self.0.join("runs")
    }

    pub fn find(&self, name: &RunName) -> Result<Option<RunFolder>> {
        RunFolder::open(&self.runs().join(name.as_str()))
    }

    pub fn open(&self, name: &RunName) -> Result<RunFolder> {
        self.find(name)?.ok_or_else(|| {
            let runs = self.list().unwrap_or_default();
            let hint = suggestion(name.as_str(), runs.iter().map(|run| run.name().as_str()));
            Exit::Input.because(format!("there is no run `{name}` in {}{hint}", self.runs().display()))
        })
    }

    /// Oldest first. A run that cannot be read is passed over with a warning.
    pub fn list(&self) -> Result<Vec<RunFolder>> {
        let entries = match fs::read_dir(self.runs()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            other => other.with_context(|| format!("cannot read {}", self.runs().display()))?,
        };
        let mut runs = Vec::new();
        for entry in entries {
            let Ok(name) = entry?.file_name().to_string_lossy().parse() else { continue };
            match self.find(&name) {
                Ok(run) => runs.extend(run),
                Err(error) => tracing::warn!("{error:#}"),
            }
        }
        runs.shared_sort_by_key(|run| run.manifest.created);
        Ok(runs)
    }

    pub fn latest(&self) -> Result<RunFolder> {
        self.list()?.pop().ok_or_else(|| Exit::Input.because("there are no runs yet; try `epumgmt run`"))
    }

    pub fn refuse_taken(&self, name: &RunName) -> Result<()> {
        if self.runs().join(name.as_str()).exists() {
            return Err(Exit::Input.because(format!(
                "a run named `{name}` already exists; choose another name, or delete it with `epumgmt remove -n {name}`"
            )));
        }
        Ok(())
    }

    /// Makes a run's folder, which appears under its name only once `fill` has succeeded.
    pub fn create(
        &self,
        name: &RunName,
        info: &RunInfo,
        fill: impl FnOnce(&RunFolder) -> Result<()>,
    ) -> Result<RunFolder> {
        self.refuse_taken(name)?;
        let runs = self.runs();
        let staging = (DirBuilder::new().recursive(true).mode(0o700).create(&runs))
            .and_then(|()| Staging::new(&runs))
            .with_context(|| format!("cannot make a folder in {}", runs.display()))?;
        let manifest = Manifest::new(RunInfo { name: Some(name.clone()), ..info.clone() });
        fill(&RunFolder::create(staging.path(), name, manifest)?)?;
        if let Err(error) = staging.publish(&runs.join(name.as_str())) {
            self.refuse_taken(name)?;
            return Err(error).with_context(|| format!("cannot make the folder of run `{name}`"));
        }
        self.open(name)
    }

    /// Stores a simulated, scheduled or imported run. `produce` records its events, in workload time.
    pub fn keep(
        &self,
        name: &RunName,
        info: &RunInfo,
        inputs: Inputs<'_>,
        produce: impl FnOnce(&mut EventFile) -> Result<()>,
    ) -> Result<RunFolder> {
        staging::remove_on_interrupt()?;
        self.create(name, info, |folder| {
            if let Some(plan) = inputs.plan {
                folder.write_plan(plan)?;
            }
            folder.add_replay(Time::ZERO, inputs.workload)?;
            let mut events = EventFile::create(&folder.events_dir(), &info.source.to_string())?;
            produce(&mut events)?;
            events.finish()?;
            folder.seal_logs()
        })
    }
}

/// The texts that produced a run, which its report shows.
#[derive(Clone, Copy, Default)]
pub struct Inputs<'a> {
    pub plan: Option<&'a str>,
    pub workload: Option<&'a str>,
}

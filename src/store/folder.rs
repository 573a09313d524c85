//! One run's folder. docs/reference/formats.md describes what is in it.
//!
//! Files that the page leaves out are a live run's own state. Each is named by the module that writes it.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{document, seal};
use crate::engine::model::format::Format;
use crate::engine::model::run::RunInfo;
use crate::engine::model::{RunName, Span, Time};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// Unique, where names may be used again or by others.
    pub id: String,
    pub created: Timestamp,
    pub info: RunInfo,
}

impl Manifest {
    pub(super) fn new(info: RunInfo) -> Self {
        let id = uuid::Uuid::new_v4().simple().to_string()[..12].to_owned();
        Self { format: Format::Run.newest(), id, created: Timestamp::now(), info }
    }
}

/// One workload replayed on a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replay {
    /// From 1.
    pub number: u32,
    /// Second 0, on the clock of the run's logs.
    pub origin: Time,
}

#[derive(Default, Serialize, Deserialize)]
struct Clocks {
    /// How many microseconds each event source's clock is ahead of the driver's.
    ahead_us: BTreeMap<String, i64>,
}

#[derive(Clone, Debug)]
pub struct RunFolder {
    path: PathBuf,
    name: RunName,
    launch_name: RunName,
    pub manifest: Manifest,
}

fn read_text(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

impl RunFolder {
    pub(super) fn create(path: &Path, name: &RunName, manifest: Manifest) -> Result<Self> {
        let folder = Self { path: path.to_owned(), name: name.clone(), launch_name: name.clone(), manifest };
        // Plans and worker settings may hold passwords.
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
        fs::create_dir(folder.events_dir())?;
        document::write_bytes(&folder.file("run.json"), &serde_json::to_vec_pretty(&folder.manifest)?)?;
        seal::begin(path)?;
        Ok(folder)
    }

    /// A run is named by its folder, so a copied or renamed one works.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let manifest = document::read_as::<Manifest>(&path.join("run.json"), Format::Run)?;
        let Some(mut manifest) = manifest else { return Ok(None) };
        let name: RunName =
            path.file_name().unwrap_or_default().to_string_lossy().parse().map_err(anyhow::Error::msg)?;
        let launch_name = manifest.info.name.replace(name.clone()).unwrap_or_else(|| name.clone());
        Ok(Some(Self { path: path.to_owned(), name, launch_name, manifest }))
    }

    pub fn name(&self) -> &RunName {
        &self.name
    }

    /// What its queues, jobs and machines are named after, whatever the folder is called now.
    pub fn launch_name(&self) -> &RunName {
        &self.launch_name
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// A folder inside the run's, made if it is missing.
    pub fn dir(&self, name: &str) -> Result<PathBuf> {
        let path = self.path.join(name);
        fs::create_dir_all(&path).with_context(|| format!("cannot make {}", path.display()))?;
        Ok(path)
    }

    /// Every `*.jsonl` file in it is an event log.
    pub fn events_dir(&self) -> PathBuf {
        self.file("events")
    }

    /// Whether it has had a seal from its start.
    pub(super) fn is_sealed(&self) -> bool {
        self.manifest.format >= 2
    }

    /// Records what the event logs hold now, so that a later loss of any of it shows. Safe to repeat.
    pub fn seal_logs(&self) -> Result<()> {
        seal::extend(&self.path, self.is_sealed())
    }

    pub fn write_plan(&self, text: &str) -> Result<()> {
        document::write_bytes(&self.file("plan.yaml"), text.as_bytes())
    }

    /// As the user wrote it, passwords included.
    pub fn plan_text(&self) -> Result<Option<String>> {
        read_text(&self.file("plan.yaml"))
    }

    pub fn workload_text(&self, replay: Replay) -> Result<Option<String>> {
        read_text(&self.file(&format!("replays/{}/workload.def", replay.number)))
    }

    pub fn replays(&self) -> Result<Vec<Replay>> {
        (1..)
            .map_while(|number| document::read(&self.file(&format!("replays/{number}/replay.json"))).transpose())
            .collect()
    }

    /// Stores the next replay's workload, and returns its number. It counts once `start_replay` has run.
    pub fn prepare_replay(&self, workload: Option<&str>) -> Result<u32> {
        let number = self.replays()?.len() as u32 + 1;
        let dir = self.dir(&format!("replays/{number}"))?;
        if let Some(workload) = workload {
            document::write_bytes(&dir.join("workload.def"), workload.as_bytes())?;
        }
        Ok(number)
    }

    pub fn start_replay(&self, replay: Replay) -> Result<()> {
        document::write(&self.file(&format!("replays/{}/replay.json", replay.number)), &replay)
    }

    pub(super) fn add_replay(&self, origin: Time, workload: Option<&str>) -> Result<()> {
        self.start_replay(Replay { number: self.prepare_replay(workload)?, origin })
    }

    /// How far ahead of the driver's clock each event source's is, where that was measured.
    pub fn clock_offsets(&self) -> Result<BTreeMap<String, Span>> {
        let clocks: Clocks = document::read(&self.file("clocks.json"))?.unwrap_or_default();
        Ok(clocks.ahead_us.into_iter().map(|(source, ahead)| (source, Span(ahead))).collect())
    }

    pub fn add_clock_offsets(&self, measured: impl IntoIterator<Item = (String, Span)>) -> Result<()> {
        // The driver, the controller and `logfetch` may all measure at once.
        let lock = fs::File::create(self.file("clocks.lock"))?;
        lock.lock()?;
        let offsets = self.clock_offsets()?.into_iter().chain(measured);
        let ahead_us = offsets.map(|(source, ahead)| (source, ahead.0)).collect();
        document::write(&self.file("clocks.json"), &Clocks { ahead_us })
    }
}

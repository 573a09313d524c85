//! How far a run's services have come, kept on disk so that any later command can carry on or undo it.

use std::cell::{Ref, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::plan::references::Values;
use crate::store::{RunFolder, document};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Its boot command may have begun, so its terminate command is due.
    Booting,
    Booted,
    Up,
    Terminated,
}

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    phases: BTreeMap<String, Phase>,
    values: Values,
    /// The services whose instances have a start in the event logs, and no end.
    #[serde(default)]
    billed: BTreeSet<String>,
    /// The services whose machines were seen to have nothing left, and need not answer again.
    #[serde(default)]
    released: BTreeSet<String>,
}

pub struct State {
    path: PathBuf,
    progress: RefCell<Progress>,
}

impl State {
    pub fn read(folder: &RunFolder) -> Result<Self> {
        let path = folder.file("services.json");
        Ok(Self { progress: RefCell::new(document::read(&path)?.unwrap_or_default()), path })
    }

    pub fn values(&self) -> Ref<'_, Values> {
        Ref::map(self.progress.borrow(), |progress| &progress.values)
    }

    pub fn value(&self, service: &str, attribute: &str) -> Option<String> {
        self.values().get(&format!("{service}.{attribute}")).cloned()
    }

    pub fn phase(&self, service: &str) -> Option<Phase> {
        self.progress.borrow().phases.get(service).copied()
    }

    fn change<T>(&self, change: impl FnOnce(&mut Progress) -> T) -> Result<T> {
        let outcome = change(&mut self.progress.borrow_mut());
        document::write(&self.path, &*self.progress.borrow()).map(|()| outcome)
    }

    pub fn enter(&self, service: &str, phase: Phase) -> Result<()> {
        self.change(|progress| _ = progress.phases.insert(service.to_owned(), phase))
    }

    pub fn is_released(&self, service: &str) -> bool {
        self.progress.borrow().released.contains(service)
    }

    pub fn note_release(&self, service: &str) -> Result<()> {
        self.change(|progress| _ = progress.released.insert(service.to_owned()))
    }

    pub fn start_billing(&self, service: &str) -> Result<()> {
        self.change(|progress| _ = progress.billed.insert(service.to_owned()))
    }

    /// Returns the services that were being billed.
    pub fn stop_billing(&self) -> Result<BTreeSet<String>> {
        self.change(|progress| std::mem::take(&mut progress.billed))
    }

    pub fn set(&self, service: &str, values: impl IntoIterator<Item = (impl AsRef<str>, String)>) -> Result<()> {
        let named = values.into_iter().map(|(name, value)| (format!("{service}.{}", name.as_ref()), value));
        self.change(|progress| progress.values.extend(named))
    }
}

//! How far a run's services have come, kept on disk so that any later command can carry on or undo it.

use std::cell::{Ref, RefCell};
use std::collections::BTreeMap;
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
pub struct Progress {
    pub phases: BTreeMap<String, Phase>,
    pub values: Values,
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

    pub fn enter(&self, service: &str, phase: Phase) -> Result<()> {
        self.progress.borrow_mut().phases.insert(service.to_owned(), phase);
        document::write(&self.path, &*self.progress.borrow())
    }

    pub fn set(&self, service: &str, values: impl IntoIterator<Item = (impl AsRef<str>, String)>) -> Result<()> {
        let named = values.into_iter().map(|(name, value)| (format!("{service}.{}", name.as_ref()), value));
        self.progress.borrow_mut().values.extend(named);
        document::write(&self.path, &*self.progress.borrow())
    }
}

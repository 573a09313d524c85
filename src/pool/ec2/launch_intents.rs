//! What a run has asked of EC2, kept on disk. It covers the time in which EC2's lists do not yet show a change.

use std::cell::{Ref, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::engine::model::{Span, Time};
use crate::store::document;
use crate::sys::clock;
use crate::sys::identity::unique;

/// In the run's folder.
pub const INTENTS_DIR: &str = "launches";
/// How long a new instance may stay unknown to EC2's other calls.
pub const CONSISTENCY: Span = Span::secs(300);

/// All that varies between launch requests, so that one can be repeated exactly.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Intent {
    pub token: String,
    pub service: Option<String>,
    pub instance_type: String,
    pub count: u32,
    pub requested: Time,
    /// When it was last sent.
    pub sent: Time,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Entry {
    Asked(Intent),
    /// With no instances, if it was refused.
    Answered {
        token: String,
        instances: Vec<String>,
    },
    Terminated {
        instances: Vec<String>,
    },
}

#[derive(Default)]
pub struct Records {
    files: BTreeSet<OsString>,
    intents: BTreeMap<String, Intent>,
    answers: BTreeMap<String, Vec<String>>,
    pub terminated: BTreeSet<String>,
}

impl Records {
    pub fn unanswered(&self) -> impl Iterator<Item = &Intent> {
        self.intents.values().filter(|intent| !self.answers.contains_key(&intent.token))
    }

    /// Instances that must be taken to exist even if EC2 does not list them.
    pub fn fresh(&self) -> impl Iterator<Item = (&Intent, &String)> {
        let now = clock::now();
        let recent = self.intents.values().filter(move |intent| now - intent.sent < CONSISTENCY);
        let granted =
            recent.flat_map(|intent| self.answers.get(&intent.token).into_iter().flatten().map(move |id| (intent, id)));
        granted.filter(|(_, id)| !self.terminated.contains(*id))
    }

    /// Whether an instance was granted that the run has not terminated itself.
    pub fn has_unterminated(&self) -> bool {
        self.answers.values().flatten().any(|id| !self.terminated.contains(id))
    }

    fn learn(&mut self, entry: Entry) {
        match entry {
            Entry::Asked(intent) if self.intents.get(&intent.token).is_some_and(|known| known.sent > intent.sent) => {}
            Entry::Asked(intent) => _ = self.intents.insert(intent.token.clone(), intent),
            Entry::Answered { token, instances } => self.answers.entry(token).or_default().extend(instances),
            Entry::Terminated { instances } => self.terminated.extend(instances),
        }
    }
}

/// A file for each entry, which never changes, so processes need no lock. Without a folder it only remembers.
#[derive(Default)]
pub struct LaunchIntents {
    dir: Option<PathBuf>,
    records: RefCell<Records>,
}

impl LaunchIntents {
    pub fn at(dir: PathBuf) -> Self {
        Self { dir: Some(dir), records: RefCell::default() }
    }

    /// This process remembers the entry even if it cannot be written.
    pub fn add(&self, entry: Entry) -> Result<()> {
        let name = format!("{}.json", unique(&clock::now().0.to_string()));
        let written = self.dir.as_ref().map_or(Ok(()), |dir| document::write(&dir.join(&name), &entry));
        let mut records = self.records.borrow_mut();
        records.files.insert(name.into());
        records.learn(entry);
        written
    }

    /// What cannot be read is left out, as teardown must work without it.
    pub fn read(&self) -> Ref<'_, Records> {
        let mut records = self.records.borrow_mut();
        for file in self.dir.iter().flat_map(fs::read_dir).flatten().flatten() {
            if !records.files.contains(&file.file_name())
                && file.path().extension().is_some_and(|extension| extension == "json")
                && let Ok(Some(entry)) = document::read(&file.path())
            {
                records.files.insert(file.file_name());
                records.learn(entry);
            }
        }
        drop(records);
        self.records.borrow()
    }
}

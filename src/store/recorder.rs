//! One process's way into a live run's folder: all that a queue or a pool gets of the run, beside its own settings.

use anyhow::Result;

use super::RunFolder;
use super::event_log::EventLog;
use crate::engine::model::Time;
use crate::engine::model::event::Event;
use crate::sys::clock;
use crate::sys::identity::unique;
use crate::sys::secret::mask_url_passwords;

pub struct Recorder {
    pub folder: RunFolder,
    pub log: EventLog,
}

impl Recorder {
    /// `role` starts the name of this process's event log.
    pub fn new(folder: RunFolder, role: &str) -> Self {
        Self { log: EventLog::new(&folder.events_dir(), unique(role)), folder }
    }

    /// Records an event of the pool, which belongs to no one replay.
    pub fn record(&self, event: Event) -> Result<()> {
        self.record_at(clock::now(), event)
    }

    pub fn record_at(&self, at: Time, event: Event) -> Result<()> {
        self.log.append(at, None, event)
    }

    /// Tells the user now, and keeps the text for the summary and report.
    pub fn notice(&self, text: &str) -> Result<()> {
        let text = mask_url_passwords(text);
        tracing::warn!("{text}");
        self.record(Event::Notice(text))
    }
}

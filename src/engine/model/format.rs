//! What is stored or sent, each with a version of its own. Raise one when an earlier release would misread it.

use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// What `--json` prints.
    Output,
    /// `run.json`, and so a run's folder as a whole. From 2 on, its logs are sealed.
    Run,
    /// The other JSON files in a run's folder.
    RunDocument,
    /// A line of an event log.
    Event,
    /// Users' YAML: plans, cluster files and experiments.
    Plan,
    /// A job or a heartbeat on a broker.
    Message,
    EmbeddedQueue,
    /// What was sent to Slurm or Torque.
    SubmitLog,
    MonitorHistory,
    /// The questions to a user's scaling program, and its answers.
    Scaler,
}

/// Puts `format` before the fields of `content`.
#[derive(Serialize, Deserialize)]
pub struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

/// Something that a later release wrote.
#[derive(Debug, thiserror::Error)]
#[error("{origin} has format {found}, and this epumgmt reads formats up to {newest}; upgrade epumgmt")]
pub struct TooNew {
    origin: String,
    found: u32,
    newest: u32,
}

impl Format {
    pub const fn newest(self) -> u32 {
        match self {
            Self::Event => 3,
            Self::Run => 2,
            Self::Output
            | Self::RunDocument
            | Self::Plan
            | Self::Message
            | Self::EmbeddedQueue
            | Self::SubmitLog
            | Self::MonitorHistory
            | Self::Scaler => 1,
        }
    }

    pub fn stamp<T>(self, content: T) -> Versioned<T> {
        Versioned { format: self.newest(), content }
    }

    /// `None` for anything but what `stamp` gives, in this format or an earlier one.
    pub fn read<T: DeserializeOwned>(self, json: &[u8]) -> Option<T> {
        let Versioned { format, content } = serde_json::from_slice(json).ok()?;
        (format <= self.newest()).then_some(content)
    }

    pub fn check(self, found: u32, origin: impl Display) -> Result<(), TooNew> {
        if found <= self.newest() {
            Ok(())
        } else {
            Err(TooNew { origin: origin.to_string(), found, newest: self.newest() })
        }
    }

    /// Looks at nothing but `format`, since a later one may have any other fields.
    pub fn check_json(self, json: &[u8], origin: impl Display) -> Result<(), TooNew> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        serde_json::from_slice(json).map_or(Ok(()), |Header { format }| self.check(format, origin))
    }
}

//! What a worker is told. A run's own workers read it from a file, so that no password is on a command line.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::engine::model::delivery::Retries;
use crate::engine::model::patterns::Patterns;
use crate::engine::model::{Span, Time, WorkerId};
use crate::proxy::Desk;
use crate::queue::WorkSource;

/// In the run's folder.
pub const SETTINGS_FILE: &str = "worker.json";

/// The same for all workers of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// The id of the run that started the worker. A standalone worker has none.
    #[serde(default)]
    pub run: Option<String>,
    pub source: WorkSource,
    pub slots: u32,
    /// Whether it ends after one job.
    #[serde(default)]
    pub once: bool,
    pub command: Option<String>,
    pub heartbeat: Span,
    /// The real time at which the worker ends itself.
    pub expires: Time,
    /// Real time from SIGTERM until it gives its jobs up.
    #[serde(default)]
    pub grace: Option<Span>,
    /// With the delay in real time.
    #[serde(default)]
    pub retries: Retries,
    #[serde(default)]
    pub seed: u64,
    #[serde(default)]
    pub hosted: Option<Hosted>,
    #[serde(default)]
    pub proxy: Option<Desk>,
}

/// A worker of the user's, which takes the place of ours.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hosted {
    pub command: String,
    pub patterns: Patterns,
    /// Those that only back up its framework's events.
    #[serde(default)]
    pub printed_ends: Patterns,
    /// For how long it may be silent and not ready.
    pub patience: Span,
    /// Whether a plain number in its output is the id of one of the run's jobs.
    pub takes_numbers: bool,
    pub is_celery: bool,
}

#[derive(Clone, Debug)]
pub struct Identity {
    pub worker: WorkerId,
    pub name: String,
    /// Gets the folders `events` and `output`. Without it, job output goes to the worker's own.
    pub dir: Option<PathBuf>,
    /// Real time to wait before taking jobs.
    pub boot: Span,
}

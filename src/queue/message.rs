//! What travels through a queue. Both kinds are sent with a `format` number.

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::engine::model::format::Format;
use crate::engine::model::{JobId, Span, Time, WorkerId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobMessage {
    /// The id of the run that sent it, as a queue may serve one run after another.
    pub run: String,
    pub replay: u32,
    pub job: JobId,
    /// Real time.
    pub sleep: Span,
    /// The workload's own figure, which a job command is told.
    pub work: Span,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heartbeat {
    #[serde(rename = "node")]
    pub worker: WorkerId,
    /// What an external pool's commands call the worker. Unlike `worker`, it may be used again.
    pub name: String,
    pub host: Option<String>,
    pub pid: Option<u32>,
    /// On the worker's clock.
    pub started: Time,
    pub sent: Time,
    pub busy: u32,
    pub draining: bool,
}

impl Heartbeat {
    /// A batch system's node has no process of ours, and so no heartbeat that could fall silent.
    pub fn is_from_a_process(&self) -> bool {
        self.pid.is_some()
    }
}

pub fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Format::Message.stamp(message))?)
}

/// `None` for anything that is not such a message in a format that this release knows.
pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Option<T> {
    Format::Message.read(body)
}

//! A worker's sign of life.

use serde::{Deserialize, Serialize};

use crate::engine::model::{Time, WorkerId};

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

#[derive(Clone, Debug)]
pub struct WorkerState {
    pub beat: Heartbeat,
    /// When the heartbeat arrived, on this process's real clock, or the last moment since at which none could have.
    pub heard: Time,
}

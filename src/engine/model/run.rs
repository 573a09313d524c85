//! What is known of a run apart from its events.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::limits::Limits;
use super::{RunName, Span, Speed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Live,
    Simulated,
    Scheduled,
    Imported,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub per_hour: f64,
    /// A machine that lived for less is billed for this long.
    pub minimum: Span,
    /// A spot machine that is taken back sooner than this is not billed.
    #[serde(default)]
    pub free_if_reclaimed_within: Span,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunInfo {
    /// Absent for a simulation or schedule that is not stored.
    pub name: Option<RunName>,
    pub source: Source,
    pub speed: Speed,
    pub seed: u64,
    /// Jobs that one worker runs at a time.
    pub slots: u32,
    pub price: Option<Price>,
    pub limits: Limits,
    /// One line for people, such as "embedded queue, local pool, preserve-n policy".
    pub setup: String,
}

impl RunInfo {
    pub fn new(name: Option<RunName>, source: Source, setup: String) -> Self {
        Self { name, source, speed: Speed::REAL, seed: 0, slots: 1, price: None, limits: Limits::default(), setup }
    }
}

impl Source {
    /// Whether epumgmt drove the workload, so that a missing event means that nothing happened.
    pub fn is_replay(self) -> bool {
        matches!(self, Self::Live | Self::Simulated)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

//! What a twin of Slurm reports beside its schedule. It is stored, and the field names are the public JSON.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Twin {
    pub slurm_version: String,
    /// The what-ifs, as they were asked.
    pub changes: Vec<String>,
    /// Absent without real starts.
    pub trust: Option<Trust>,
    /// The job-seconds of waiting in the run's own seed, by what was lacking.
    pub waited_for_s: BTreeMap<Cause, f64>,
    pub seeds: Samples,
    /// The same seeds without the what-ifs, if there are any.
    pub unchanged: Option<Samples>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// There was room, but it was kept for others or no pass had come yet.
    Priority,
    Cores,
    Memory,
    /// Or another generic resource.
    Gpus,
    Limit,
    Boot,
}

/// The unchanged twin against history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trust {
    /// One sample of each figure.
    pub real: Samples,
    pub starts: Starts,
    /// Of the jobs' real and replayed waits: the mean over the seeds.
    pub correlation: Option<f64>,
    pub mean_start_error_s: Option<f64>,
}

/// What the twin would start at each real start, when it is held to the real past.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Starts {
    pub real: u64,
    pub named: u64,
    pub named_wrongly: u64,
}

/// Each list has a figure for each seed in which it is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Samples {
    pub count: u64,
    pub mean_wait_s: Vec<f64>,
    pub p50_wait_s: Vec<f64>,
    pub p95_wait_s: Vec<f64>,
    pub makespan_s: Vec<f64>,
    pub failed: Vec<f64>,
    /// Mean waits.
    pub users: BTreeMap<String, Vec<f64>>,
    #[serde(default)]
    pub accounts: BTreeMap<String, Vec<f64>>,
    pub partitions: BTreeMap<String, Vec<f64>>,
}

impl Twin {
    /// The seeds that are set against history.
    pub fn baseline(&self) -> &Samples {
        self.unchanged.as_ref().unwrap_or(&self.seeds)
    }
}

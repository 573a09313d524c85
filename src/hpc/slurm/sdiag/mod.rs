//! The controller's diagnostics, from the text or the JSON of any release. A figure that sdiag omits is `None`.

mod json;
mod text;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::sys::textfile::excerpt;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Diagnostics {
    /// Epoch seconds, as is `data_since`.
    pub sampled_at: Option<i64>,
    /// When the counters were last reset: at midnight UTC, at a restart or by `sdiag --reset`.
    pub data_since: Option<i64>,
    pub window_s: Option<i64>,
    pub server_threads: Option<u64>,
    pub agent_queue: Option<u64>,
    pub agents: Option<u64>,
    pub agent_threads: Option<u64>,
    pub dbd_agent_queue: Option<u64>,
    pub jobs: Jobs,
    pub main: Scheduler,
    pub backfill: Backfill,
    pub rpcs_by_type: Vec<Rpc>,
    pub rpcs_by_user: Vec<Rpc>,
}

/// These names are those of stored series and of metrics' labels.
impl Diagnostics {
    /// Since the last reset.
    pub fn job_counts(&self) -> [(&'static str, Option<u64>); 6] {
        [
            ("submitted", self.jobs.submitted),
            ("started", self.jobs.started),
            ("backfilled", self.backfill.jobs_since_reset),
            ("completed", self.jobs.completed),
            ("canceled", self.jobs.canceled),
            ("failed", self.jobs.failed),
        ]
    }

    pub fn schedulers(&self) -> [(&'static str, &Scheduler); 2] {
        [("main", &self.main), ("backfill", &self.backfill.scheduler)]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Jobs {
    pub submitted: Option<u64>,
    pub started: Option<u64>,
    pub completed: Option<u64>,
    pub canceled: Option<u64>,
    pub failed: Option<u64>,
    pub pending: Option<u64>,
    pub running: Option<u64>,
    pub started_per_minute: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Scheduler {
    pub cycles: Option<u64>,
    pub last_cycle_us: Option<u64>,
    pub max_cycle_us: Option<u64>,
    pub mean_cycle_us: Option<u64>,
    pub mean_depth: Option<u64>,
    pub cycles_per_minute: Option<u64>,
    pub last_queue_length: Option<u64>,
    /// How often a cycle ended for each reason, under the names of Slurm's JSON.
    pub exits: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Backfill {
    #[serde(flatten)]
    pub scheduler: Scheduler,
    pub jobs_since_start: Option<u64>,
    pub jobs_since_reset: Option<u64>,
    pub heterogeneous_components: Option<u64>,
    pub last_depth: Option<u64>,
    pub last_depth_tried: Option<u64>,
    pub mean_depth_tried: Option<u64>,
    pub mean_queue_length: Option<u64>,
    pub last_table_size: Option<u64>,
    pub mean_table_size: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rpc {
    pub name: String,
    pub count: u64,
    pub total_us: u64,
}

/// `zone` is that of the dates in releases before 17.11, which print no epoch seconds.
pub fn parse(output: &str, zone: &TimeZone) -> Result<Diagnostics> {
    let mut found =
        if output.trim_start().starts_with('{') { json::parse(output)? } else { text::parse(output, zone)? };
    if found == Diagnostics::default() {
        match output.lines().map(str::trim).find(|line| !line.is_empty()) {
            Some(line) => bail!("it holds no diagnostics; it starts with `{}`", excerpt(line, 100)),
            None => bail!("it is empty"),
        }
    }
    found.window_s = found.sampled_at.zip(found.data_since).map(|(now, since)| now.saturating_sub(since));
    let minutes = found.window_s.filter(|seconds| *seconds > 0).map(|seconds| seconds as f64 / 60.0);
    found.jobs.started_per_minute = found.jobs.started.zip(minutes).map(|(jobs, minutes)| jobs as f64 / minutes);
    // JSON has 0 for the mean of no cycles, where the text has no line.
    let Diagnostics { main, backfill, .. } = &mut found;
    if backfill.scheduler.cycles == Some(0) {
        (backfill.mean_depth_tried, backfill.mean_queue_length, backfill.mean_table_size) = (None, None, None);
    }
    for scheduler in [main, &mut backfill.scheduler].into_iter().filter(|scheduler| scheduler.cycles == Some(0)) {
        (scheduler.mean_cycle_us, scheduler.mean_depth) = (None, None);
    }
    Ok(found)
}

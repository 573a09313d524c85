//! `schedule`, `request-sequence` and `experiment`.

mod experiment;
mod known_schedules;
mod limits;
mod logs;
mod public_traces;
mod requests;
mod schedule;
mod traces;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::sandbox::Sandbox;

/// The start and end of each attempt of each job of a stored run.
fn attempts(sandbox: &Sandbox, run: &str) -> BTreeMap<String, Vec<[f64; 2]>> {
    let mut jobs: BTreeMap<String, Vec<[f64; 2]>> = BTreeMap::new();
    for row in sandbox.ok(&format!("export -n {run} --table attempts")).csv() {
        jobs.entry(row["job"].clone()).or_default().push(["start_s", "end_s"].map(|name| row[name].parse().unwrap()));
    }
    jobs
}

#[track_caller]
fn assert_near(found: &Value, expected: f64, tolerance: f64, what: &str) {
    assert!((found.as_f64().unwrap() - expected).abs() <= tolerance, "{what}: {found} is not {expected}");
}

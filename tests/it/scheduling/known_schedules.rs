//! Against tests/fixtures/schedules.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use super::{assert_near, attempts};
use crate::sandbox::{Sandbox, shipped};

/// Ours, then ScheduleFlow's.
const METRICS: [(&str, &str); 8] = [
    ("last_end_s", "makespan"),
    ("utilization_from_zero", "system_utilization"),
    ("mean_job_utilization", "mean_job_utilization"),
    ("mean_response_s", "mean_response"),
    ("mean_stretch", "mean_stretch"),
    ("mean_attempt_wait_s", "mean_wait"),
    ("mean_attempt_wait_from_zero_s", "mean_wait_v1_1"),
    ("failures", "failures"),
];

/// ScheduleFlow counts dropped jobs as done, and leaves a request that came from the factor unrounded.
fn differs_on_purpose(case: &str, metric: &str) -> bool {
    match case {
        "06-no-resubmission" => !metric.contains("wait") && metric != "makespan",
        "05-resubmit-factor" | "10-thirty-at-once" => metric == "mean_job_utilization",
        _ => false,
    }
}

/// Answers how many cases have a result for this scheduler.
fn replay_all(scheduler: &str) -> usize {
    let sandbox = Sandbox::new();
    let mut replayed = 0;
    for entry in fs::read_dir(shipped("tests/fixtures/schedules")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().unwrap() != "json" {
            continue;
        }
        let known: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        let Some(expected) = known.get(scheduler) else { continue };
        let case = path.file_stem().unwrap().to_str().unwrap();
        let factor = known["resubmit_factor"].as_f64().map(|factor| format!("--resubmit-factor {factor}"));
        let line = format!(
            "schedule -n {case} -f '{}' --scheduler {scheduler} --nodes {} --batch-size {} {} --json",
            path.with_extension("csv").display(),
            known["nodes"],
            known["batch_size"],
            factor.unwrap_or_default()
        );
        let summary = sandbox.ok(&line).json();
        let runs: BTreeMap<String, Vec<[f64; 2]>> = serde_json::from_value(expected["runs"].clone()).unwrap();
        assert_eq!(attempts(&sandbox, case), runs, "{case}");
        for (ours, theirs) in METRICS.into_iter().filter(|(_, theirs)| !differs_on_purpose(case, theirs)) {
            let figure = expected["metrics"][theirs].as_f64().unwrap();
            assert_near(&summary["batch"][ours], figure, 1e-6, &format!("{ours} of {case}"));
        }
        replayed += 1;
    }
    replayed
}

#[test]
fn reservation_gives_every_attempt_of_scheduleflow() {
    assert_eq!(replay_all("reservation"), 16);
}

#[test]
fn speculative_gives_every_attempt_of_the_repaired_scheduler() {
    assert_eq!(replay_all("speculative"), 5);
}

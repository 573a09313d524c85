//! Workload generators, `simulate`, its policies and `sweep`.

mod calibration;
mod command;
mod faults;
mod findings;
mod generators;
mod live;
mod queueing;
mod search;
mod simulate;
mod sweep;
mod verdicts;
mod walkthrough;

use serde_json::Value;

use crate::sandbox::{Ran, Sandbox, scenario};

pub fn simulate(sandbox: &Sandbox, flags: &str) -> Ran {
    sandbox.run(&format!("simulate -p plan.yaml -f workload.def --json {flags}"))
}

/// The summary of a simulation that passes.
#[track_caller]
fn summary(plan: &str, workload: &str) -> Value {
    simulate(&scenario(plan, workload), "").exits(0).json()
}

/// Each attempt of a simulation, as "job@worker start-end outcome".
#[track_caller]
fn attempts(plan: &str, workload: &str) -> Vec<String> {
    let sandbox = scenario(plan, workload);
    simulate(&sandbox, "-n run").exits(0);
    let rows = sandbox.ok("export -n run --table attempts").csv();
    let describe = |row: &std::collections::HashMap<String, String>| {
        let [start, end] = ["start_s", "end_s"].map(|column| row[column].parse::<f64>().unwrap());
        format!("{}@{} {start}-{end} {}", row["job"], row["node"], row["outcome"])
    };
    rows.iter().map(describe).collect()
}

#[track_caller]
fn assert_near(value: f64, expected: f64, share: f64) {
    assert!((value - expected).abs() <= share * expected, "{value} is not within {share} of {expected}");
}

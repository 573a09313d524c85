//! Runs as earlier releases stored them. The fixtures are never regenerated: every later version must read them whole.

use std::process::Command;

use serde_json::Value;

use crate::sandbox::{Sandbox, shipped};

const FIXTURES: &str = "tests/fixtures/stored/format-1";
const RUNS: [&str; 8] = ["live", "amqp", "simulated", "scaled", "scheduled", "imported", "sacct", "torque"];

pub fn with_stored_runs() -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("home")).unwrap();
    assert!(
        Command::new("cp")
            .arg("-R")
            .arg(shipped(&format!("{FIXTURES}/runs")))
            .arg(sandbox.path("home"))
            .status()
            .unwrap()
            .success()
    );
    sandbox
}

/// Later versions may add fields.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, then)| assert_holds(&now[key], then, &format!("{path}.{key}")))
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn a_stored_run_of_each_source_gives_what_it_gave() {
    let sandbox = with_stored_runs();
    for run in RUNS {
        let expected = |suffix: &str| std::fs::read_to_string(shipped(&format!("{FIXTURES}/{run}.{suffix}"))).unwrap();
        let summary = sandbox.ok(&format!("summary -n {run} --json")).json();
        assert_holds(&summary, &serde_json::from_str(&expected("json")).unwrap(), run);
        assert_eq!(sandbox.ok(&format!("export -n {run} --table attempts")).stdout, expected("csv"));
        sandbox.ok(&format!("report -n {run}"));
    }
    sandbox.ok("status -n live").prints("torn down").prints("killed");
    assert_eq!(sandbox.ok("list --json").json()["runs"].as_array().unwrap().len(), RUNS.len());
}

#[test]
fn a_file_from_a_newer_format_is_refused_by_name() {
    for file in ["run.json", "replays/1/replay.json", "seal.json", "clocks.json", "events/later.jsonl"] {
        let sandbox = with_stored_runs();
        sandbox.write(&format!("home/runs/live/{file}"), "{\"format\": 99, \"novelty\": true}\n");
        sandbox.run("summary -n live").exits(1).warns(file).warns("has format 99").warns("upgrade epumgmt");
    }
}

#[test]
fn a_copied_log_changes_nothing_and_a_damaged_line_is_reported() {
    let sandbox = with_stored_runs();
    let before = sandbox.ok("summary -n live --json").json();
    sandbox.write(
        "home/runs/live/events/copy.jsonl",
        sandbox.read("home/runs/live/events/w1.jsonl") + "{\"format\":1,\"torn",
    );
    assert_eq!(sandbox.ok("summary -n live --json").json(), before);
    sandbox.write("home/runs/live/events/damaged.jsonl", "\0\0\0\n");
    sandbox.ok("summary -n live").prints("damaged line");
}

//! Holds the model to what a real Horizontal Pod Autoscaler did.

use std::fs;

use serde_json::Value;

use crate::sandbox::{Sandbox, shipped};

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn flags(sandbox: &Sandbox, recording: &Value) -> String {
    let [replicas, length, boot] = ["initial_replicas", "length_s", "pod_ready_after_s"].map(|key| &recording[key]);
    let mut flags = format!("--replicas {replicas} --duration {length} --ready-after {boot}");
    for (name, samples) in recording["metrics"].as_object().unwrap() {
        let rows = items(samples).map(|sample| format!("{},{}\n", sample[0], sample[1].as_str().unwrap_or_default()));
        sandbox.write(name, format!("time,value\n{}", String::from_iter(rows)));
        flags += &format!(" --metric {name}={name}");
    }
    for action in items(&recording["actions"]) {
        flags += &match action["action"].as_str().unwrap() {
            "set_replicas" => format!(" --resize {}={}", action["at_s"], action["replicas"]),
            "controller_killed" => format!(" --outage {}..", action["at_s"]),
            _ => action["at_s"].to_string(),
        };
    }
    flags
}

#[test]
fn every_recording_has_the_same_sizes_at_the_same_syncs() {
    let files = fs::read_dir(shipped("tests/fixtures/hpa")).unwrap().map(|file| file.unwrap().path());
    let recordings: Vec<Value> =
        files.filter_map(|path| serde_json::from_slice(&fs::read(path).unwrap()).ok()).collect();
    assert!(recordings.len() >= 21);
    for recording in recordings {
        let (sandbox, mut stored) = (Sandbox::new(), recording["manifest"].clone());
        stored["spec"]["behavior"] = recording["stored_behavior"].clone();
        for manifest in [&recording["manifest"], &stored] {
            sandbox.write("hpa.json", manifest.to_string());
            let answer = sandbox.ok(&format!("try-scaler -f hpa.json --json {}", flags(&sandbox, &recording))).json();
            let (ours, real) = (&answer["replicas"], &recording["replicas"]);
            let agrees = |(a, b): (&Value, &Value)| {
                a[1] == b[1] && (a[0].as_f64().unwrap() - b[0].as_f64().unwrap()).abs() < 1.0
            };
            let is_same = items(ours).count() == items(real).count() && items(ours).zip(items(real)).all(agrees);
            assert!(is_same, "{}: {ours}, but really {real}", recording["name"]);
        }
    }
}

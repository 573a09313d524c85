//! `try-scaler`. KEDA's answers were worked out from the source of its release 2.20.

use serde_json::{Value, json};

use super::{DEPLOYMENT, external_metric, hpa, scaled_object};
use crate::sandbox::{Ran, Sandbox};

const TRIGGER: &str = "{type: redis, metadata: {listName: queue, listLength: '5'}}";

fn try_scaler(manifest: &str, curve: &str, flags: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("scaler.yaml", manifest);
    sandbox.write("curve.csv", format!("time,value\n{}\n", curve.replace(' ', "\n")));
    sandbox.run(&format!("try-scaler -f scaler.yaml {flags}"))
}

#[track_caller]
fn replicas(manifest: &str, curve: &str, flags: &str) -> Value {
    try_scaler(manifest, curve, &format!("--metric queue=curve.csv --json {flags}")).exits(0).json()["replicas"].take()
}

#[test]
fn the_table_dates_each_change_and_gives_its_reason() {
    let curve = "2025-03-04T09:00:00Z,100 2025-03-04T09:00:10Z,0 2025-03-04T09:06:00Z,0";
    try_scaler(&hpa(&external_metric(5)), curve, "--metric queue=curve.csv --zone UTC")
        .exits(0)
        .prints("2025-03-04 09:00:00 UTC  0       1     4   queue at 100 asks for 20; without `behavior`")
        .prints("queue at 0 asks for 0; the stabilization window makes that 20")
        .prints("300     20    1   queue at 0 asks for 0; held at the minimum")
        .prints("5 changes in 360 s: from 1 to 1, at most 20, and 5580 pod-seconds.");
}

#[test]
fn the_graph_has_the_replicas_and_each_metric() {
    let sandbox = Sandbox::new();
    sandbox.write("hpa.yaml", hpa(&external_metric(5)));
    sandbox.write("curve.csv", "time,value\n0,50\n30,\n60,5\n600,5\n");
    sandbox.ok("try-scaler -f hpa.yaml --metric queue=curve.csv --plot replicas.svg");
    assert!([">Replicas<", ">queue<"].iter().all(|label| sandbox.read("replicas.svg").contains(label)));
}

#[test]
fn a_lag_delays_and_set_changes_the_answer() {
    let (manifest, curve) = (hpa(&external_metric(5)), "0,5 10,15 90,15");
    assert_eq!(replicas(&manifest, curve, ""), json!([[15, 3]]));
    assert_eq!(replicas(&manifest, curve, "--lag 30"), json!([[45, 3]]));
    assert_eq!(replicas(&manifest, curve, "--set spec.metrics[0].external.target.averageValue=8"), json!([[15, 2]]));
}

#[test]
fn a_cpu_curve_is_in_cores_for_all_pods() {
    let manifest = format!("{DEPLOYMENT}---\n{}", hpa(""));
    let ran = try_scaler(&manifest, "0,1.2 60,1.2", "--metric cpu=curve.csv --json");
    assert_eq!(ran.exits(0).json()["replicas"], json!([[0, 3]]));
    try_scaler(&hpa(""), "0,1", "--metric cpu=curve.csv").exits(2).warns("resources.requests.cpu");
}

#[test]
fn kedas_cooldown_survives_its_restart_and_the_window_a_time_at_zero() {
    let manifest = scaled_object("cooldownPeriod: 60", TRIGGER);
    assert_eq!(replicas(&manifest, "0,1 10,0 200,0", "--outage 20..50"), json!([[0, 1], [80, 0]]));
    let sizes = replicas(&manifest, "0,40 20,0 110,1 150,1", "");
    assert_eq!(sizes, json!([[0, 1], [0, 4], [15, 8], [60, 0], [120, 1], [120, 4], [135, 8]]));
}

#[test]
fn a_failing_trigger_holds_the_size_until_the_fallback_sets_it() {
    let curve = "0,15 10, 900,";
    assert_eq!(replicas(&scaled_object("", TRIGGER), curve, "--replicas 3"), json!([]));
    let falling_back = scaled_object("fallback: {failureThreshold: 3, replicas: 6}", TRIGGER);
    // The sync at 15, the poll and the sync at 30, and then the sync at 45 fail.
    assert_eq!(replicas(&falling_back, curve, "--replicas 3"), json!([[45, 6]]));
}

#[test]
fn idle_replicas_and_the_activation_value_decide_when_keda_wakes() {
    let trigger = "{type: redis, metadata: {listName: queue, activationListLength: '3'}}";
    let manifest = scaled_object("idleReplicaCount: 0, minReplicaCount: 2, cooldownPeriod: 30", trigger);
    assert_eq!(replicas(&manifest, "0,3 40,4 70,0 200,0", ""), json!([[60, 2], [90, 0]]));
}

#[test]
fn curves_that_do_not_fit_the_manifest_are_refused() {
    let manifest = hpa(&external_metric(5));
    try_scaler(&manifest, "0,1", "--metric qeue=curve.csv").exits(2).warns("did you mean `queue`");
    try_scaler(&manifest, "0,1", "--metric queue=curve.csv queue=curve.csv").exits(2).warns("two curves");
    try_scaler(&manifest, "0,many", "--metric queue=curve.csv").exits(1).warns("curve.csv");
    try_scaler(&manifest, "0,1", "--metric queue=curve.csv --duration 9000d").exits(2).warns("limit");
    try_scaler(DEPLOYMENT, "0,1", "--metric queue=curve.csv").exits(2).warns("it has no HorizontalPodAutoscaler");
}

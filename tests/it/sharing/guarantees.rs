use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox, shipped};

fn example(flags: &str) -> Ran {
    Sandbox::new().ok(&format!("pools -f {} {flags}", shipped("plans/clusters/one-pass.yaml")))
}

fn pass(state: impl AsRef<[u8]>) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("state.yaml", state);
    sandbox.ok("pools -f state.yaml --json")
}

fn lists(document: &Value) -> Value {
    json!([document["running"], document["evicted"], document["waiting"]])
}

#[test]
fn a_pass_reports_jobs_and_utilization() {
    let document = example("--json").json();
    assert_eq!(lists(&document), json!([["align", "beam", "lattice"], ["index", "lab"], []]));
    assert_eq!(document["users"]["physics"]["average_utilization"], 1.0);
    assert_eq!(document["users"]["genomics"]["attempted"], json!(["index"]));
    for resource in ["cpu", "memory", "average"] {
        assert_eq!(document["users"]["teaching"].get(format!("{resource}_utilization")), Some(&Value::Null));
    }
}

#[test]
fn each_eviction_is_explained() {
    let ran = example("")
        .prints("lattice fits within physics's guarantee; teaching has no guarantee, and lab is last")
        .prints("genomics is furthest above theirs, at 200%, and index is last");
    assert!(ran.stdout.contains("Average utilization  no guarantee") && !ran.stdout.contains("1797"), "{}", ran.stdout);
    // It ties with align, and physics keeps its lead from the step before.
    example("--strategy score").prints("lattice is number 2 in the order of all jobs (score 0)");
    example("--strategy FIFO").prints("align, the last one running, is number 5 (not below its guarantee, up 7200 s)");
}

#[test]
fn one_missing_guarantee_leaves_the_other_ratio() {
    let state = "{nodes: [{cpu: 400, memory: 2000}], users: {7: {cpu: 400}},
                  jobs: [{id: 1, user: 7, tasks: 3, cpu: 100, memory: 400}, {id: 2, user: 7}]}";
    let user = &pass(state).json()["users"]["7"];
    assert_eq!((&user["cpu_utilization"], &user["memory_used"]), (&json!(0.775), &json!(1328.0)));
    assert!(user["memory_utilization"].is_null() && user["average_utilization"].is_null());
}

#[test]
fn a_job_that_fits_no_node_is_invalid_and_evicts_nothing() {
    let state = "{nodes: [{count: 2, cpu: 100, memory: 1000}], users: {a: {cpu: 200, memory: 2000}, b: },
                  jobs: [{id: big, user: a, cpu: 150}, {id: wide, user: a, cpu: 60, tasks: 3},
                         {id: b1, user: b, cpu: 100, running: true}]}";
    let ran = pass(state).warns("job big is invalid: it fits no node").prints("no node has more cpu than 100");
    let document = ran.prints("it has 3 tasks, and the whole cluster has room for 2").json();
    assert_eq!(lists(&document), json!([["b1"], [], ["big", "wide"]]));
    assert_eq!(document["users"]["a"]["invalid"], json!(["big", "wide"]));
}

#[test]
fn a_victim_that_finds_other_nodes_restarts() {
    let state = "{nodes: [{count: 2, cpu: 100, memory: 1000}], users: {a: {cpu: 100, memory: 1000}, b: {}},
                  jobs: [{id: a1, user: a, cpu: 100}, {id: b1, user: b, cpu: 50, running: true, nodes: [1]},
                         {id: b2, user: b, cpu: 50, running: true, nodes: [2]}]}";
    let document = pass(state).prints("it restarts on other nodes").json();
    assert_eq!(lists(&document), json!([["a1", "b1", "b2"], [], []]));
    assert_eq!((&document["evictions"][0]["job"], &document["started"]), (&json!("b2"), &json!(["a1", "b2"])));
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let text = std::fs::read_to_string(shipped("plans/clusters/one-pass.yaml")).unwrap();
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n").replace("classic", "Classic"));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(pass(utf16).json(), example("--json").json());
}

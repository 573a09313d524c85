//! `simulate`: its results, its delays and its refusals.

use std::fs;

use serde_json::json;

use super::{attempts, scenario, simulate, summary};
use crate::sandbox::{Sandbox, shipped};

#[test]
fn the_default_plan_adds_no_delay_and_stores_nothing() {
    let sandbox = scenario("{}", "SUBMIT 0 8 100 0\n");
    let summary = sandbox.ok("simulate -f workload.def --json").json();
    assert_eq!(
        (&summary["source"], &summary["run"], &summary["format"]),
        (&json!("simulated"), &json!(null), &json!(1))
    );
    assert_eq!(summary["wait_s"], json!({"mean": 50.0, "p50": 0.0, "p95": 100.0, "p99": 100.0, "max": 100.0}));
    assert_eq!(summary["makespan_s"], 200.0);
    assert_eq!(summary["nodes"], json!({"launched": 4, "killed": 0, "peak": 4, "leaked": 0, "node_seconds": 800.0}));
    assert!(!sandbox.path("home/runs").exists());
}

#[test]
fn the_first_workers_boot_before_second_zero_and_are_paid_for() {
    let summary = summary("pool: {boot: 30m, price_per_hour: 2}\ncontroller: {policy: {n: 1}}", "SUBMIT 0 1 30m 0");
    assert_eq!((&summary["wait_s"]["max"], &summary["nodes"]["node_seconds"]), (&json!(0.0), &json!(1800.0)));
    assert_eq!(summary["cost"], 2.0);
}

#[test]
fn each_delay_falls_where_the_plan_says() {
    let plan = "pool: {boot: 10}\ncontroller: {policy: {n: 2}}\n\
                simulation: {launch: 5, dispatch: 0.5, overhead: 0.25, redelivery: 3}";
    let expected = [
        "0@w1 0.5-20 killed",
        "0@w2 23.5-123.75 completed",
        // The tick at 21 asks for w3, which exists at 26 and is ready at 36.
        "1@w3 36.5-37.75 completed",
    ];
    assert_eq!(attempts(plan, "SUBMIT 0 1 100 0\nKILL 20 1\nSUBMIT 30 1 1 1"), expected);
}

#[test]
fn idle_workers_take_turns() {
    let workload = "SUBMIT 0 1 1 0\nSUBMIT 10 1 1 1\nSUBMIT 20 1 1 2";
    let expected = ["0@w1 0-1 completed", "1@w2 10-11 completed", "2@w1 20-21 completed"];
    assert_eq!(attempts("pool: {slots: 2}\ncontroller: {policy: {n: 2}}", workload), expected);
}

#[test]
fn the_same_seed_gives_the_same_bytes() {
    let sandbox = scenario("pool: {boot: 'uniform:10:90'}", "SUBMIT 0 40 50 0\nKILL 60 2 random\nKILL 200 2 random");
    let log = |run: &str, seed: u32| {
        simulate(&sandbox, &format!("-n {run} --seed {seed}")).exits(0);
        fs::read(sandbox.run_dir(run).join("events/simulated.jsonl")).unwrap()
    };
    assert_eq!(log("a", 7), log("b", 7));
    assert_ne!(log("c", 7), log("d", 8));
    assert_eq!(simulate(&sandbox, "--seed 7").stdout, simulate(&sandbox, "--seed 7").stdout);
}

#[test]
fn a_stored_simulation_reads_like_any_run() {
    let sandbox = scenario("{}", &fs::read_to_string(shipped("workloads/faults.def")).unwrap());
    let printed = simulate(&sandbox, "-n run --set pool.boot=25s").exits(0).json();
    assert_eq!(sandbox.ok("summary -n run --json").json(), printed);
    assert!(fs::read_to_string(sandbox.run_dir("run").join("plan.yaml")).unwrap().contains("boot: 25s"));
    sandbox.ok("generate-graph -n run -r supply-demand -o graph.svg");
    assert!(sandbox.read("graph.svg").contains("Supply against demand"));
    simulate(&sandbox, "-n run").exits(1).warns("already exists");
}

#[test]
fn elasticity_measures_the_gap_between_supply_and_demand() {
    // Demand is 4 for a minute, 2 for a minute, 0 for a minute and 1 for a minute; supply is always 2.
    let summary = summary("controller: {policy: {n: 2}}", "SUBMIT 0 4 60 0\nSUBMIT 180 1 60 4");
    let figures = ["under_accuracy", "over_accuracy", "under_timeshare", "over_timeshare", "jitter_per_min"];
    assert_eq!(figures.map(|name| summary["elasticity"][name].as_f64().unwrap()), [0.5, 0.75, 0.25, 0.5, -1.25]);
}

/// A tick for each of these milliseconds would outlast any test run.
#[test]
fn idle_decades_take_no_time_with_any_policy() {
    let policies =
        ["preserve-n", "queue-length", "torque-on-demand", "sensor", "hpa", "keda", "aws-backlog", "slurm-idle"];
    for policy in policies {
        let plan = format!("controller: {{interval: 1ms, policy: {{type: {policy}}}}}");
        assert_eq!(summary(&plan, "SUBMIT 0 9 10 0\nSUBMIT 18000d 9 10 9")["jobs"]["completed"], 18, "{policy}");
    }
}

#[test]
fn jobs_that_no_worker_takes_fail_at_the_deadline() {
    let sandbox = scenario("controller: {policy: {n: 0}}\ndeadline: 1h", "SUBMIT 0 3 10 0");
    let summary = simulate(&sandbox, "").exits(6).json();
    assert_eq!((&summary["verdict"], &summary["ending"]), (&json!("fail"), &json!("deadline")));
    assert_eq!(summary["jobs"]["unfinished"], 3);
}

#[test]
fn an_external_policy_is_refused_with_a_way_out_that_works() {
    let sandbox =
        scenario("queue: {type: slurm}\npool: {type: external}\ncontroller: {policy: external}", "SUBMIT 0 8 9 0");
    let way_out = "--set 'controller.policy={type: preserve-n, n: 8}'";
    simulate(&sandbox, "").exits(2).warns(way_out);
    assert_eq!(simulate(&sandbox, way_out).exits(0).json()["makespan_s"], 9.0);
}

#[test]
fn bad_input_names_its_cause() {
    let sandbox = scenario("{}", "SUBMIT 0 1 1 0");
    simulate(&sandbox, "--set pool.slot=2").exits(2).warns("with pool.slot=2").warns("did you mean `slots`");
    simulate(&sandbox, "--set simulation.dispatch=soon").exits(2).warns("simulation.dispatch");
    simulate(&sandbox, "--calibrate nothing").exits(1).warns("there is no run `nothing`");
    sandbox.run("simulate -f missing.def").exits(1).warns("cannot read missing.def");
    sandbox.run("simulate --generate '--arrivals poisson:1/s'").exits(2).warns("--job-time");
}

#[test]
#[ignore = "needs Python 3; run scripts/test"]
fn every_shipped_policy_finishes_the_shipped_faults() {
    for plan in ["fixed-pool", "hpa", "keda", "aws-backlog", "slurm-idle", "sensor", "command"] {
        let line = format!("simulate -p plans/{plan}.yaml -f workloads/faults.def --json");
        let ran: crate::sandbox::Ran = Sandbox::new().command(&line).current_dir(shipped("")).output().unwrap().into();
        let summary = ran.exits(0).json();
        assert_eq!(summary["jobs"]["completed"], 50, "{plan}");
        assert!(!summary["notes"].to_string().contains("command policy"), "{summary}");
    }
}

#[test]
fn a_scaler_that_counts_only_ready_messages_kills_its_busy_worker_unless_it_drains() {
    let line = format!("simulate -p {} -f {} --json", shipped("plans/keda.yaml"), shipped("workloads/long-jobs.def"));
    let sandbox = Sandbox::new();
    let killing = sandbox.run(&line).exits(6).json();
    assert_eq!(killing["jobs"]["unfinished"], 1);
    assert!(killing["elasticity"]["killed_attempts"].as_u64().unwrap() >= 3);
    for fix in ["controller.scale_in=drain", "controller.policy.metric=jobs"] {
        assert_eq!(sandbox.ok(&format!("{line} --set {fix}")).json()["jobs"]["attempts"], 4);
    }
}

#[test]
fn a_long_workload_has_the_same_lines_wherever_a_piece_of_it_ends() {
    let sandbox = Sandbox::new();
    for end in ["\n", "\r\n", "\r"] {
        let lines = String::from_iter((1000..5000).map(|job| format!("SUBMIT {job} 1 1 {job}{end}")));
        for shift in 0..lines.len() / 4000 {
            sandbox.write("workload.def", format!("{}{lines}SUBMIT 0 1 1 4999", " ".repeat(shift)));
            let ran = sandbox.run("simulate -f workload.def");
            ran.exits(1).warns("workload.def:4001: job id 4999 is also used on line 4000;");
        }
    }
}

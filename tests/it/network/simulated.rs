//! The simulator's rules for these faults, on cases that can be worked out by hand.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, scenario};

/// Each attempt as `job@start`.
fn starts(mut plan: Value, policy: Value, workload: &str) -> String {
    plan["controller"]["policy"] = policy;
    let sandbox = scenario(&plan.to_string(), workload);
    let summary = sandbox.run("simulate -n t -p plan.yaml -f workload.def --json").json();
    assert_eq!(summary["ending"], "finished");
    let attempts = sandbox.ok("export -n t --table attempts").csv();
    Vec::from_iter(attempts.iter().map(|row| format!("{}@{}", row["job"], row["start_s"].parse::<f64>().unwrap())))
        .join(" ")
}

fn on_amqp(workers: u32, workload: &str) -> String {
    starts(json!({"queue": {"type": "amqp", "heartbeat": 10}}), json!({"n": workers}), workload)
}

#[test]
fn a_job_that_is_sent_into_a_partition_waits_for_its_end_or_for_the_heartbeat() {
    assert_eq!(on_amqp(2, "PARTITION 0 1 15\nSUBMIT 1 1 5 0\n"), "0@15");
    assert_eq!(on_amqp(2, "PARTITION 0 1 60\nSUBMIT 1 1 5 0\n"), "0@20");
}

#[test]
fn partitions_that_overlap_are_one() {
    assert_eq!(on_amqp(1, "SUBMIT 0 1 5 0\nPARTITION 1 1 15\n"), "0@0");
    assert_eq!(on_amqp(1, "SUBMIT 0 1 5 0\nPARTITION 1 1 15\nPARTITION 10 1 15\n"), "0@0 0@25");
}

#[test]
fn the_broker_does_not_see_a_worker_die_behind_a_partition() {
    assert_eq!(on_amqp(2, "SUBMIT 0 1 50 0\nKILL 2 1\n"), "0@0 0@2");
    assert_eq!(on_amqp(2, "SUBMIT 0 1 50 0\nPARTITION 1 1 60\nKILL 2 1\n"), "0@0 0@21");
    assert_eq!(on_amqp(2, "SUBMIT 0 1 50 0\nPARTITION 1 1 9\nKILL 2 1\n"), "0@0 0@10");
}

#[test]
fn a_slow_line_costs_a_round_trip_unless_the_next_job_is_prefetched() {
    let workload = "SUBMIT 0 3 10 0\nSLOW 1 1 100 2\n";
    assert_eq!(on_amqp(1, workload), "0@0 1@14 2@28");
    let prefetching = json!({"queue": {"type": "amqp"}, "worker": {"ack": "late", "prefetch": 2}});
    assert_eq!(starts(prefetching, json!({"n": 1}), workload), "0@0 1@10 2@20");
}

#[test]
fn jobs_and_new_workers_wait_for_a_broker_that_is_down() {
    assert_eq!(on_amqp(1, "BROKER_DOWN 1 30\nKILL 2 1\nSUBMIT 5 2 5 0\n"), "0@31 1@36");
}

#[test]
fn an_outage_strands_what_celery_has_prefetched_from_redis() {
    let plan = json!({"queue": {"type": "redis", "visibility_timeout": 150}, "worker": {"framework": "celery"}});
    assert_eq!(starts(plan, json!({"n": 1}), "SUBMIT 0 2 20 0\nBROKER_DOWN 5 2\n"), "0@0 1@190");
}

#[test]
fn a_blind_scaler_keeps_its_size_and_replaces_the_dead() {
    let policy = json!({"type": "queue-length", "min": 1, "max": 3, "high_water": 0, "low_water": 0});
    let workload = "METRICS_DOWN 0.5 100\nKILL 1.5 1\nSUBMIT 10 2 500 0\n";
    assert_eq!(starts(json!({}), policy, workload), "0@10 1@101");
}

#[test]
fn keda_does_not_wake_a_pool_while_its_trigger_fails() {
    let (policy, workload) = (json!({"type": "keda", "min": 0, "max": 2}), "SUBMIT 10 1 5 0\n");
    assert_eq!(starts(json!({}), policy.clone(), workload), "0@30");
    assert_eq!(starts(json!({}), policy, &format!("METRICS_DOWN 5 100\n{workload}")), "0@120");
}

#[test]
fn only_a_worker_with_a_job_can_lose_one() {
    let plan = json!({"job": {"retries": 1, "retry_delay": 3}});
    assert_eq!(starts(plan, json!({"n": 3}), "SUBMIT 0 1 10 0\nKILL_JOB 4 2 newest\n"), "0@0 0@7");
}

#[test]
fn every_job_is_accounted_for_under_all_faults_at_once_and_each_is_named_on_the_graph() {
    let rates = ["kill", "reclaim", "pause", "partition", "slow", "broker-down", "metrics-down", "kill-job"];
    let rates = String::from_iter(rates.map(|fault| format!(" --{fault}-rate 8/h")));
    let simulate = format!(
        "simulate -p plan.yaml --generate '--arrivals poisson:4/m --job-time exponential:30s --duration 2h{rates}' --json"
    );
    let workers = [
        json!({}),
        json!({"framework": "celery"}),
        json!({"framework": "celery", "ack": "late", "on_job_kill": "requeue"}),
    ];
    let sandbox = Sandbox::new();
    for queue in [json!({"type": "amqp", "heartbeat": 10}), json!({"type": "redis", "visibility_timeout": 600})] {
        for (worker, seed) in workers.iter().flat_map(|worker| (0..5).map(move |seed| (worker, seed))) {
            let controller = json!({"policy": {"type": "queue-length", "min": 1, "max": 8}});
            sandbox.write(
                "plan.yaml",
                json!({"queue": queue, "worker": worker, "pool": {"slots": 2}, "controller": controller}).to_string(),
            );
            let summary = sandbox.run(&format!("{simulate} --seed {seed}")).json();
            let (jobs, case) = (&summary["jobs"], format!("{queue} {worker} {seed}"));
            assert_eq!((&summary["ending"], &jobs["unfinished"]), (&json!("finished"), &json!(0)), "{case}");
            assert!(jobs["lost"] == 0 || *worker == workers[1], "{case}");
        }
    }
    sandbox.run(&format!("{simulate} -n t"));
    sandbox.ok("generate-graph -n t -r job-rate -t svg -o graph.svg");
    for label in ["Partition", "Slow network", "Broker down", "Metrics down", "Job kill"] {
        assert!(sandbox.read("graph.svg").contains(label), "{label}");
    }
}

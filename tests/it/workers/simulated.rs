//! The simulator's delivery rules, on cases that can be worked out by hand.

use serde_json::{Value, json};

use super::app::{assert_finds, outcome};
use crate::sandbox::scenario;

/// The summary, and each attempt as `job@start`.
fn simulate(mut plan: Value, workers: u32, workload: &str) -> (Value, String) {
    plan["controller"] = json!({"interval": 1, "policy": {"n": workers}});
    let sandbox = scenario(&plan.to_string(), workload);
    let summary = sandbox.run("simulate -n t -p plan.yaml -f workload.def --json").json();
    let attempts = sandbox.ok("export -n t --table attempts").csv();
    let starts = attempts.iter().map(|row| format!("{}@{}", row["job"], row["start_s"].parse::<f64>().unwrap()));
    (summary, Vec::from_iter(starts).join(" "))
}

#[test]
fn a_prefetched_job_waits_for_its_worker_while_another_is_idle() {
    let plan = |prefetch| json!({"queue": {"type": "amqp"}, "worker": {"ack": "late", "prefetch": prefetch}});
    let workload = "SUBMIT 0 1 100 0\nSUBMIT 0 3 10 1\n";
    assert_eq!(simulate(plan(1), 2, workload).1, "0@0 1@0 2@10 3@20");
    assert_eq!(simulate(plan(2), 2, workload).1, "0@0 1@0 2@100 3@10");
}

#[test]
fn sqs_hides_a_dead_workers_job_from_when_it_was_taken() {
    let plan = json!({"queue": {"type": "sqs", "visibility_timeout": 60}, "worker": {"ack": "late"}});
    let (summary, attempts) = simulate(plan, 1, "SUBMIT 0 1 20 0\nKILL 10.5 1\n");
    assert_eq!((outcome(&summary), attempts.as_str()), ([1, 0, 1], "0@0 0@60"));
    assert_finds(&summary, "stay hidden for the visibility timeout of 1m");
}

#[test]
fn a_job_that_outlasts_the_visibility_timeout_runs_twice_unless_its_worker_renews_it() {
    let queue = json!({"type": "sqs", "visibility_timeout": 30});
    let (summary, attempts) = simulate(json!({"queue": queue, "worker": {"ack": "late"}}), 2, "SUBMIT 0 1 40 0\n");
    assert_eq!((&summary["jobs"]["duplicated"], attempts.as_str()), (&json!(1), "0@0 0@30"));
    assert_finds(&summary, "raise it above the longest job");
    assert_eq!(simulate(json!({"queue": queue, "worker": {"ack": "late"}}), 1, "SUBMIT 0 1 40 0\n").1, "0@0");
    assert_eq!(simulate(json!({"queue": queue}), 2, "SUBMIT 0 1 40 0\n").1, "0@0");
}

#[test]
fn a_delivery_limit_drops_a_job_that_keeps_coming_back() {
    let plan =
        json!({"queue": {"type": "sqs", "visibility_timeout": 30, "delivery_limit": 1}, "worker": {"ack": "late"}});
    let (summary, attempts) = simulate(plan, 1, "SUBMIT 0 1 20 0\nKILL 10 1\nKILL 40 1\n");
    assert_eq!((outcome(&summary), attempts.as_str()), ([0, 1, 1], "0@0 0@30"));
}

#[test]
fn celery_on_redis_looks_for_overdue_tasks_at_its_start_and_every_100_seconds() {
    let plan =
        |timeout| json!({"queue": {"type": "redis", "visibility_timeout": timeout}, "worker": {"framework": "celery"}});
    let workload = "SUBMIT 0 2 20 0\nKILL 10.5 1\n";
    assert_eq!(simulate(plan(5), 1, workload).1, "0@0 1@11");
    assert_eq!(simulate(plan(15), 1, workload).1, "0@0 1@101");
    assert_eq!(simulate(plan(150), 1, workload).1, "0@0 1@201");
}

#[test]
fn sidekiq_gives_a_job_up_after_25_seconds_unless_it_is_killed_first() {
    let plan = |grace| json!({"queue": {"type": "command"}, "worker": {"framework": "sidekiq", "grace": grace}});
    let workload = "SUBMIT 0 1 100 0\nRECLAIM 10.5 1 120\n";
    assert_eq!(outcome(&simulate(plan(30), 1, workload).0), [1, 0, 1]);
    assert_eq!(outcome(&simulate(plan(20), 1, workload).0), [0, 1, 0]);
}

#[test]
fn a_run_in_which_nothing_goes_wrong_has_no_findings() {
    let plan = json!({"queue": {"type": "redis"}, "worker": {"framework": "celery"}});
    let (summary, _) = simulate(plan, 2, "SUBMIT 0 20 3 0\n");
    assert_eq!((&summary["verdict"], &summary["findings"]), (&json!("pass"), &json!([])));
}

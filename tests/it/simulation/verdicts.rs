//! Runs that have no right to pass, and figures that must be what the real system gives.

use serde_json::{Value, json};

use super::{scenario, simulate, summary};

#[track_caller]
fn check(summary: &Value, name: &str) -> Value {
    let found = summary["checks"].as_array().unwrap().iter().find(|check| check["name"] == name);
    let check = found.unwrap_or_else(|| panic!("no {name} in {summary}"));
    json!([check["verdict"], check["value"], check["detail"]])
}

#[track_caller]
fn not_passed(plan: &str, workload: &str) -> Value {
    simulate(&scenario(plan, workload), "").exits(6).json()
}

#[test]
fn a_fault_that_strikes_nobody_has_tested_nothing() {
    let run = not_passed("{}", "SUBMIT 0 4 60 0\nKILL 10 2 idle\nPAUSE 20 50% 5 idle");
    let detail = "KILL at 10 s struck no worker; PAUSE at 20 s struck no worker";
    assert_eq!((&run["verdict"], check(&run, "untested_faults")), (&json!("unknown"), json!(["unknown", 2.0, detail])));
    summary("{}", "SUBMIT 0 4 60 0\nKILL 10 2 idle optional\nKILL 10 0 idle");
    assert_eq!(not_passed("{}", "SUBMIT 0 4 60 0\nKILL 10 0.001%")["verdict"], "unknown");
}

#[test]
fn generated_faults_may_find_an_empty_pool() {
    let sandbox = scenario("controller: {policy: {type: slurm-idle}}", "");
    for flags in ["", "--per-worker", "--victims idle"] {
        let drawn = sandbox.ok(&format!("generate-workload-definition --kill-rate 1/m --duration 1h {flags}")).stdout;
        sandbox.write("workload.def", drawn + "SUBMIT 2h 1 1 0");
        assert_eq!(simulate(&sandbox, "").exits(0).json()["nodes"]["killed"], 0);
    }
}

#[test]
fn a_busy_worker_that_no_fault_struck_fails_the_run_unless_the_plan_chose_that() {
    let policy = "policy: {type: keda, target: 1, cooldown: 30s}";
    let (killing, workload) = (format!("controller: {{scale_in: kill, {policy}}}\ndeadline: 1h\n"), "SUBMIT 0 1 10m 0");
    let chosen = not_passed(&killing, workload);
    assert!(chosen["elasticity"]["killed_without_fault"].as_u64() > Some(0));
    assert!(!chosen["checks"].to_string().contains("max_killed_without_fault"));
    let strict = not_passed(&(killing + "checks: {max_killed_without_fault: 0}"), workload);
    assert_eq!(check(&strict, "max_killed_without_fault")[0], "fail");
    assert_eq!(check(&summary("{}", workload), "max_killed_without_fault"), json!(["pass", 0.0, null]));
}

#[test]
fn attempts_that_die_on_a_paused_worker_belong_to_the_pause() {
    let elasticity = &summary("controller: {policy: {n: 9}}", "SUBMIT 0 9 1h 0\nPAUSE 1800 9 10m")["elasticity"];
    assert_eq!([&elasticity["killed_attempts"], &elasticity["killed_without_fault"]], [9, 0]);
}

#[test]
fn a_job_that_has_not_started_counts_with_its_wait_so_far() {
    let limits =
        "{max_wait: 10, p50_wait: 1m, mean_wait: 29, max_turnaround: 20, max_makespan: 25, max_unfinished: 100}";
    let run =
        not_passed(&format!("controller: {{policy: {{n: 1}}}}\ndeadline: 30\nchecks: {limits}"), "SUBMIT 0 100 60 0");
    let detail = "with the time so far of jobs 1-99, not yet started";
    let overrun = format!("99 jobs over the limit, job 1 the most with 30 s; {detail}");
    assert_eq!(check(&run, "max_wait"), json!(["fail", 30.0, overrun]));
    assert_eq!(check(&run, "mean_wait"), json!(["fail", 29.7, overrun]));
    assert_eq!(check(&run, "p50_wait"), json!(["unknown", 30.0, detail]));
    for name in ["max_turnaround", "max_makespan"] {
        assert_eq!(check(&run, name).as_array().unwrap()[..2], [json!("fail"), json!(30.0)]);
    }
}

#[test]
fn a_run_that_would_outlive_its_pool_says_so() {
    let notes = |plan| summary(plan, "SUBMIT 0 1 25h 0")["notes"].to_string();
    assert!(notes("{}").contains("pool.max_lifetime would end the pool after 12h"));
    assert_eq!(notes("pool: {max_lifetime: 26h}"), "[]");
}

#[test]
fn what_a_plan_leaves_empty_is_refused() {
    let cases = [
        ("", "plan.yaml: the file is empty"),
        ("# only a comment\n---\n", "plan.yaml: the file is empty"),
        ("checks:\n  p95_wait: 1\n  max_wait:\n", "plan.yaml:3: checks.max_wait: the value is empty"),
        ("checks: {max_wait: , p95_wait: 1}", "checks.max_wait: the value is empty"),
        ("checks:\n#  max_wait: 1\npool: {}", "plan.yaml:1: checks: the value is empty"),
        ("services:\n- db:\n    boot:\n", "plan.yaml:3: services.0.db.boot: the value is empty"),
        ("checks: {max_wait: ''}", "checks.max_wait"),
    ];
    for (plan, message) in cases {
        simulate(&scenario(plan, "SUBMIT 0 1 1 0"), "").exits(2).warns(message);
    }
    summary("checks: {max_wait: null, p95_wait: ~}", "SUBMIT 0 1 1 0");
}

#[test]
fn a_quorum_queue_drops_a_job_after_its_last_delivery() {
    let workload =
        |kills| (1..=kills).fold("SUBMIT 0 1 60 0\n".to_owned(), |text, nth| text + &format!("KILL {nth}0 1\n"));
    let plan = |kind| format!("queue: {{type: amqp, kind: {kind}}}\ncontroller: {{policy: {{n: 1}}}}");
    assert_eq!(summary(&plan("quorum"), &workload(20))["jobs"]["attempts"], 21);
    assert_eq!(summary(&plan("classic"), &workload(21))["jobs"]["attempts"], 22);
    let run = not_passed(&plan("quorum"), &workload(21));
    let detail = "job 0 (the quorum queue dropped it after 21 deliveries, as queue.delivery_limit is 20)";
    assert_eq!((check(&run, "max_lost"), &run["ending"]), (json!(["fail", 1.0, detail]), &json!("finished")));
}

#[test]
fn a_job_that_outlasts_the_brokers_consumer_timeout_fails_as_it_does_live() {
    let run = not_passed("queue: {type: amqp}", "SUBMIT 0 1 31m 0\nSUBMIT 0 1 30m 1");
    let detail = "job 0 (it ran longer than queue.consumer_timeout, 30m, 2 times)";
    assert_eq!((check(&run, "max_failed"), &run["jobs"]["attempts"]), (json!(["fail", 1.0, detail]), &json!(3)));
    summary("queue: {type: amqp, consumer_timeout: 1h}", "SUBMIT 0 1 31m 0");
}

#[test]
fn a_spot_machine_that_is_taken_back_in_its_first_hour_is_free() {
    let cost = |market: &str, fault: &str| {
        let plan = format!("pool: {{price_per_hour: 1, market: {market}}}\ncontroller: {{policy: {{n: 1}}}}");
        let cost = summary(&plan, &format!("{fault}\nSUBMIT 2h 1 0 0"))["cost"].as_f64().unwrap();
        (cost * 100.0).round() / 100.0
    };
    assert_eq!(cost("spot", "RECLAIM 30m 1 0"), 1.5);
    assert_eq!(
        [cost("spot", "RECLAIM 90m 1 0"), cost("spot", "KILL 30m 1"), cost("on-demand", "RECLAIM 30m 1 0")],
        [2.0; 3]
    );
}

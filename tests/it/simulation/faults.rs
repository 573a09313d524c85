//! Each fault, in virtual time.

use serde_json::json;

use super::{attempts, scenario, simulate, summary};

const ONE_WORKER: &str = "pool: {boot: 10}\ncontroller: {policy: {n: 1}}";

#[test]
fn a_killed_workers_job_keeps_its_place_and_its_work_is_wasted() {
    let workload = "SUBMIT 0 2 100 0\nKILL 40 1";
    let expected = ["0@w1 0-40 killed", "0@w2 51-151 completed", "1@w2 151-251 completed"];
    assert_eq!(attempts(ONE_WORKER, workload), expected);
    let elasticity = &summary(ONE_WORKER, workload)["elasticity"];
    assert_eq!((&elasticity["killed_attempts"], &elasticity["wasted_work_s"]), (&json!(1), &json!(40.0)));
    assert_eq!(elasticity["faults"], json!([{"kind": "KILL", "at_s": 40.0, "workers": 1, "recovery_s": 11.0}]));
}

#[test]
fn a_kill_takes_booting_workers_too_and_no_more_than_there_are() {
    let summary = summary(ONE_WORKER, "SUBMIT 0 1 100 0\nKILL 40 1\nKILL 45 9");
    assert_eq!((&summary["nodes"]["killed"], &summary["makespan_s"]), (&json!(2), &json!(156.0)));
}

#[test]
fn victims_are_chosen_by_the_steps_rule() {
    let victims = |rule: &str| {
        let sandbox =
            scenario("controller: {policy: {n: 3}}", &format!("SUBMIT 0 1 5 0\nSUBMIT 1 1 50 1\nKILL 10 {rule}"));
        simulate(&sandbox, "-n run").exits(0);
        sandbox.events("run", "victims_chosen")[0]["nodes"].clone()
    };
    assert_eq!(victims("1"), json!(["w1"]));
    assert_eq!(victims("1 newest"), json!(["w3"]));
    assert_eq!(victims("1 busiest"), json!(["w2"]));
    assert_eq!(victims("3 idle"), json!(["w1", "w3"]));
}

#[test]
fn killing_booting_workers_has_recovered_only_once_their_replacements_are_ready() {
    let plan = "pool: {boot: 60}\ncontroller: {policy: {n: 2}}";
    let summary = summary(plan, "SUBMIT 0 2 200 0\nKILL 10 2\nKILL 30 2\nKILL 60 1 newest");
    let faults = summary["elasticity"]["faults"].as_array().unwrap();
    assert_eq!(faults.iter().map(|fault| &fault["recovery_s"]).collect::<Vec<_>>(), [111.0, 91.0, 61.0]);
}

#[test]
fn nothing_is_replaced_until_the_controller_is_back() {
    let plan = "pool: {boot: 10}\ncontroller: {restart_after: 60, policy: {n: 1}}";
    let summary = summary(plan, "SUBMIT 0 1 100 0\nKILL_CONTROLLER 20 1\nKILL 30 1\nKILL_CONTROLLER 50 1");
    assert_eq!(summary["controller"], json!({"kills": 1, "down_s": 90.0}));
    assert_eq!((&summary["nodes"]["launched"], &summary["makespan_s"]), (&json!(2), &json!(220.0)));
    let faults = summary["elasticity"]["faults"].as_array().unwrap();
    assert_eq!(faults.iter().map(|fault| &fault["recovery_s"]).collect::<Vec<_>>(), [90.0, 90.0]);
}

#[test]
fn a_restarted_controller_has_forgotten_how_long_a_worker_was_idle() {
    let plan = "controller: {policy: {type: slurm-idle, idle_time: 100}}";
    let node_seconds = |fault: &str| {
        let workload = format!("SUBMIT 0 1 9 0\nSUBMIT 999 1 0 1\n{fault}");
        summary(plan, &workload)["nodes"]["node_seconds"].as_f64().unwrap()
    };
    // The worker is up from 1, seen idle from 11, and seen idle again by the controller that starts at 105.
    assert_eq!((node_seconds(""), node_seconds("KILL_CONTROLLER 100 1")), (110.0, 204.0));
}

#[test]
fn a_reclaimed_worker_takes_no_new_job_and_keeps_its_own_for_the_notice() {
    let short = ["0@w1 0-50 completed", "1@w2 31-81 completed"];
    assert_eq!(attempts(ONE_WORKER, "SUBMIT 0 2 50 0\nRECLAIM 20 1 40"), short);
    let workload = "SUBMIT 0 1 100 0\nRECLAIM 20 1 40";
    assert_eq!(attempts(ONE_WORKER, workload), ["0@w1 0-60 killed", "0@w2 60-160 completed"]);
    let summary = summary(ONE_WORKER, workload);
    assert_eq!(summary["nodes"]["killed"], 1);
    assert_eq!(
        summary["elasticity"]["faults"],
        json!([{"kind": "RECLAIM", "at_s": 20.0, "workers": 1, "recovery_s": 0.0}])
    );
}

#[test]
fn a_short_pause_only_delays_a_job() {
    assert_eq!(attempts(ONE_WORKER, "SUBMIT 0 1 20 0\nPAUSE 10 1 25"), ["0@w1 0-35 completed"]);
}

#[test]
fn a_pause_beyond_the_lease_runs_the_job_twice() {
    let (plan, workload) = ("controller: {policy: {n: 2}}", "SUBMIT 0 1 20 0\nPAUSE 10 1 100");
    assert_eq!(attempts(plan, workload), ["0@w1 0-110 completed", "0@w2 40-60 completed"]);
    let checked = simulate(&scenario(plan, workload), "--set checks.max_duplicated=0").exits(6).json();
    assert_eq!(checked["jobs"]["duplicated"], 1);
}

#[test]
fn a_worker_that_stays_paused_is_replaced() {
    assert_eq!(
        attempts(ONE_WORKER, "SUBMIT 0 1 20 0\nPAUSE 10 1 500"),
        ["0@w1 0-131 killed", "0@w2 141-161 completed"]
    );
}

#[test]
fn launches_are_refused_and_retried_while_there_is_no_capacity() {
    let summary = summary(ONE_WORKER, "NO_CAPACITY 100 30\nKILL 100 1\nSUBMIT 100 1 5 0");
    // It tries 1, 2, 3, 5, 9, 17 and 33 seconds after the kill.
    assert_eq!(summary["wait_s"]["max"], 43.0);
    assert_eq!(summary["notes"], json!(["workers could not be launched: the workload withholds capacity (6 times)"]));
}

#[test]
fn a_rate_for_each_worker_costs_a_larger_pool_more_workers() {
    for size in [5, 20] {
        let flags = "--arrivals poisson:1/h --job-time 1 --duration 10d --reclaim-rate 1/h --per-worker";
        let line = format!("simulate --generate '{flags}' --set controller.policy.n={size} --json");
        let killed = crate::sandbox::Sandbox::new().ok(&line).json()["nodes"]["killed"].as_f64().unwrap();
        super::assert_near(killed, f64::from(size) * 240.0, 0.08);
    }
}

#[test]
fn a_deadline_names_the_steps_that_it_cut_off() {
    let sandbox = scenario("deadline: 100", "SUBMIT 0 1 10 0\nSUBMIT 200 5 10 1\n");
    simulate(&sandbox, "").exits(6).prints("the workload from second 200 on was not replayed: 1 event, with 5 jobs");
}

#[test]
fn checks_catch_a_restart_that_the_wait_hides_and_tell_the_scalers_kills_from_the_workloads() {
    let checks = "checks: {max_wait: 1, max_turnaround: 100, max_killed_without_fault: 0}";
    let value = |summary: &serde_json::Value, name: &str| {
        let check = summary["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap();
        (check["value"].as_f64().unwrap(), check["verdict"] == "pass")
    };
    let injected = simulate(&scenario(checks, "SUBMIT 0 1 100 0\nKILL 50 1\n"), "").exits(6).json();
    assert_eq!((value(&injected, "max_wait"), value(&injected, "max_turnaround")), ((0.0, true), (150.0, false)));
    assert_eq!(value(&injected, "max_killed_without_fault"), (0.0, true));

    let plan = format!("{checks}\ndeadline: 400\ncontroller: {{scale_in: kill, policy: {{type: keda}}}}");
    let scaled = simulate(&scenario(&plan, "SUBMIT 1 1 600 0\n"), "").exits(6).json();
    assert_eq!(value(&scaled, "max_killed_without_fault"), (1.0, false));
    assert_eq!(scaled["elasticity"]["killed_without_fault"], 1);
}

#[test]
fn a_line_changes_nothing_that_is_drawn_for_another() {
    let plan = "pool: {boot: 'uniform:1:9'}\ncontroller: {policy: {n: 8}}\nsimulation: {overhead: 'uniform:0:5'}";
    let workload = "SUBMIT 10 8 100 0\nKILL 50 1 random\nPAUSE 60 40% 5 random optional\n";
    let alone = attempts(plan, workload);
    assert_eq!(attempts(plan, &format!("SUBMIT 1 0 0 99\nKILL 50 0 random\n{workload}")), alone);
    let lengths = |attempts: Vec<String>| -> Vec<String> {
        let first = attempts.iter().filter(|attempt| attempt.starts_with("0@"));
        first.map(|attempt| attempt.split_once(' ').unwrap().1.to_owned()).collect()
    };
    assert_eq!(lengths(attempts(plan, "SUBMIT 0 1 1 99\nSUBMIT 10 1 9 0")), lengths(attempts(plan, "SUBMIT 10 1 9 0")));
}

use rustix::process::Signal;

use super::*;
use crate::sandbox::wait_until;

fn names(events: &[Value]) -> Vec<&str> {
    events.iter().map(|event| event["node"].as_str().unwrap()).collect()
}

#[test]
fn a_killed_worker_takes_its_job_command_along_and_the_job_runs_again_elsewhere() {
    let sandbox = scenario(&(workers(1) + GATED_JOBS), "SUBMIT 0 1 0 0");
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml --json");
    let job_shells =
        || sandbox.processes().into_iter().filter(|(_, line)| line.starts_with("sh -c until")).map(|(pid, _)| pid);
    let first_shell = wait_for("the job's shell", || job_shells().min());
    sandbox.ok("fetchkill -n t -k 5").prints("Killed 1 worker: w1");
    assert!(job_shells().all(|pid| pid != first_shell));
    sandbox.wait_for_events("t", "job_started", 2);
    sandbox.write("gate", "");
    assert_eq!(driver.finish().exits(0).json()["jobs"]["duplicated"], 0);
    let rows: Vec<String> =
        attempts(&sandbox).iter().map(|row| format!("{} {}", row["node"], row["outcome"])).collect();
    assert_eq!(rows, ["w1 killed", "w2 completed"]);
}

#[test]
fn nothing_scales_while_the_controller_is_down_and_the_dead_are_replaced_once() {
    let plan = "controller: {interval: 20ms, restart_after: 3s, policy: {n: 4}}";
    let sandbox = scenario(plan, "KILL_CONTROLLER 0 1\nKILL 0.5 1\nKILL 0.5 1");
    let summary = sandbox.ok("execute-workload-test -n t -p plan.yaml --json").json();
    assert_eq!([&summary["controller"]["kills"], &summary["nodes"]["killed"]], [1, 2]);
    assert_eq!(settled_pool(&sandbox, 4), ["w3", "w4", "w5", "w6"]);
    sandbox.ok("killrun -n t");
    let nodes = sandbox.ok("export -n t --table nodes").csv();
    assert_eq!(nodes.len(), 6);
    assert!(nodes[4..].iter().all(|node| node["requested_s"].parse::<f64>().unwrap() >= 3.0), "{nodes:?}");
}

#[test]
fn reconfigure_n_takes_effect_and_survives_the_controller() {
    let sandbox = scenario(&workers(1), "KILL_CONTROLLER 0 1\nKILL 0 1");
    sandbox.ok("launch -n t -p plan.yaml");
    sandbox.ok("reconfigure-n -n t --newn epu-onesleeper:3");
    assert_eq!(settled_pool(&sandbox, 3), ["w1", "w2", "w3"]);
    sandbox.ok("execute-workload-test -n t");
    assert_eq!(settled_pool(&sandbox, 3), ["w2", "w3", "w4"]);
    sandbox.ok("reconfigure-n -n t --newn 1");
    settled_pool(&sandbox, 1);
    sandbox.run("reconfigure-n -n t --newn 201").exits(1).warns("max_nodes");
    sandbox.run("reconfigure-n -n t --newn a:many").exits(1).warns("not a whole number");
}

#[test]
fn a_worker_that_stops_beating_is_replaced_and_its_job_runs_again() {
    let plan = "controller: {interval: 50ms, heartbeat: 100ms, missing_after: 4s, policy: {n: 1}}\n\
                checks: {max_killed_without_fault: 1}\n";
    let sandbox = scenario(&format!("{plan}{GATED_JOBS}"), "SUBMIT 0 1 0 0");
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml");
    wait_until("the job's shell", || sandbox.processes().iter().any(|(_, line)| line.starts_with("sh -c until")));
    signal(&sandbox, "--node w1", Signal::STOP);
    sandbox.wait_for_events("t", "job_started", 2);
    sandbox.write("gate", "");
    driver.finish().exits(0).prints("w1 sent no heartbeat");
    assert_eq!(outcomes(&sandbox), ["killed", "completed"]);
}

#[test]
fn a_controller_that_crashes_is_restarted_and_reported() {
    let sandbox = scenario(&(workers(1) + GATED_JOBS), "SUBMIT 0 1 0 0");
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml --json");
    sandbox.wait_for_events("t", "job_started", 1);
    signal(&sandbox, "epumgmt controller", Signal::KILL);
    sandbox.wait_for_events("t", "controller_started", 2);
    sandbox.write("gate", "");
    let summary = driver.finish().exits(0).prints("the controller died unexpectedly").json();
    assert_eq!([&summary["controller"]["kills"], &summary["nodes"]["launched"]], [0, 1]);
}

#[test]
fn victims_can_be_the_busiest_the_idle_or_the_newest() {
    let plan = "controller: {restart_after: 5s, policy: {n: 4}}\n";
    let workload = "KILL_CONTROLLER 0 1\nSUBMIT 0 1 0 0\nKILL 2 1 newest\nKILL 2.5 1 idle\nKILL 3 1 busiest";
    let sandbox = scenario(&format!("{plan}{GATED_JOBS}"), workload);
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml");
    let victims = sandbox.wait_for_events("t", "victims_chosen", 3);
    let starts = sandbox.events("t", "job_started");
    sandbox.write("gate", "");
    driver.finish().exits(0);
    let mut busy = starts.iter().map(|start| &start["attempt"]["node"]).filter(|&node| node != "w4");
    let busy = busy.next().unwrap();
    assert_eq!(victims[0]["nodes"][0], "w4");
    assert_ne!(victims[1]["nodes"][0], *busy);
    assert_eq!(victims[2]["nodes"][0], *busy);
}

#[test]
fn a_reclaimed_worker_takes_no_more_jobs_and_dies_when_its_notice_runs_out() {
    let sandbox =
        scenario(&(workers(1) + GATED_JOBS + "pool: {slots: 2}"), "SUBMIT 0 1 0 0\nRECLAIM 1 1 3\nSUBMIT 3 1 0 1");
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml --json");
    sandbox.wait_for_events("t", "job_started", 3);
    sandbox.write("gate", "");
    assert_eq!(driver.finish().exits(0).json()["nodes"]["killed"], 1);
    let rows = attempts(&sandbox);
    assert_eq!(rows.iter().map(|row| &row["node"]).collect::<Vec<_>>(), ["w1", "w2", "w2"]);
    assert!(rows[0]["outcome"] == "killed" && rows[0]["end_s"].parse::<f64>().unwrap() >= 4.0, "{rows:?}");
    assert_eq!(names(&sandbox.events("t", "node_draining")), ["w1"]);
}

#[test]
fn a_paused_worker_loses_its_lease_and_finishes_its_job_a_second_time() {
    let plan = "queue: {lease: 2s}\ncontroller: {heartbeat: 100ms, policy: {n: 2}}\nchecks: {max_duplicated: 0}\n";
    let workload = "SUBMIT 0 1 0 0\nPAUSE 1 1 8 busiest\nKILL_CONTROLLER 1.5 1";
    let sandbox = scenario(&format!("{plan}{GATED_JOBS}"), workload);
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml --json");
    sandbox.wait_for_events("t", "job_started", 2);
    sandbox.write("gate", "");
    let summary = driver.finish().exits(6).json();
    assert_eq!(
        [&summary["jobs"]["completed"], &summary["jobs"]["duplicated"], &summary["nodes"]["launched"]],
        [1, 1, 2]
    );
    assert_eq!(check(&summary, "max_duplicated")["detail"], "job 0");
}

#[test]
fn no_worker_is_launched_while_capacity_is_withheld() {
    let sandbox = scenario(&workers(1), "NO_CAPACITY 0 3\nKILL 0.5 1\nSUBMIT 1 1 0 0");
    let summary = sandbox.ok("execute-workload-test -n t -p plan.yaml --json").prints("withholds capacity").json();
    assert!(summary["wait_s"]["max"].as_f64().unwrap() >= 2.0, "{summary}");
    assert!(sandbox.events("t", "launch_refused").len() < 12);
}

#[test]
fn a_kill_that_finds_nobody_is_noted() {
    scenario(&workers(0), "KILL 0 1").run("run -n t -p plan.yaml -f workload.def").exits(6).prints("struck no worker");
}

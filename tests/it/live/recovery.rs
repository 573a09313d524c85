use rustix::process::Signal;

use super::*;

/// As if the driver had died after acting, and halfway through recording that it had.
pub fn forget_that_steps_were_done(sandbox: &Sandbox) {
    for log in std::fs::read_dir(sandbox.run_dir("t").join("events")).unwrap().map(|entry| entry.unwrap().path()) {
        if log.file_name().unwrap().to_string_lossy().starts_with("driver") {
            let text = std::fs::read_to_string(&log).unwrap();
            let renumber = |(seq, line): (usize, &str)| {
                let (before, after) = line.split_once("\"seq\":").unwrap();
                format!("{before}\"seq\":{seq}{}\n", after.trim_start_matches(|c: char| c.is_ascii_digit()))
            };
            let kept: String =
                text.lines().filter(|line| !line.contains("step_done")).enumerate().map(renumber).collect();
            std::fs::write(log, kept + "{\"format\":1,\"sour").unwrap();
        }
    }
}

#[test]
fn ctrl_c_during_run_tears_down_and_keeps_the_partial_results() {
    let sandbox = scenario(&workers(2), "SUBMIT 0 1 0 0\nSUBMIT 0 3 1h 1\nSUBMIT 1h 1 0 4");
    let driver = sandbox.start("run -n t -p plan.yaml -f workload.def");
    sandbox.wait_for_events("t", "job_started", 3);
    driver.signal(Signal::INT);
    driver.finish().exits(5).prints("Report: ");
    assert_nothing_runs(&sandbox);
    let summary = sandbox.ok("summary -n t --json").json();
    assert_eq!([&summary["jobs"]["completed"], &summary["jobs"]["unfinished"], &summary["nodes"]["leaked"]], [1, 3, 0]);
    assert_eq!(summary["verdict"], "unknown");
}

#[test]
fn ctrl_c_during_the_launch_leaves_nothing_running() {
    let sandbox = scenario("pool: {boot: 1h}", "SUBMIT 0 1 0 0");
    let driver = sandbox.start("run -n t -p plan.yaml -f workload.def");
    sandbox.wait_for_events("t", "node_started", 4);
    driver.signal(Signal::INT);
    driver.finish().exits(5);
    assert_nothing_runs(&sandbox);
}

#[test]
fn resume_after_sigkill_loses_and_repeats_nothing() {
    let plan = "controller: {interval: 50ms, restart_after: 4s, policy: {n: 2}}\n";
    let workload = "SUBMIT 0 3 0 0\nKILL_CONTROLLER 0.2 1\nKILL 0.8 1\nSUBMIT 3 3 0 3";
    let sandbox = scenario(&format!("{plan}{GATED_JOBS}"), workload);
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml");
    sandbox.wait_for_events("t", "step_done", 3);
    driver.signal(Signal::KILL);
    driver.finish();
    forget_that_steps_were_done(&sandbox);
    assert_eq!(sandbox.ok("summary -n t --json").json()["verdict"], "unknown");
    sandbox.run("execute-workload-test -n t").exits(1).warns("--resume");
    sandbox.write("gate", "");

    // Nothing shows that the controller's kill was carried out before the resume, which comes too late for it.
    let summary = sandbox.run("execute-workload-test -n t --resume --json").exits(6).json();
    let open = Vec::from_iter(summary["checks"].as_array().unwrap().iter().filter(|check| check["verdict"] != "pass"));
    assert_eq!((open.len(), summary["verdict"].as_str()), (1, Some("unknown")), "{summary:#}");
    assert!(open[0]["detail"].as_str().unwrap().starts_with("KILL_CONTROLLER at 0.2 s came"), "{summary:#}");
    assert_eq!(
        [&summary["jobs"]["submitted"], &summary["jobs"]["completed"], &summary["jobs"]["duplicated"]],
        [6, 6, 0]
    );
    assert_eq!([&summary["nodes"]["killed"], &summary["controller"]["kills"]], [1, 1]);
    assert_eq!(settled_pool(&sandbox, 2), ["w2", "w3"]);
    sandbox.run("execute-workload-test -n t --resume").exits(6).warns("nothing to resume");
    sandbox.ok("killrun -n t");
    assert_nothing_runs(&sandbox);
}

#[test]
fn an_interrupted_replay_can_be_resumed() {
    let sandbox = scenario(&(workers(1) + GATED_JOBS), "SUBMIT 0 2 0 0");
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml");
    sandbox.wait_for_events("t", "job_started", 1);
    driver.signal(Signal::INT);
    driver.finish().exits(5).warns("--resume");
    sandbox.write("gate", "");
    sandbox.write("other.def", "SUBMIT 0 3 0 0");
    sandbox.run("execute-workload-test -n t --resume -f other.def").exits(2).warns("another workload");
    assert_eq!(sandbox.ok("execute-workload-test -n t --resume --json").json()["jobs"]["attempts"], 2);
}

#[test]
fn a_second_driver_is_refused_and_killrun_stops_the_first() {
    let sandbox = scenario(&(workers(2) + GATED_JOBS), "SUBMIT 0 2 0 0");
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml");
    sandbox.wait_for_events("t", "job_started", 2);
    for line in ["execute-workload-test -n t", "execute-workload-test -n t --resume", "launch -n t"] {
        sandbox.run(line).exits(4).warns("another epumgmt is driving");
    }
    sandbox.ok("killrun -n t");
    driver.finish().exits(5).warns("torn down");
    assert_nothing_runs(&sandbox);
    assert_eq!(outcomes(&sandbox), ["unknown", "unknown"]);
}

#[test]
fn a_process_id_that_is_no_longer_the_runs_is_not_signalled() {
    let sandbox = scenario(&workers(1), "");
    sandbox.ok("launch -n t -p plan.yaml");
    let mut stranger = std::process::Command::new("sleep");
    let mut stranger = std::os::unix::process::CommandExt::process_group(stranger.arg("600"), 0).spawn().unwrap();
    sandbox.write("home/runs/t/nodes/w9.lock", format!("0\n{}\n", stranger.id()));
    sandbox.ok("killrun -n t").prints("1 worker ended");
    assert_eq!(stranger.try_wait().unwrap(), None);
    stranger.kill().unwrap();
    stranger.wait().unwrap();
}

#[test]
fn nothing_outlives_the_deletion_of_a_runs_folder() {
    let sandbox = scenario(&workers(2), "");
    sandbox.ok("launch -n t -p plan.yaml");
    crate::sandbox::wait_until("the deletion", || std::fs::remove_dir_all(sandbox.run_dir("t")).is_ok());
    crate::sandbox::wait_until("every process to end", || sandbox.processes().is_empty());
}

#[test]
fn a_hangup_tears_a_run_down_unless_it_is_under_nohup() {
    for (wrapper, code) in [("env", 5), ("nohup", 0)] {
        let sandbox = scenario(&(workers(1) + GATED_JOBS), "SUBMIT 0 1 0 0");
        let mut command = sandbox.prepare(std::process::Command::new(wrapper));
        command.args((wrapper == "env").then_some("--default-signal=HUP"));
        command.args([crate::sandbox::BINARY, "run", "-n", "t", "-p", "plan.yaml", "-f", "workload.def"]);
        let driver = crate::sandbox::Running::start(command);
        sandbox.wait_for_events("t", "job_started", 1);
        driver.signal(Signal::HUP);
        if code == 0 {
            sandbox.write("gate", "");
        }
        driver.finish().exits(code);
        assert_nothing_runs(&sandbox);
    }
}

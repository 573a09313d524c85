use serde_json::json;

use super::*;

const GENERATE: &str = "generate-workload-definition --kill-controller=60,120,300 --kill-seconds=60,120 \
                        --kill-counts=1,12 --submit-seconds=0,120 --submit-counts=5,5 --submit-sleep=300,600";

/// The original's example, from generating the workload to tearing down.
pub fn replay_the_original_example(sandbox: &Sandbox, flags: &str) {
    let workload = sandbox.ok(GENERATE).stdout;
    assert_eq!(
        workload,
        "KILL_CONTROLLER 60 1\nKILL_CONTROLLER 120 1\nKILL_CONTROLLER 300 1\nKILL 60 1\nKILL 120 12\n\
         SUBMIT 0 5 300 0\nSUBMIT 120 5 600 5\n"
    );
    sandbox.write("workload.def", workload);
    sandbox
        .ok(&format!("execute-workload-test -n testrun --speed 60 {flags}"))
        .prints("Verdict: pass")
        .warns("jobs 0/10");
    assert_eq!(sandbox.ok("summary -n testrun --json").json()["nodes"]["leaked"], Value::Null);
    sandbox.ok("logfetch -n testrun");
    sandbox.ok("generate-graph -n testrun -t png -r controller");
    assert!(std::fs::read(sandbox.path("testrun-controller-0.png")).unwrap().starts_with(b"\x89PNG"));
    sandbox.ok("killrun -n testrun").prints("4 workers ended");
    assert_nothing_runs(sandbox);

    let summary = sandbox.ok("summary --json").warns("latest run").json();
    let (jobs, nodes) = (&summary["jobs"], &summary["nodes"]);
    assert_eq!([&jobs["submitted"], &jobs["completed"], &jobs["lost"], &jobs["duplicated"]], [10, 10, 0, 0]);
    assert_eq!([&nodes["peak"], &nodes["leaked"], &summary["controller"]["kills"]], [4, 0, 3]);
    let killed = nodes["killed"].as_u64().unwrap();
    assert!((4..=5).contains(&killed), "{summary}");
    assert_eq!(nodes["launched"], 4 + killed);
    assert!(jobs["attempts"].as_u64().unwrap() >= 14, "{summary}");
    assert!(summary["makespan_s"].as_f64().unwrap() >= 120.0 + 300.0 + 600.0 + 300.0, "{summary}");
}

#[test]
fn the_original_example_runs_end_to_end() {
    replay_the_original_example(&Sandbox::new(), "");
}

#[test]
fn a_bare_run_is_the_demo_and_ends_with_the_verdict_and_the_report() {
    let sandbox = Sandbox::new();
    let ran = sandbox.ok("run");
    let [.., verdict, report] = ran.stdout.lines().collect::<Vec<_>>()[..] else { panic!("{ran:?}") };
    assert!(verdict.starts_with("Verdict: pass"), "{verdict}");
    let page = std::fs::read_to_string(report.strip_prefix("Report: ").unwrap()).unwrap();
    assert!(page.contains("KILL_CONTROLLER 300 1") && page.contains("preserve-n"));
    assert_nothing_runs(&sandbox);
    assert_eq!(sandbox.ok("list --json").json()["runs"][0]["state"], "down");
}

#[test]
fn a_job_command_has_its_status_and_output_kept() {
    let plan = "job:\n  command: echo \"out $EPUMGMT_JOB_ID $EPUMGMT_JOB_SECONDS\"; cat; echo err >&2; exit $((EPUMGMT_JOB_ID - 7))\n";
    let sandbox = scenario(&(workers(1) + plan), "SUBMIT 0 2 90 7");
    let summary = sandbox.run("execute-workload-test -n t -p plan.yaml --json").exits(6).json();
    assert_eq!([&summary["jobs"]["completed"], &summary["jobs"]["failed"], &summary["jobs"]["attempts"]], [1, 1, 2]);
    assert_eq!(check(&summary, "max_failed")["detail"], "job 8 (exit code 1)");
    assert_eq!(sandbox.read("home/runs/t/output/1/job-8.w1.2.log"), "out 8 90\nerr\n");
}

#[test]
fn a_worker_runs_as_many_jobs_as_it_has_slots_in_the_order_of_the_file() {
    let sandbox = scenario(&(workers(1) + GATED_JOBS + "pool: {slots: 3}"), "SUBMIT 0 2 0 10\nSUBMIT 0 2 0 0");
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml");
    let started = sandbox.wait_for_events("t", "job_started", 3);
    assert_eq!(started.iter().map(|start| &start["attempt"]["job"]).collect::<Vec<_>>(), [10, 11, 0]);
    let status = sandbox.ok("status -n t --json").json();
    assert_eq!([&status["jobs_waiting"], &status["jobs_running"]], [1, 3]);
    sandbox.write("gate", "");
    driver.finish().exits(0);
}

#[test]
fn queue_length_grows_with_the_queue_and_drains_back() {
    let policy = "controller: {interval: 50ms, policy: {type: queue-length, max: 3, high_water: 1, low_water: 1}}\n";
    let sandbox = scenario(&format!("{policy}{GATED_JOBS}"), "SUBMIT 0 9 0 0");
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml --json");
    sandbox.wait_for_events("t", "job_started", 3);
    sandbox.write("gate", "");
    let summary = driver.finish().exits(0).json();
    assert_eq!([&summary["nodes"]["peak"], &summary["nodes"]["killed"], &summary["jobs"]["attempts"]], [3, 0, 9]);
    settled_pool(&sandbox, 0);
    assert!(sandbox.wait_for_events("t", "node_ended", 3).iter().all(|end| end["cause"] == "scaled_in"));
}

#[test]
fn a_second_workload_is_a_new_replay_beside_the_first() {
    let sandbox = scenario(&workers(2), "SUBMIT 0 3 0 0\nKILL 0.1 1");
    sandbox.write("second.def", "SUBMIT 0 5 0 0");
    sandbox.ok("execute-workload-test -n t -p plan.yaml");
    sandbox.ok("execute-workload-test -n t -f second.def");
    sandbox.ok("killrun -n t");
    let figures = |flags: &str| {
        let summary = sandbox.ok(&format!("summary -n t --json {flags}")).json();
        json!([
            summary["jobs"]["completed"],
            summary["nodes"]["killed"],
            summary["nodes"]["leaked"],
            summary["verdict"]
        ])
    };
    assert_eq!(figures(""), json!([5, 0, 0, "pass"]));
    assert_eq!(figures("--replay 1"), json!([3, 1, 0, "pass"]));
    assert_eq!(sandbox.ok("export -n t --table nodes").csv()[0]["requested_s"], "");
    sandbox.run("summary -n t --replay 3").exits(1).warns("no replay 3");
}

#[test]
fn closing_the_pipes_early_is_no_error() {
    let sandbox = scenario(&workers(1), "SUBMIT 0 2 0 0");
    for line in ["execute-workload-test -n t -p plan.yaml", "status", "list", "killrun -n t"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = sandbox.command(line).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(0), "{line}");
    }
    assert_eq!(sandbox.ok("summary --json").json()["jobs"]["completed"], 2);
}

#[test]
fn everything_ends_itself_at_max_lifetime() {
    let sandbox = scenario(&(workers(2) + GATED_JOBS + "pool: {max_lifetime: 8s}"), "SUBMIT 0 1 0 0");
    sandbox.run("execute-workload-test -n t -p plan.yaml").exits(6).prints("job 0");
    crate::sandbox::wait_until("every process to end", || sandbox.processes().is_empty());
    sandbox.run("execute-workload-test -n t").exits(1).warns("max_lifetime");
}

#[test]
fn a_simulation_is_confirmed_live_with_the_same_flags() {
    let sandbox = scenario(&workers(1), "");
    let flags = "-p plan.yaml --set controller.policy.n=3 --seed 7 --json \
                 --generate '--arrivals poisson:10/s --job-time 10ms --duration 1s'";
    let [predicted, real] = ["simulate -n s", "run -n t"].map(|line| sandbox.ok(&format!("{line} {flags}")).json());
    assert_eq!((&real["jobs"], &real["nodes"]["launched"]), (&predicted["jobs"], &3.into()));
    let stored = sandbox.read("home/runs/t/replays/1/workload.def");
    let (origin, steps) = stored.strip_prefix("# epumgmt ").unwrap().split_once('\n').unwrap();
    assert_eq!(sandbox.ok(origin).stdout, steps);
    for file in ["plan.yaml", "replays/1/workload.def"] {
        assert_eq!(sandbox.read(&format!("home/runs/t/{file}")), sandbox.read(&format!("home/runs/s/{file}")));
    }
}

#[test]
fn a_changed_plan_holds_for_later_commands() {
    let sandbox = scenario(&workers(1), "SUBMIT 0 1 0 0");
    sandbox.ok("launch -n t -p plan.yaml --set controller.policy.n=2").warns("2 workers ready");
    for flags in ["", "-p plan.yaml --set controller.policy.n=2"] {
        sandbox.ok(&format!("execute-workload-test -n t {flags}")).warns("2 workers ready");
    }
}

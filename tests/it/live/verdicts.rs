use super::*;

#[test]
fn a_stuck_job_ends_the_run_at_its_deadline_and_is_named() {
    let plan = "deadline: 4s\njob: {command: 'test $EPUMGMT_JOB_ID != 41 || sleep 600'}\n";
    let sandbox = scenario(&(workers(2) + plan), "SUBMIT 0 3 0 40\nSUBMIT 600 5 0 0");
    let summary = sandbox
        .run("run -n t -p plan.yaml -f workload.def --json")
        .exits(6)
        .prints("not replayed: 1 event, with 5 jobs")
        .json();
    assert_eq!((&summary["verdict"], &summary["ending"]), (&"fail".into(), &"deadline".into()));
    assert_eq!(check(&summary, "max_unfinished")["detail"], "job 41");
    assert_nothing_runs(&sandbox);
}

#[test]
fn each_limit_of_the_plan_can_fail() {
    let limits = ["mean_wait", "p50_wait", "p95_wait", "p99_wait", "max_wait", "max_makespan", "max_cost"];
    let checks = limits.map(|limit| format!("{limit}: 0.01")).join(", ");
    let sandbox =
        scenario(&format!("{}pool: {{price_per_hour: 3600}}\nchecks: {{{checks}}}", workers(1)), "SUBMIT 0 4 0.1 0");
    let summary = sandbox.run("execute-workload-test -n t -p plan.yaml --json").exits(6).json();
    limits.iter().for_each(|limit| assert_eq!(check(&summary, limit)["verdict"], "fail", "{limit}"));
    assert_eq!(check(&summary, "max_lost")["verdict"], "pass");
}

#[test]
fn a_cost_limit_without_a_price_is_unknown() {
    let sandbox = scenario(&(workers(1) + "checks: {max_cost: 1}"), "SUBMIT 0 1 0 0");
    let summary = sandbox.run("execute-workload-test -n t -p plan.yaml --json").exits(6).json();
    assert_eq!((&summary["verdict"], &summary["cost"]), (&"unknown".into(), &Value::Null));
}

#[test]
fn jobs_that_vanish_from_the_queue_are_lost_and_listed() {
    let sandbox = scenario(&(workers(1) + GATED_JOBS), "SUBMIT 0 5 0 0");
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml --json");
    sandbox.wait_for_events("t", "job_started", 1);
    let queue = rusqlite::Connection::open(sandbox.run_dir("t").join("queue/queue.db")).unwrap();
    assert_eq!(queue.execute("DELETE FROM jobs WHERE job IN (1, 2, 4)", []).unwrap(), 3);
    sandbox.write("gate", "");
    let summary = driver.finish().exits(6).json();
    assert_eq!([&summary["jobs"]["completed"], &summary["jobs"]["lost"]], [2, 3]);
    assert_eq!(check(&summary, "max_lost")["detail"], "jobs 1-2, 4");
}

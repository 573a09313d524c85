//! Jobs that fail and are tried again. The seed decides which, so a live run and a simulation fail the same ones.

use serde_json::{Value, json};

use super::app::App;
use crate::sandbox::{Sandbox, scenario};

const WORKLOAD: &str = "SUBMIT 0 12 0.1 0\n";

/// Each job's state and attempts.
fn fates(sandbox: &Sandbox, run: &str) -> Vec<(String, u32)> {
    let jobs = sandbox.ok(&format!("export -n {run} --table jobs")).csv();
    jobs.iter().map(|job| (job["state"].clone(), job["attempts"].parse().unwrap())).collect()
}

/// With two retries. Returns the live summary.
fn fails_as_simulated(sandbox: &Sandbox) -> Value {
    let summary = sandbox.run("run -n t -p plan.yaml -f workload.def --seed 1 --json").exits(6).json();
    sandbox.run("simulate -n s -p plan.yaml -f workload.def --seed 1").exits(6);
    let fates = fates(sandbox, "t");
    assert_eq!(fates, self::fates(sandbox, "s"));
    for (state, attempts) in [("completed", 1), ("completed", 2), ("failed", 3)] {
        assert!(fates.contains(&(state.to_owned(), attempts)), "{fates:?}");
    }
    summary
}

fn failing(app: App) -> App {
    let app = app.with("job.retries", 2).with("job.retry_delay", "1s").with("job.failure_rate", 0.6);
    app.with("job.args", json!(["${job.id}", "${job.seconds}", "${job.fails}"]))
}

#[test]
fn our_worker_retries_the_jobs_that_the_simulator_does() {
    let sandbox = scenario("job: {retries: 2, retry_delay: 100ms, failure_rate: 0.6}", WORKLOAD);
    assert_eq!(fails_as_simulated(&sandbox)["failures"][0]["cause"], "made to fail by job.failure_rate");
}

#[test]
fn a_failed_job_has_its_cause_and_its_output_in_the_summary_and_the_export() {
    let sandbox =
        scenario("job: {retries: 1, command: 'echo try >>tries; echo out of paper; exit 9'}", "SUBMIT 0 1 0 4\n");
    sandbox.run("run -n t -p plan.yaml -f workload.def").exits(6).prints("exit code 9").prints("job-4.w");
    assert_eq!(sandbox.read("tries"), "try\ntry\n");
    let failure = sandbox.ok("summary -n t --json").json()["failures"][0].clone();
    let job = sandbox.ok("export -n t --table jobs").csv().remove(0);
    assert_eq!(failure, json!({"job": "4", "cause": job["cause"], "output": job["output"]}));
    assert_eq!(std::fs::read_to_string(&job["output"]).unwrap(), "out of paper\n");
}

#[test]
#[ignore = "needs Celery and Redis; run scripts/test"]
fn celerys_own_retries_are_attempts() {
    let app = failing(App::celery().on_redis());
    let failure = fails_as_simulated(app.write(WORKLOAD))["failures"][0].clone();
    app.assert_agrees_with_side_file();
    assert_eq!(failure["cause"], "RuntimeError('a bad dream')");
    assert!(std::fs::read_to_string(failure["output"].as_str().unwrap()).unwrap().contains("Traceback"));
}

#[test]
#[ignore = "needs RQ and Redis; run scripts/test"]
fn rqs_own_retries_are_attempts() {
    let app = failing(App::new("rq", "rq").on_redis()).with("queue.command", "python3 enqueue.py 2");
    fails_as_simulated(app.write(WORKLOAD));
    app.assert_agrees_with_side_file();
}

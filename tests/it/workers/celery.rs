//! Real Celery, held to its app's own account and to the simulator.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::app::{App, assert_finds, outcome, python_programs, verdict_of};
use crate::live::amqp::queues_of;
use crate::live::external::OutsideScaler;
use crate::sandbox::{shipped, wait_until};

const ONE_KILL: &str = "SUBMIT 0 20 3 0\nKILL 7.5 1\n";

/// Returns the live summary.
fn agrees_live_and_simulated(app: &App, workload: &str, expected: [u64; 3]) -> Value {
    let code = if expected[1] > 0 { 6 } else { 0 };
    let live = app.run(workload).exits(code).json();
    let simulated = app.simulate(workload).exits(code).json();
    assert_eq!([outcome(&live), outcome(&simulated)], [expected; 2], "{live:#}");
    app.assert_agrees_with_side_file();
    live
}

fn one_kill(app: App, expected: [u64; 3], finding: &str) {
    // The controller does not look again, so the dead worker is not replaced.
    let app = app.with("controller.interval", "1h");
    let live = agrees_live_and_simulated(&app, ONE_KILL, expected);
    let simulated = app.simulate(ONE_KILL).json();
    let [real, predicted] = [&live, &simulated].map(|summary| summary["makespan_s"].as_f64().unwrap());
    assert!((predicted / real - 1.0).abs() <= 0.1, "the last end is at {real} s, and simulated at {predicted} s");
    for summary in [live, simulated] {
        assert_eq!((&summary["jobs"]["duplicated"], &summary["nodes"]["launched"]), (&json!(0), &json!(2)));
        assert_finds(&summary, finding);
    }
}

#[test]
#[ignore = "needs Celery and RabbitMQ; run scripts/test"]
fn by_default_a_kill_loses_a_task_on_rabbitmq() {
    let finding = "was lost with worker w1: Celery acknowledges a task when it starts; set task_acks_late";
    one_kill(App::celery().on_rabbitmq(), [19, 1, 0], finding);
}

#[test]
#[ignore = "needs Celery and RabbitMQ; run scripts/test"]
fn with_acks_late_a_killed_task_runs_again_on_rabbitmq() {
    one_kill(App::celery().on_rabbitmq().acknowledging_late(), [20, 0, 1], "started again after the end of worker w1");
}

#[test]
#[ignore = "needs Celery and Redis; run scripts/test"]
fn by_default_a_kill_loses_a_task_and_delays_four_on_redis() {
    one_kill(App::celery().on_redis().with_visibility_timeout(10), [19, 1, 0], "which each does every 100 s");
}

#[test]
#[ignore = "needs Celery and Redis; run scripts/test"]
fn with_acks_late_a_killed_task_runs_again_much_later_on_redis() {
    let app = App::celery().on_redis().with_visibility_timeout(10).acknowledging_late();
    one_kill(app, [20, 0, 1], "visibility_timeout of 10s");
}

#[test]
#[ignore = "needs Celery and RabbitMQ; run scripts/test"]
fn the_starter_plan_finds_the_lost_task_and_calibrates_a_simulation() {
    let app = App::celery().on_rabbitmq().with("worker.command", r#"celery -A app worker -c 1 -n "$EPUMGMT_WORKER""#);
    let workload = std::fs::read_to_string(shipped("workloads/one-kill.def")).unwrap();
    let live = agrees_live_and_simulated(&app, &workload, [19, 1, 0]);
    assert_finds(&live, "set task_acks_late. Simulated with the run's own delays: with worker.ack=late it passes");
    assert_eq!([&live["nodes"]["launched"], &live["nodes"]["leaked"]], [3, 0]);
    assert_eq!(queues_of(app.plan["queue"]["name"].as_str().unwrap()), [""; 0]);

    let calibrated = app.sandbox.run("simulate -p plan.yaml -f workload.def --calibrate t --json").warns("pool.boot");
    let calibrated = calibrated.exits(6).json();
    assert_eq!(outcome(&calibrated), [19, 1, 0]);
    let [real, predicted] = [&live, &calibrated].map(|summary| summary["makespan_s"].as_f64().unwrap());
    assert!((predicted / real - 1.0).abs() <= 0.1, "the last end is at {real} s, and simulated at {predicted} s");
}

#[test]
#[ignore = "needs Celery and RabbitMQ; run scripts/test"]
fn a_reclaimed_worker_finishes_its_task_only_within_the_grace_period() {
    for (grace, expected) in [("30s", [3, 0, 0]), ("1s", [2, 1, 0])] {
        let app = App::celery().on_rabbitmq().with("worker.grace", grace).with("controller.policy.n", 1);
        agrees_live_and_simulated(&app, "SUBMIT 0 1 5 0\nSUBMIT 0.5 2 0.1 1\nRECLAIM 1.5 1 60\n", expected);
    }
}

#[test]
#[ignore = "needs Celery and Redis; run scripts/test"]
fn a_task_that_outlasts_the_visibility_timeout_completes_twice() {
    // The worker that replaces the idle one looks for overdue tasks as it starts.
    let app = App::celery().on_redis().with_visibility_timeout(1).acknowledging_late();
    let app = app.with("checks.max_duplicated", 0).with("controller.policy.n", 1);
    let sandbox = app.write("SUBMIT 0 1 15 0\n");
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml --json");
    sandbox.wait_for_events("t", "job_started", 1);
    wait_until("the timeout", || {
        let (now, taken) = (app.redis().ask("TIME"), app.redis().ask("ZRANGE unacked_index 0 0 WITHSCORES"));
        now[0].parse::<f64>().unwrap() > taken[1].parse::<f64>().unwrap() + 1.0
    });
    sandbox.ok("reconfigure-n -n t --newn 2");
    let summary = driver.finish().exits(6).json();
    assert_eq!((&summary["jobs"]["duplicated"], verdict_of(&summary, "max_duplicated")), (&json!(1), "fail"));
    assert_finds(&summary, "job 0 completed more than once");
    app.assert_agrees_with_side_file();
}

#[test]
#[ignore = "needs Celery and Redis; run scripts/test"]
fn outside_workers_have_their_events_switched_on_and_are_left_running() {
    let mut app = App::celery().on_redis().with("queue.name", "celery");
    app = app.with("pool", json!({"type": "external", "kill": r#"kill -s KILL -- "-$EPUMGMT_WORKER_PID""#}));
    app = app
        .with("controller.policy", json!({"type": "external", "min": 2}))
        .with("worker", json!({"framework": "celery"}));
    let _ends_them = OutsideScaler(&app.sandbox);
    let mut workers = ["a", "b"].map(|name| {
        let mut celery = app.sandbox.prepare(Command::new("setsid"));
        celery.arg(python_programs().join("celery")).args(["-b", &app.redis().url(), "-A", "app", "worker", "-c", "1"]);
        celery.args(["-n", name]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    });
    let summary =
        app.write("SUBMIT 0 2 5 0\nKILL 2.5 1\n").run("run -n t -p plan.yaml -f workload.def --json").exits(6).json();
    assert_eq!((outcome(&summary), &summary["nodes"]["killed"]), ([1, 1, 0], &json!(1)));
    app.assert_agrees_with_side_file();
    assert_eq!(workers.iter_mut().filter_map(|worker| worker.try_wait().unwrap()).count(), 1);
}

#[cfg(feature = "sqs")]
#[test]
#[ignore = "needs Celery and moto; run scripts/test"]
fn on_sqs_the_workers_output_tells_of_its_tasks() {
    const WORKLOAD: &str = "SUBMIT 0 1 6 0\nKILL 4 1\nSUBMIT 5 3 0.2 1\n";
    let app = || App::celery().on_sqs().with_visibility_timeout(15).with("controller.policy.n", 1);
    let ended = |app: &App| app.side_file().keys().filter(|(what, _)| what == "end").count();

    let early = app().with("checks.max_wait", "1h");
    let summary = early.run(WORKLOAD).exits(6).json();
    assert_eq!((&outcome(&summary)[..2], ended(&early)), (&[3, 1][..], 3));
    assert_finds(&summary, "job 0 was lost with worker w1");
    assert_eq!(verdict_of(&summary, "max_wait"), "unknown");

    let late = app().acknowledging_late();
    assert_eq!((&outcome(&late.run(WORKLOAD).exits(0).json())[..2], ended(&late)), (&[4, 0][..], 4));
}

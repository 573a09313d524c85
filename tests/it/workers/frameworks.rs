//! Workers that are known by their output: RQ, Sidekiq, and a plain consumer.

use serde_json::{Value, json};

use super::app::{App, assert_finds, outcome, verdict_of};

const ONE_KILL: &str = "SUBMIT 0 2 8 0\nSUBMIT 4 4 0.2 2\nKILL 5 1\n";

fn loses_the_running_job(app: &App, finding: &str) {
    for summary in [app.run(ONE_KILL), app.simulate(ONE_KILL)].map(|ran| ran.exits(6).json()) {
        assert_eq!(outcome(&summary), [5, 1, 0], "{summary:#}");
        assert_eq!(["max_lost", "max_failed"].map(|check| verdict_of(&summary, check)), ["fail", "pass"]);
        assert_finds(&summary, &format!("was lost with worker w1: {finding}"));
    }
    app.assert_agrees_with_side_file();
}

#[test]
#[ignore = "needs RQ and Redis; run scripts/test"]
fn rq_loses_the_job_of_a_killed_worker() {
    loses_the_running_job(&App::new("rq", "rq").on_redis(), "RQ does not run a dead worker's job again");
}

#[test]
#[ignore = "needs RQ and Redis; run scripts/test"]
fn a_job_is_found_lost_after_the_pool_has_shrunk_to_nothing() {
    let app = App::new("rq", "rq").on_redis().with("controller.policy", json!({"type": "queue-length", "max": 1}));
    let app = app.with("deadline", 90);
    let driver = app.write("SUBMIT 0 1 60 0\n").start("execute-workload-test -n t -p plan.yaml");
    app.sandbox.wait_for_events("t", "job_started", 1);
    drop(driver);
    app.sandbox.ok("fetchkill -n t -k 1");
    app.sandbox.wait_for_events("t", "node_draining", 1);
    let summary = app.sandbox.run("execute-workload-test -n t --resume --json").exits(6).json();
    assert_eq!((&summary["ending"], outcome(&summary)), (&json!("finished"), [0, 1, 0]), "{summary:#}");
}

#[test]
#[ignore = "needs Sidekiq and Redis; run scripts/test"]
fn sidekiq_loses_the_job_of_a_killed_worker() {
    loses_the_running_job(&App::new("sidekiq", "sidekiq").on_redis(), "Sidekiq pops a job from Redis when it starts");
}

#[test]
#[ignore = "needs Ruby and Redis; run scripts/test"]
fn a_consumer_that_pops_a_list_loses_the_job_of_a_killed_worker() {
    let app = App::new("ruby", "consumer").on_redis();
    loses_the_running_job(&app, "the worker takes a job off the queue before it has run it");
    assert_eq!(app.redis().ask("KEYS '*'"), [""; 0]);
}

#[test]
#[ignore = "needs Sidekiq and Redis; run scripts/test"]
fn sidekiq_puts_back_a_job_that_outlasts_its_shutdown() {
    let command = r#"sidekiq -r ./app.rb -c 1 -t 1 -q "$EPUMGMT_QUEUE""#;
    let app = App::new("sidekiq", "sidekiq").on_redis().with("worker.command", command);
    let summary = app.run("SUBMIT 0 1 15 0\nRECLAIM 5 2 60\n").exits(0).json();
    assert_eq!(outcome(&summary), [1, 0, 1]);
    app.assert_agrees_with_side_file();
}

#[test]
#[ignore = "needs Ruby and Redis; run scripts/test"]
fn a_scale_in_waits_for_the_job_only_as_long_as_the_grace_period() {
    for (grace, code, expected) in [("30s", 0, [1, 0, 0]), ("500ms", 6, [0, 1, 0])] {
        let app = App::new("ruby", "consumer").on_redis().with("worker.grace", grace).with("controller.policy.n", 1);
        let driver = app.write("SUBMIT 0 1 8 0\n").start("execute-workload-test -n t -p plan.yaml --json");
        app.sandbox.wait_for_events("t", "job_started", 1);
        app.sandbox.ok("reconfigure-n -n t --newn 0");
        let summary = driver.finish().exits(code).json();
        assert_eq!(outcome(&summary), expected);
        app.assert_agrees_with_side_file();
        if code == 6 {
            assert_finds(&summary, "job 0 was still running at the SIGKILL of worker w1");
        }
    }
}

#[test]
#[ignore = "needs Ruby and Redis; run scripts/test"]
fn what_the_patterns_cannot_prove_is_unknown() {
    let app = App::new("ruby", "consumer").on_redis().with("checks.max_wait", "1h");
    let app = app.with("worker.patterns", json!({"ready": "listening", "completed": r"end (?<job>\d+)"}));
    let summary = app.run("SUBMIT 0 2 0.1 0\n").exits(6).json();
    assert_eq!([&summary["verdict"], &summary["wait_s"]["max"]], [&json!("unknown"), &Value::Null]);
    assert_eq!(["max_wait", "max_lost"].map(|check| verdict_of(&summary, check)), ["unknown", "pass"]);

    app.sandbox.ok("remove -n t");
    let summary = app.run("SUBMIT 0 2 6 0\nKILL 3 1\n").exits(6).json();
    assert_eq!((&summary["jobs"]["completed"], verdict_of(&summary, "max_lost")), (&json!(1), "unknown"));
}

const STREAM_CONSUMER: &str = r#"
import os, redis
server, stream = redis.Redis.from_url(os.environ["EPUMGMT_BROKER_URL"]), os.environ["EPUMGMT_QUEUE"]
while True:
    for _, [(entry, fields)] in server.xreadgroup("app", "me", {stream: ">"}, count=1, block=1000):
        open("bodies", "ab").write(fields[b"payload"] + b"\n")
        print("done", fields[b"epumgmt"].decode())
        server.xack(stream, "app", entry)
"#;

#[test]
#[ignore = "needs Python and Redis; run scripts/test"]
fn values_stay_values_in_a_message_on_a_stream() {
    let awkward = "say \"hi\" \\ ${HOME} `x`\n名";
    let app = App::new("ruby", "consumer").on_redis().with("controller.policy.n", 1);
    let app = app.with("queue.kind", "stream").with("queue.group", "app").with("queue.field", "payload");
    let app =
        app.with("worker", json!({"command": "python consumer.py", "patterns": {"completed": r"done (?<job>\S+)"}}));
    let message = r#"{"id": ${job.id}, "for": ${job.seconds}, "label": "${job.task} #${job.id}", "args": ${job.args}}"#;
    let app = app.with("job", json!({"task": awkward, "args": ["${job.id}", "n${job.id}", null], "message": message}));
    app.sandbox.write("consumer.py", STREAM_CONSUMER);
    assert_eq!(app.run("SUBMIT 0 1 0.25 7\n").exits(0).json()["jobs"]["completed"], 1);
    let body: Value = serde_json::from_str(&app.sandbox.read("bodies")).unwrap();
    assert_eq!(body, json!({"id": 7, "for": 0.25, "label": format!("{awkward} #7"), "args": [7, "n7", null]}));
    assert_eq!(app.redis().ask("KEYS '*'"), [""; 0]);
}

//! A plan that does not fit the user's system ends with its cause, and not at the deadline.

use serde_json::json;

use super::app::App;
use crate::services::{Service, free_ports};

/// Its deadline is beyond any test's patience.
const WORKLOAD: &str = "SUBMIT 0 2 0.1 0\nSUBMIT 3000 1 0.1 2\n";

fn consumer() -> App {
    App::new("ruby", "consumer").on_redis().with("controller.policy.n", 1).with("worker.patience", "3s")
}

#[test]
#[ignore = "needs Redis and RabbitMQ; run scripts/test"]
fn a_broker_that_is_away_or_refuses_the_password_is_named() {
    let (away, redis) = (free_ports(), Service::start("redis", &[("PASSWORD", "right")]));
    let rabbitmq = crate::sandbox::provided("EPUMGMT_TEST_AMQP_URL").replace(":guest@", ":wr0ng@");
    for (kind, url, cause) in [
        ("redis", format!("redis://127.0.0.1:{away}"), "connection refused; is Redis running there?"),
        ("redis", format!("redis://:wr0ng@127.0.0.1:{}", redis.port), "it refused the user name or password"),
        ("redis", format!("redis://127.0.0.1:{}", redis.port), "it wants a password"),
        ("amqp", format!("amqp://127.0.0.1:{away}"), "refused"),
        ("amqp", rabbitmq, "password"),
    ] {
        let ran = App::celery().with("queue", json!({"type": kind, "url": url})).run(WORKLOAD).exits(3).warns(cause);
        assert!(!ran.stderr.contains("wr0ng"), "{}", ran.stderr);
    }
}

#[test]
#[ignore = "needs Celery, Redis and RabbitMQ; run scripts/test"]
fn a_task_that_is_not_registered_is_named() {
    let apps = [
        App::celery().on_rabbitmq(),
        App::celery().on_redis(),
        #[cfg(feature = "sqs")]
        App::celery().on_sqs(),
    ];
    for app in apps {
        let app = app.with("job.task", "nap").with("controller.policy.n", 1);
        app.run(WORKLOAD).exits(3).warns("the worker does not know the task that job.task names");
    }
}

#[test]
#[ignore = "needs Redis; run scripts/test"]
fn a_command_that_ends_at_once_is_quoted() {
    let ran = consumer().with("worker.command", "echo no such module >&2; exit 7").run(WORKLOAD).exits(3);
    ran.warns("worker.command must run until it is told to stop").warns("no such module").warns("exit status: 7");
    let ran = App::new("rq", "rq").on_redis().with("queue.command", "echo no client; exit 1").run(WORKLOAD).exits(3);
    ran.warns("queue.command has ended").warns("no client");
}

#[test]
#[ignore = "needs Ruby and Redis; run scripts/test"]
fn a_pattern_that_never_matches_is_named_beside_the_output() {
    consumer().with("worker.patterns.ready", "awake").run(WORKLOAD).exits(3).warns("`awake`").warns("listening");
    let ran = consumer().with("worker.patterns.completed", r"done (?<job>\d+)").run(WORKLOAD).exits(3);
    ran.warns("worker.patterns.completed has matched no line").warns("end 1");
    let ran = consumer().with("worker.patterns", json!({"completed": r"done (?<job>\d+)"})).run(WORKLOAD).exits(3);
    ran.warns("does not read queue.name").warns("no pattern matches its output").warns("end 1");
}

#[test]
fn what_a_live_run_lacks_is_said_before_anything_starts() {
    let consumer = || App::new("ruby", "consumer");
    for (app, cause) in [
        (App::celery().with("worker", json!({"framework": "celery"})), "a live run needs `command`"),
        (App::celery().with("job", json!({})), "Celery needs `task`"),
        (App::celery().with("queue", json!({})), "need a queue of type amqp, redis, sqs or command"),
        (App::celery().with("job.args", json!(["${job.secs}"])), "did you mean `seconds`"),
        (consumer().with("job", json!({})), "write `message`"),
        (consumer().with("worker.patterns", json!({})), "with at least `completed`"),
        (consumer().with("worker.patterns.started", "start"), "it must capture the job's id"),
        (consumer().with("worker.patterns.started", "start (?<job>"), "this is no regular expression"),
    ] {
        app.run(WORKLOAD).exits(2).warns(cause);
        assert!(!app.sandbox.run_dir("t").exists());
    }
}

#[test]
#[ignore = "needs Ruby and Redis; run scripts/test"]
fn a_replay_goes_on_once_its_misfit_is_mended() {
    let app = consumer().with("controller.policy", json!({"type": "queue-length", "min": 0, "max": 1}));
    let command = format!("[ -e mended ] && exec {}", app.plan["worker"]["command"].as_str().unwrap());
    let app = app.with("worker.command", command).with("worker.patience", "60s");
    let sandbox = app.write("SUBMIT 0 2 0.1 0\n");
    sandbox.run("execute-workload-test -n t -p plan.yaml").exits(3).warns("must run until it is told to stop");
    sandbox.write("mended", "");
    sandbox.wait_for_events("t", "node_ready", 1);
    assert_eq!(sandbox.run("execute-workload-test -n t --resume --json").json()["ending"], "finished");
}

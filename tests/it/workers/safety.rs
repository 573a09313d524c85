//! What is not the run's is never taken, purged or deleted.

use rustix::process::Signal;
use serde_json::json;

use super::app::App;

/// Submits three jobs to a pool without workers, does `meanwhile`, and tears the run down.
fn abandon_three_jobs(app: &App, meanwhile: impl FnOnce()) {
    let driver = app.write("SUBMIT 0 3 1 0\n").start("execute-workload-test -n t -p plan.yaml");
    app.sandbox.wait_for_events("t", "step_done", 1);
    meanwhile();
    driver.signal(Signal::INT);
    driver.finish().exits(5);
    app.sandbox.ok("killrun -n t");
}

fn without_workers(app: App) -> App {
    app.with("controller.policy.n", 0)
}

#[test]
#[ignore = "needs Redis; run scripts/test"]
fn a_redis_queue_with_messages_is_refused_unless_it_is_shared() {
    let stream = || App::new("ruby", "consumer").on_redis().with("queue.kind", "stream");
    let unacknowledged = r#"HSET unacked tag '[{"body": ""}, "", "jobs"]'"#;
    for (app, plant, look) in [
        (App::celery().on_redis(), "LPUSH jobs theirs", "LRANGE jobs 0 -1"),
        (App::celery().on_redis(), r"LPUSH $'jobs\x06\x169' theirs", r"LRANGE $'jobs\x06\x169' 0 -1"),
        (App::celery().on_redis(), unacknowledged, "HGETALL unacked"),
        (stream(), "XADD jobs 1-1 message theirs", "XRANGE jobs - +"),
    ] {
        let app = without_workers(app.with("queue.name", "jobs"));
        app.redis().ask(plant);
        let contents = || (app.redis().ask("KEYS '*'"), app.redis().ask(look));
        let before = contents();
        let refusal = app.write("").run("launch -n refused -p plan.yaml").exits(3);
        refusal.warns("holds 1 message from before this run").warns("shared: true");
        assert_eq!(contents(), before);

        let app = app.with("queue.shared", true);
        abandon_three_jobs(&app, || {});
        assert_eq!((app.redis().ask("KEYS '*'"), app.redis().ask(look)), before);
    }
}

#[test]
#[ignore = "needs Redis; run scripts/test"]
fn teardown_takes_only_the_runs_jobs_out_of_a_list_and_a_second_run_is_refused() {
    for app in [App::celery(), App::new("ruby", "consumer")] {
        let app = without_workers(app.on_redis().with("queue.name", "jobs"));
        abandon_three_jobs(&app, || {
            app.sandbox.run("launch -n second -p plan.yaml").exits(3).warns("is in use by run `t`");
            assert_eq!(app.redis().ask("LPUSH jobs newer"), ["4"]);
            app.redis().ask("RPUSH jobs older");
        });
        assert_eq!(app.redis().ask("LRANGE jobs 0 -1"), ["newer", "older"]);
        assert_eq!(app.redis().ask("KEYS '*'"), ["jobs"]);
    }
}

#[test]
#[ignore = "needs Celery and Redis; run scripts/test"]
fn teardown_takes_out_the_bindings_of_the_runs_celery_workers_and_no_others() {
    let (app, workload) = (App::celery().on_redis().with("controller.policy.n", 1), "SUBMIT 0 1 0 0\nKILL 2 1\n");
    app.run(workload).exits(0);
    assert_eq!(app.redis().ask("KEYS '*'"), [""; 0]);

    let app = App::celery().on_redis().with("controller.policy.n", 1).with("queue.name", "jobs");
    let tables = [
        ("jobs", r"$'jobs\x06\x16\x06\x16jobs'"),
        ("celery.pidbox", r"$'\x06\x16\x06\x16celery@theirs.celery.pidbox'"),
        ("celeryev", r"$'worker.#\x06\x16\x06\x16celeryev.theirs'"),
    ];
    tables.iter().for_each(|(table, line)| _ = app.redis().ask(&format!("SADD _kombu.binding.{table} {line}")));
    app.run(workload).exits(0);
    for (table, line) in tables {
        assert_eq!(app.redis().ask(&format!("SISMEMBER _kombu.binding.{table} {line}")), ["1"], "{table}");
    }
    assert_eq!(app.redis().ask("SCARD _kombu.binding.celery.pidbox"), ["1"]);
}

/// Celery's own client plants a task, and afterwards takes whatever the queue holds.
fn someone_elses_task_is_kept(app: App, url: &str, prelude: &str) {
    let (app, name) = (without_workers(app), format!("test-{}", uuid::Uuid::new_v4()));
    let app = app.with("queue.name", name.as_str());
    let client = format!("{prelude}\nimport celery\napp = celery.Celery(broker='{url}')\n");
    let plant = |id: &str| app.python(&format!("{client}app.send_task('theirs', queue='{name}', task_id='{id}')"));
    abandon_three_jobs(&app, || drop(plant("first")));
    app.sandbox.run("launch -n refused -p plan.yaml").exits(3).warns("holds 1 message");
    let take = format!(
        "{client}channel = app.connection().channel()\n\
         while message := channel.basic_get('{name}', no_ack=True): print(message.headers['id'])"
    );
    assert_eq!(app.python(&take), "first\n");
}

#[test]
#[ignore = "needs Celery and RabbitMQ; run scripts/test"]
fn someone_elses_task_outlasts_a_teardown_on_rabbitmq() {
    let app = App::celery().on_rabbitmq();
    let url = app.plan["queue"]["url"].as_str().unwrap().to_owned();
    someone_elses_task_is_kept(app, &url, "");
}

#[cfg(feature = "sqs")]
#[test]
#[ignore = "needs Celery and moto; run scripts/test"]
fn someone_elses_task_outlasts_a_teardown_on_sqs() {
    let app = App::celery().on_sqs();
    let prelude = format!("import os\nos.environ['AWS_ENDPOINT_URL'] = {}", app.plan["queue"]["url"]);
    someone_elses_task_is_kept(app, "sqs://", &prelude);
}

#[test]
#[ignore = "needs Celery and Redis; run scripts/test"]
fn others_tasks_on_a_shared_queue_are_not_counted() {
    let app = App::celery().on_redis().with("queue.shared", true).with("controller.policy.n", 1);
    let client = format!("import celery\napp = celery.Celery(broker='{}')\n", app.redis().url());
    app.python(&format!("{client}app.send_task('app.nap', [99, 0], queue='epumgmt-test', task_id='0')"));
    let summary = app.run("SUBMIT 0 2 0.1 0\n").exits(0).json();
    assert_eq!(
        ["completed", "attempts", "duplicated"].map(|key| &summary["jobs"][key]),
        [&json!(2), &json!(2), &json!(0)]
    );
    assert!(app.sandbox.read("naps.log").contains("end 99"));
}

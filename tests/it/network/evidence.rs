//! What a run may claim when a fault has come between it and its workers, or has not reached them.

use rustix::process::Signal;
use serde_json::json;

use super::agreement::short_heartbeat;
use crate::live::{check, signal};
use crate::sandbox::wait_until;
use crate::workers::App;

/// Its output says nothing of its tasks.
fn logging_to_a_file() -> App {
    let command = "celery -A app worker -c 1 --logfile \"$EPUMGMT_WORKER.log\"";
    App::celery().with("worker.command", command).with("controller.policy.n", 1)
}

/// Its task sleeps, and then raises `Ignore`.
fn ignoring(app: App) -> App {
    let task = "\n\n@app.task\ndef shrug(_, seconds, *rest):\n    from celery.exceptions import Ignore\n    \
                time.sleep(seconds)\n    raise Ignore()\n";
    app.sandbox.write("app.py", app.sandbox.read("app.py") + task);
    app.with("job.task", "app.shrug")
}

#[test]
#[ignore = "needs Celery and RabbitMQ; run scripts/test"]
fn a_worker_that_dies_behind_a_cut_is_not_said_to_have_lost_what_it_finished() {
    const WORKLOAD: &str = "SUBMIT 0 1 3 0\nPARTITION 1.5 1 10\nKILL 5 1\n";
    let app = short_heartbeat(logging_to_a_file()).with("checks.max_duplicated", 0);
    let summary = app.run(WORKLOAD).exits(6).json();
    assert_eq!([&summary["verdict"], &check(&summary, "max_duplicated")["verdict"]], ["unknown"; 2], "{summary:#}");
    assert_eq!(summary["jobs"]["lost"], 0);

    let summary = short_heartbeat(App::celery()).with("controller.policy.n", 1).run(WORKLOAD).exits(0).json();
    assert_eq!(summary["jobs"]["completed"], 1);
    assert!(summary["notes"].to_string().contains("only the broker tells of its starts"), "{summary:#}");
}

#[test]
#[ignore = "needs Celery and Redis; run scripts/test"]
fn an_end_whose_event_is_late_is_dated_by_its_length_and_a_silent_log_is_no_misfit() {
    let app = logging_to_a_file().on_redis().with("worker.patience", 12);
    let summary = app.run("SUBMIT 0 1 5 0\nPARTITION 1.5 1 12\n").exits(0).json();
    assert_eq!(summary["notes"], json!([]));
    app.assert_agrees_with_side_file();
}

#[test]
#[ignore = "needs Celery and Redis; run scripts/test"]
fn a_worker_that_goes_around_the_proxy_has_not_survived_anything() {
    let app = App::celery().on_redis().with("controller.policy.n", 1);
    let command = format!("CELERY_BROKER_URL={} celery -A app worker -c 1", app.redis().url());
    let summary = app.with("worker.command", command).run("PARTITION 0 1 1\nSUBMIT 0.2 1 0.1 0\n").exits(6).json();
    assert_eq!(check(&summary, "untested_faults")["verdict"], "unknown");
    assert!(summary["notes"].to_string().contains("has not connected through the proxy"), "{summary:#}");
}

#[test]
#[ignore = "needs Celery and Redis; run scripts/test"]
fn a_job_that_died_with_its_worker_is_not_passed_as_safe_by_a_replay_that_is_cut_short() {
    let app = App::celery().on_redis().with("controller.policy.n", 1).with("deadline", 6);
    let summary = app.run("SUBMIT 0 2 60 0\nKILL 3 1\n").exits(6).json();
    assert_eq!(check(&summary, "max_lost")["verdict"], "unknown");
    // Only the prefetched job waits for the visibility timeout.
    assert!(summary.to_string().contains("job 1 waited up to"), "{summary:#}");
}

#[test]
fn an_outage_is_listed_in_the_summary_and_is_no_delay_to_calibrate_by() {
    let app = App::celery().with("controller.policy.n", 1);
    let simulate = "simulate -p plan.yaml -f workload.def --json";
    let summary = app.write("SUBMIT 0 3 2 0\nBROKER_DOWN 1 60\n").ok(&format!("{simulate} -n t")).json();
    assert_eq!(
        summary["elasticity"]["faults"],
        json!([{"kind": "BROKER_DOWN", "at_s": 1.0, "workers": 0, "recovery_s": 60.0}])
    );
    assert_eq!(app.write("SUBMIT 0 3 2 0\n").ok(&format!("{simulate} --calibrate t")).json()["makespan_s"], 6.0);
}

#[test]
#[ignore = "needs RQ and Redis; run scripts/test"]
fn a_job_that_rq_finished_and_could_not_record_is_not_called_lost() {
    let app = App::new("rq", "rq").on_redis().with("controller.policy.n", 1);
    let summary = app.run("SUBMIT 0 1 4 0\nBROKER_DOWN 3 8\nKILL 8 1 optional\n").exits(6).json();
    assert_eq!((&summary["jobs"]["lost"], &check(&summary, "max_lost")["verdict"]), (&json!(0), &json!("unknown")));
    assert!(app.side_file().contains_key(&("end".to_owned(), "0".to_owned())));
}

#[test]
#[ignore = "needs RQ and Redis; run scripts/test"]
fn a_job_that_rq_finished_in_an_outage_that_no_step_caused_is_not_called_lost() {
    let app = App::new("rq", "rq").on_redis().with("controller.policy.n", 1).with("proxy", json!({}));
    let driver = app.write("SUBMIT 0 1 0 0\nSUBMIT 0 1 3 1\n").start("execute-workload-test -n t -p plan.yaml");
    app.sandbox.wait_for_events("t", "job_ended", 1);
    wait_until("the second job", || app.sandbox.read("naps.log").contains("start 1"));
    // No driver starts the proxy again.
    drop(driver);
    signal(&app.sandbox, " proxy ", Signal::KILL);
    app.sandbox.wait_for_events("t", "node_ended", 1);
    let summary = app.sandbox.run("execute-workload-test -n t --resume --json").exits(6).json();
    assert_eq!((&summary["jobs"]["lost"], &check(&summary, "max_lost")["verdict"]), (&json!(0), &json!("unknown")));
    assert!(app.side_file().contains_key(&("end".to_owned(), "1".to_owned())));
}

#[test]
#[ignore = "needs Celery and Redis; run scripts/test"]
fn a_resumed_driver_takes_the_ends_that_celery_printed_while_there_was_none() {
    let app = App::celery().on_redis().with("controller.policy.n", 1).with("deadline", 60);
    let driver = app.write("SUBMIT 0 3 1 0\n").start("execute-workload-test -n t -p plan.yaml");
    app.sandbox.wait_for_events("t", "job_received", 3);
    drop(driver);
    app.sandbox.wait_for_events("t", "end_printed", 3);
    let summary = app.sandbox.run("execute-workload-test -n t --resume --json").json();
    assert_eq!((&summary["ending"], &summary["jobs"]["completed"]), (&json!("finished"), &json!(3)), "{summary:#}");
    app.assert_agrees_with_side_file();
}

#[test]
#[ignore = "needs Celery and Redis; run scripts/test"]
fn a_retry_that_began_unheard_and_died_with_its_worker_is_not_awaited() {
    let app = App::celery().on_redis().with("controller.policy.n", 1).with("deadline", 90);
    let app = app.with("job.args", json!(["${job.id}", "${job.seconds}", 1]));
    let driver = app.write("SUBMIT 0 1 4 0\n").start("execute-workload-test -n t -p plan.yaml");
    app.sandbox.wait_for_events("t", "job_ended", 1);
    app.sandbox.wait_for_events("t", "job_received", 2);
    drop(driver);
    wait_until("the retry", || app.sandbox.read("naps.log").matches("start").count() == 2);
    app.sandbox.ok("fetchkill -n t -k 1");
    let summary = app.sandbox.run("execute-workload-test -n t --resume --json").json();
    assert_eq!(summary["ending"], "finished", "{summary:#}");
}

#[test]
#[ignore = "needs Celery and RabbitMQ; run scripts/test"]
fn an_end_that_one_driver_read_in_the_output_is_no_second_end_when_the_next_hears_its_event() {
    let app = App::celery().on_rabbitmq().with("controller.policy.n", 1);
    let driver =
        app.write("SUBMIT 0 1 2 0\nBROKER_DOWN 1 7\nSUBMIT 8 1 0 1\n").start("execute-workload-test -n t -p plan.yaml");
    app.sandbox.wait_for_events("t", "job_ended", 1);
    drop(driver);
    let jobs = &app.sandbox.run("execute-workload-test -n t --resume --json").json()["jobs"];
    assert_eq!([&jobs["completed"], &jobs["attempts"], &jobs["duplicated"]], [2, 2, 0]);
}

#[test]
#[ignore = "needs Celery and RabbitMQ; run scripts/test"]
fn a_task_that_ends_with_ignore_has_ended_though_no_event_says_so() {
    let app = ignoring(App::celery().on_rabbitmq().with("controller.policy.n", 1));
    let summary = app.run("SUBMIT 0 1 0 0\nKILL 3 1\n").exits(0).json();
    assert_eq!(summary["jobs"]["completed"], 1);
}

#[test]
#[ignore = "needs Celery and RabbitMQ; run scripts/test"]
fn tasks_that_ended_with_ignore_in_a_silent_worker_are_not_called_lost_at_its_death() {
    // The last job keeps the worker busy, so that no heartbeat says it is idle.
    let app = ignoring(logging_to_a_file().on_rabbitmq());
    let summary = app.run("SUBMIT 0 2 0 0\nSUBMIT 0 1 60 2\nKILL 8 1\n").exits(6).json();
    assert_eq!((&summary["jobs"]["lost"], &check(&summary, "max_lost")["verdict"]), (&json!(0), &json!("unknown")));
    assert!(summary.to_string().contains("a task ended on worker w1 with no event"), "{summary:#}");

    let summary = logging_to_a_file().on_rabbitmq().run("SUBMIT 0 2 0 0\nSUBMIT 0 1 60 2\nKILL 8 1\n").exits(6).json();
    assert_eq!([&summary["jobs"]["completed"], &summary["jobs"]["lost"]], [2, 1]);
}

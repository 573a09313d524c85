//! Each fault, live and simulated, with our worker and with real Celery.

use serde_json::{Value, json};

use crate::workers::App;

/// The broker gives a worker up after 4 to 6 s, and each job has ended by then.
const PARTITION: &str = "SUBMIT 0 2 4 0\nPARTITION 2 1 12\n";
const OUTAGE: &str = "SUBMIT 0 2 4 0\nBROKER_DOWN 2 1.5\nSUBMIT 2.5 1 0.1 2\n";
const SLOW: &str = "SUBMIT 0 4 1 0\nSLOW 0.5 2 6 0.3\n";
const KILL_JOB: &str = "SUBMIT 0 1 6 0\nKILL_JOB 3 1\n";

fn ours() -> App {
    let mut app = App::celery();
    app.plan = json!({"queue": {"type": "amqp"}, "controller": {"policy": {"n": 2}}});
    app
}

pub fn short_heartbeat(app: App) -> App {
    app.on_rabbitmq().with("queue.heartbeat", 2).with_env("HEARTBEAT", "2")
}

/// `expected` are the jobs that completed, were lost, failed and completed twice, and the attempts. Returns the live
/// summary.
#[track_caller]
fn agrees(app: &App, workload: &str, expected: [u64; 5]) -> Value {
    let [live, simulated] = [app.run(workload).json(), app.simulate(workload).json()];
    let counts = |summary: &Value| {
        ["completed", "lost", "failed", "duplicated", "attempts"].map(|key| summary["jobs"][key].as_u64().unwrap())
    };
    assert_eq!([counts(&live), counts(&simulated)], [expected; 2], "{live:#}");
    assert_eq!(live["verdict"], simulated["verdict"], "{live:#}");
    live
}

#[test]
#[ignore = "needs RabbitMQ and Redis; run scripts/test"]
fn a_long_partition_makes_our_workers_job_complete_twice() {
    let live = agrees(&short_heartbeat(ours()), PARTITION, [2, 0, 0, 1, 3]);
    assert_eq!((&live["nodes"]["launched"], &live["nodes"]["killed"]), (&json!(2), &json!(0)));
    agrees(&ours().on_redis().with_visibility_timeout(4), PARTITION, [2, 0, 0, 1, 3]);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_short_partition_only_delays() {
    let app = ours().on_rabbitmq().with("controller.policy.n", 1);
    let live = agrees(&app, "SUBMIT 0 2 2 0\nPARTITION 1 1 4\n", [2, 0, 0, 0, 2]);
    assert!(live["wait_s"]["max"].as_f64().unwrap() >= 5.0, "{live:#}");
}

#[test]
#[ignore = "needs RabbitMQ and Redis; run scripts/test"]
fn an_outage_repeats_our_workers_jobs_on_rabbitmq_and_not_on_redis() {
    for (app, expected) in [(ours().on_rabbitmq(), [3, 0, 0, 2, 5]), (ours().on_redis(), [3, 0, 0, 0, 3])] {
        agrees(&app, OUTAGE, expected);
    }
}

#[test]
#[ignore = "needs RabbitMQ and Redis; run scripts/test"]
fn a_slow_network_costs_our_worker_a_round_trip_for_each_job() {
    for app in [ours().on_rabbitmq(), ours().on_redis()] {
        let live = agrees(&app, SLOW, [4, 0, 0, 0, 4]);
        assert!(live["wait_s"]["max"].as_f64().unwrap() >= 1.6, "{live:#}");
    }
}

#[test]
fn our_worker_outlives_a_killed_job_and_retries_it() {
    let app = || ours().with("queue.type", "embedded").with("job.command", "sleep 6").with("controller.policy.n", 1);
    let live = agrees(&app(), KILL_JOB, [0, 0, 1, 0, 1]);
    assert_eq!(live["failures"][0]["cause"], "its process was killed by KILL_JOB");
    let live = agrees(&app().with("job.retries", 1), KILL_JOB, [1, 0, 0, 0, 2]);
    assert_eq!(live["nodes"]["launched"], 1);
}

#[test]
fn a_blind_scaler_leaves_the_pool_at_zero_until_it_sees_again() {
    let policy = json!({"type": "queue-length", "min": 0, "max": 2});
    let app = ours().with("queue.type", "embedded").with("controller", json!({"interval": 0.1, "policy": policy}));
    let live = agrees(&app, "METRICS_DOWN 0 4\nSUBMIT 1 1 0.1 0\n", [1, 0, 0, 0, 1]);
    assert!(live["wait_s"]["max"].as_f64().unwrap() >= 3.0, "{live:#}");
}

#[test]
#[ignore = "needs Celery and RabbitMQ; run scripts/test"]
fn a_long_partition_repeats_celerys_task_only_if_it_is_acknowledged_late() {
    for (app, expected) in [(App::celery(), [2, 0, 0, 0, 2]), (App::celery().acknowledging_late(), [2, 0, 0, 1, 3])] {
        let app = short_heartbeat(app);
        agrees(&app, PARTITION, expected);
        app.assert_agrees_with_side_file();
    }
}

#[test]
#[ignore = "needs Celery and RabbitMQ; run scripts/test"]
fn a_task_that_starts_behind_the_cut_is_seen_all_the_same() {
    let app = short_heartbeat(App::celery()).with("controller.policy.n", 1);
    agrees(&app, "SUBMIT 0 2 2 0\nPARTITION 1 1 10\n", [2, 0, 0, 1, 3]);
    app.assert_agrees_with_side_file();
}

#[test]
#[ignore = "needs Celery and Redis; run scripts/test"]
fn on_redis_celery_waits_out_a_partition_and_a_slow_network() {
    let app = App::celery().on_redis();
    agrees(&app, "SUBMIT 0 4 2 0\nPARTITION 1 1 5\nSLOW 1 1 5 0.2 newest\n", [4, 0, 0, 0, 4]);
    app.assert_agrees_with_side_file();
}

#[test]
#[ignore = "needs Celery, RabbitMQ and Redis; run scripts/test"]
fn an_outage_repeats_celerys_running_tasks_if_they_are_acknowledged_late() {
    let late = || App::celery().acknowledging_late();
    agrees(&App::celery().on_rabbitmq(), OUTAGE, [3, 0, 0, 0, 3]);
    for app in [late().on_rabbitmq(), late().on_redis().with_visibility_timeout(1)] {
        let app = app.with("controller.policy.n", 1);
        agrees(&app, "SUBMIT 0 1 6 0\nBROKER_DOWN 2 2\n", [1, 0, 0, 1, 2]);
        app.assert_agrees_with_side_file();
    }
}

#[test]
#[ignore = "needs Celery and RabbitMQ; run scripts/test"]
fn celery_fails_a_killed_task_unless_it_rejects_it() {
    // Of the pool's three processes, the one with the task must be found.
    let app = || App::celery().on_rabbitmq().acknowledging_late().with("controller.policy.n", 1).with("pool.slots", 3);
    let app = || app().with("worker.command", "celery -A app worker -c 3");
    let live = agrees(&app(), KILL_JOB, [0, 0, 1, 0, 1]);
    assert!(live["failures"][0]["cause"].as_str().unwrap().contains("WorkerLostError"), "{live:#}");
    let rejecting = app().with_env("REJECT_ON_WORKER_LOST", "1").with("worker.on_job_kill", "requeue");
    assert_eq!(agrees(&rejecting, KILL_JOB, [1, 0, 0, 0, 2])["verdict"], "pass");
}

#[test]
#[ignore = "needs Celery and RabbitMQ; run scripts/test"]
fn three_weaknesses_that_a_search_finds_are_confirmed_with_real_celery() {
    let partitioned = short_heartbeat(App::celery().acknowledging_late()).with("checks.max_duplicated", 0);
    let cases = [
        (App::celery().on_rabbitmq(), "KILL", "max_lost"),
        (App::celery().on_rabbitmq().with("worker.grace", 1), "RECLAIM", "max_lost"),
        (partitioned, "PARTITION", "max_duplicated"),
    ];
    for (app, fault, check) in cases {
        let search = format!("search -p plan.yaml -f workload.def --faults {fault} --confirm --json");
        let found = app.write("SUBMIT 0 4 8 0\n").run(&search).exits(6).json();
        assert_eq!((&found["check"], &found["live"]["confirmed"]), (&json!(check), &json!(true)), "{found:#}");
    }
}

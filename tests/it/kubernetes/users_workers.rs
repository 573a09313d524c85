//! The user's own workers in pods, known by their output or by Celery's events.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::cluster::{Cluster, deployment};
use crate::live::signal;
use crate::sandbox::{provided, shipped, wait_until};
use crate::workers::{Redis, python_programs};

/// The jobs of which the workers' own account has this word.
fn noted(cluster: &Cluster, word: &str) -> Vec<String> {
    let notes = cluster.pods_file("naps.log");
    let mut jobs =
        Vec::from_iter(notes.lines().filter_map(|line| Some(line.strip_prefix(word)?.split(' ').nth(1)?.to_owned())));
    jobs.sort();
    jobs
}

#[track_caller]
fn assert_agrees_with_the_workers(cluster: &Cluster) {
    let attempts = cluster.sandbox.ok("export -n t --table attempts").csv();
    let jobs = |outcome: &str| {
        Vec::from_iter(attempts.iter().filter(|it| it["outcome"].contains(outcome)).map(|it| it["job"].clone()))
    };
    assert_eq!((jobs(""), jobs("completed")), (noted(cluster, "start"), noted(cluster, "end")));
}

#[test]
#[ignore = "needs Kubernetes, Redis and Ruby; run scripts/test"]
fn a_borrowed_deployments_output_is_evidence_and_it_is_left_as_it_was_found() {
    let (redis, cluster) = (Redis::start(), Cluster::start());
    let (sandbox, url, program) = (&cluster.sandbox, redis.url(), shipped("examples/ruby/consumer.rb"));
    let command = ["ruby", "-e", "$stdout.sync = true; load ARGV[0]", &program];
    let theirs = deployment(&command, &[("EPUMGMT_BROKER_URL", &url), ("EPUMGMT_QUEUE", "jobs")]);
    let spec = json!({"containers": [{"name": "worker", "image": "none"}]});
    let bystander = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bystander", "labels": {"app": "worker"}}, "spec": spec});
    cluster.create(&[bystander, theirs]);
    let deployment = || {
        let found = cluster.kubectl("get deployment worker -o json").json();
        json!([found["spec"], found["metadata"]["labels"], found["metadata"]["annotations"]])
    };
    wait_until("their worker", || cluster.kubectl("logs -l pod-template-hash").stdout.contains("listening"));
    let before = deployment();
    let mut plan = cluster.plan(json!({"deployment": "worker"}), json!({"n": 2}));
    let example: Value = serde_yaml::from_str(&sandbox.ok("starter-plan consumer").stdout).unwrap();
    (plan["worker"], plan["job"]) = (json!({"patterns": example["worker"]["patterns"]}), example["job"].clone());
    plan["queue"] = json!({"type": "redis", "url": url, "name": "jobs"});
    sandbox.write("plan.yaml", plan.to_string());
    sandbox.write("workload.def", "SUBMIT 0 2 900 0\nSUBMIT 1 3 0.2 2\nKILL 2 1\nRECLAIM 4 1 1\n");

    let run = sandbox.start("execute-workload-test -n t -p plan.yaml -f workload.def --json");
    sandbox.wait_for_events("t", "job_started", 2);
    let summary = run.finish().exits(6).json();
    assert_eq!((&summary["jobs"]["completed"], &summary["jobs"]["lost"]), (&json!(3), &json!(2)), "{summary}");
    assert_agrees_with_the_workers(&cluster);

    // A new watch goes on where the last one died, and a driver that dies leaves a pause to the teardown.
    let starts = sandbox.events("t", "job_started").len();
    signal(sandbox, "watch-pods", Signal::KILL);
    sandbox.write("workload.def", "SUBMIT 0 1 0.2 0\nPAUSE 3 2 900\n");
    let run = sandbox.start("execute-workload-test -n t -f workload.def");
    sandbox.wait_for_events("t", "node_paused", 2);
    sandbox.wait_for_events("t", "job_started", starts + 1);
    let states = || {
        let pod = cluster.kubectl("get pods -l pod-template-hash -o name").stdout;
        cluster.kubectl(&format!("exec {} -- sh -c 'cat /proc/[0-9]*/stat'", pod.lines().next().unwrap())).stdout
    };
    assert!(states().contains("(ruby) T"), "{}", states());
    run.signal(Signal::KILL);
    run.finish();
    sandbox.ok("killrun -n t").prints("as it was found");
    assert_eq!((deployment(), sandbox.events("t", "job_started").len()), (before, starts + 1));
    wait_until("their own two pods alone", || cluster.pods() == 2);
    assert!(states().contains("(ruby) S"), "{}", states());
    cluster.kubectl("get pod bystander").exits(0);
}

#[test]
#[ignore = "needs Kubernetes, RabbitMQ and Celery; run scripts/test"]
fn celery_loses_the_task_of_a_killed_pod() {
    let cluster = Cluster::start();
    let (sandbox, celery) = (&cluster.sandbox, python_programs().join("celery").display().to_string());
    let (url, app) = (provided("EPUMGMT_TEST_AMQP_URL"), shipped("examples/celery"));
    let env = [("CELERY_BROKER_URL", &*url), ("PYTHONPATH", &app), ("PYTHONDONTWRITEBYTECODE", "1")];
    let mut workers = deployment(&[&celery, "-A", "app", "worker", "-c", "1", "-Q", &cluster.queue], &env);
    workers["spec"]["template"]["spec"]["shareProcessNamespace"] = false.into();
    cluster.write_manifest("worker.yaml", &[workers]);
    let mut plan = cluster.plan(json!({"manifest": "worker.yaml"}), json!({"type": "external", "min": 1}));
    plan["job"] = json!({"task": "app.nap", "args": ["${job.id}", "${job.seconds}"]});
    sandbox.write("plan.yaml", plan.to_string());
    sandbox.write("workload.def", "SUBMIT 0 1 900 0\nSUBMIT 1 2 0.2 1\nKILL 4 1\n");
    let summary = sandbox.run("run -n t -p plan.yaml -f workload.def --json").exits(6).json();
    assert_eq!((&summary["jobs"]["completed"], &summary["jobs"]["lost"]), (&json!(2), &json!(1)), "{summary}");
    assert!(summary["findings"].to_string().contains("task_acks_late"), "{summary}");
    assert_agrees_with_the_workers(&cluster);
    assert_eq!(cluster.objects(), [""; 0]);
}

//! What every queue must do. Each is held to it through the binary, with one local worker of one slot.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::batch_queues::cluster::{Cluster, GATED};
use crate::live::amqp::{on_broker, queues_of, start_producer};
use crate::sandbox::{Running, Sandbox, wait_for, wait_until};
use crate::workers::Redis;

/// A run that is yet to be launched, and a way to look at its queue that does not go through epumgmt.
struct Subject<'a> {
    sandbox: &'a Sandbox,
    name: String,
    /// Given the run's name and id: whether the queue has anything of that run's.
    holds: &'a dyn Fn(&str, &str) -> bool,
}

type Clause = fn(&Subject<'_>);

const CONTRACT: [Clause; 3] = [
    it_counts_its_jobs_and_tells_each_start_and_end_once,
    a_dead_workers_job_comes_back,
    teardown_empties_it_even_after_the_run_was_renamed,
];

/// All of the plan but its queue. Job 2 fails.
fn rest_of_plan() -> Value {
    let command = format!(r#"echo "$EPUMGMT_JOB_ID" >>started; {GATED}; [ "$EPUMGMT_JOB_ID" != 2 ] || exit 3"#);
    json!({"pool": {"type": "local"}, "controller": {"policy": {"n": 1}}, "job": {"command": command}})
}

fn write_plan(sandbox: &Sandbox, queue: Value) {
    let mut plan = rest_of_plan();
    plan["queue"] = queue;
    sandbox.write("plan.yaml", plan.to_string());
}

impl<'a> Subject<'a> {
    fn new(sandbox: &'a Sandbox, holds: &'a dyn Fn(&str, &str) -> bool) -> Self {
        // A queue may be named after its run, and the broker is shared.
        Self { sandbox, name: format!("t{}", &uuid::Uuid::new_v4().simple().to_string()[..12]), holds }
    }

    fn json(&self, command: &str) -> Value {
        self.sandbox.ok(&format!("{command} -n {} --json", self.name)).json()
    }

    /// Returns once the first job runs and the others wait.
    fn submit(&self, jobs: u64) -> Running {
        self.sandbox.write("workload.def", format!("SUBMIT 0 {jobs} 0 0\n"));
        let driver = self.sandbox.start(&format!("execute-workload-test -n {} -p plan.yaml --json", self.name));
        self.sandbox.wait_for_events(&self.name, "job_started", 1);
        self.wait_for_depth(jobs - 1, 1);
        wait_until("the job's command", || self.started().len() == 1);
        driver
    }

    fn wait_for_depth(&self, waiting: u64, running: u64) -> Value {
        let is_reached = |status: &Value| status["jobs_waiting"] == waiting && status["jobs_running"] == running;
        wait_for(&format!("{waiting} waiting and {running} running"), || Some(self.json("status")).filter(is_reached))
    }

    /// By the jobs' own account.
    fn started(&self) -> Vec<String> {
        fs::read_to_string(self.sandbox.path("started")).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    /// By the run's.
    fn attempts(&self) -> Vec<String> {
        let rows = self.sandbox.ok(&format!("export -n {} --table attempts", self.name)).csv();
        rows.iter().map(|row| format!("{} {} {}", row["job"], row["node"], row["outcome"])).collect()
    }
}

fn it_counts_its_jobs_and_tells_each_start_and_end_once(run: &Subject<'_>) {
    let driver = run.submit(3);
    let workers = run.wait_for_depth(2, 1)["workers"].clone();
    assert_eq!(
        (workers.as_array().unwrap().len(), &workers[0]["state"], &workers[0]["jobs"]),
        (1, &json!("running"), &json!(1))
    );
    run.sandbox.write("gate", "");
    let summary = driver.finish().exits(6).json();
    assert_eq!(["completed", "failed", "lost", "attempts"].map(|key| &summary["jobs"][key]), [2, 1, 0, 3]);
    run.wait_for_depth(0, 0);
    run.sandbox.ok(&format!("logfetch -n {}", run.name));
    assert_eq!(run.started(), ["0", "1", "2"]);
    assert_eq!(run.attempts(), ["0 w1 completed", "1 w1 completed", "2 w1 failed"]);
    assert_eq!(run.sandbox.events(&run.name, "job_ended").len(), 3);
}

fn a_dead_workers_job_comes_back(run: &Subject<'_>) {
    let driver = run.submit(1);
    run.sandbox.ok(&format!("fetchkill -n {} -k 1", run.name));
    run.sandbox.write("gate", "");
    assert_eq!(driver.finish().exits(0).json()["jobs"]["lost"], 0);
    assert_eq!(run.started(), ["0", "0"]);
    assert_eq!(run.attempts(), ["0 w1 killed", "0 w2 completed"]);
}

fn teardown_empties_it_even_after_the_run_was_renamed(run: &Subject<'_>) {
    let driver = run.submit(3);
    driver.signal(Signal::INT);
    driver.finish().exits(5);
    let manifest: Value = serde_json::from_str(&run.sandbox.read(&format!("home/runs/{}/run.json", run.name))).unwrap();
    let holds = || (run.holds)(&run.name, manifest["id"].as_str().unwrap());
    assert!(holds());
    fs::rename(run.sandbox.run_dir(&run.name), run.sandbox.run_dir("renamed")).unwrap();
    for _ in 0..2 {
        run.sandbox.ok("killrun -n renamed");
        assert!(!holds());
    }
    wait_until("every process of the run to end", || {
        run.sandbox.processes().iter().all(|(_, line)| line.contains("work-producer"))
    });
}

#[test]
fn embedded() {
    for clause in CONTRACT {
        let sandbox = Sandbox::new();
        write_plan(&sandbox, json!({"type": "embedded"}));
        let holds =
            |name: &str, _: &str| [name, "renamed"].iter().any(|run| sandbox.run_dir(run).join("queue").exists());
        clause(&Subject::new(&sandbox, &holds));
    }
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn amqp() {
    for (clause, kind) in CONTRACT.into_iter().flat_map(|clause| [(clause, "classic"), (clause, "quorum")]) {
        let (sandbox, _) = on_broker("", "");
        write_plan(&sandbox, json!({"type": "amqp", "kind": kind}));
        clause(&Subject::new(&sandbox, &|name, id| !queues_of(&format!("{name}-{id}-jobs")).is_empty()));
    }
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn http() {
    for clause in CONTRACT {
        let (sandbox, _) = on_broker("", "");
        let (_producer, address) = start_producer(&sandbox);
        write_plan(&sandbox, json!({"type": "http", "url": format!("http://{address}")}));
        clause(&Subject::new(&sandbox, &|name, _| !queues_of(&format!("{name}-jobs")).is_empty()));
    }
}

#[test]
#[ignore = "needs Redis; run scripts/test"]
fn redis() {
    let server = Redis::start();
    for (clause, kind) in CONTRACT.into_iter().flat_map(|clause| [(clause, "list"), (clause, "stream")]) {
        let sandbox = Sandbox::new();
        write_plan(&sandbox, json!({"type": "redis", "url": server.url(), "kind": kind}));
        clause(&Subject::new(&sandbox, &|_, id| !server.ask(&format!("KEYS '*{id}*'")).is_empty()));
    }
}

#[cfg(feature = "sqs")]
#[test]
#[ignore = "needs moto; run scripts/test"]
fn sqs() {
    let app = crate::workers::App::celery().on_sqs().with("queue.visibility_timeout", 8);
    let queue = &app.plan["queue"];
    let client = format!("boto3.client('sqs', endpoint_url={}, region_name={})", queue["url"], queue["region"]);
    let holds = |_: &str, id: &str| app.python(&format!("import boto3; print({client}.list_queues())")).contains(id);
    for clause in CONTRACT {
        let sandbox = Sandbox::new();
        write_plan(&sandbox, queue.clone());
        clause(&Subject::new(&sandbox, &holds));
    }
}

fn on_cluster(cluster: &Cluster) {
    for clause in CONTRACT {
        let trial = cluster.trial();
        trial.plan(cluster.elastic_queue(), rest_of_plan());
        clause(&Subject::new(&trial.sandbox, &|_, id| cluster.unfinished_jobs().contains(id)));
    }
}

#[test]
#[ignore = "needs Slurm; run scripts/test"]
fn slurm() {
    on_cluster(&Cluster::slurm());
}

#[test]
#[ignore = "needs Python 3; run scripts/test"]
fn torque() {
    on_cluster(&Cluster::stand_in());
}

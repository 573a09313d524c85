//! The Kubernetes pool with epumgmt's own worker, on a real control plane.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::cluster::{Cluster, deployment, hpa};
use super::{DEPLOYMENT, external_metric, scaled_object};
use crate::live::amqp::queues_of;
use crate::live::{check, signal};
use crate::sandbox::{Sandbox, wait_until};

const NOTHING: [&str; 0] = [];

fn real_hpa() -> Value {
    json!({"type": "kubernetes", "metrics": {"queue": "jobs"}})
}

fn secret() -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"password": "hunter2"}})
}

fn busy_workers(sandbox: &Sandbox) -> usize {
    let status = sandbox.run("status -n t --json");
    let workers = serde_json::from_str::<Value>(&status.stdout).unwrap_or_default()["workers"].take();
    workers
        .as_array()
        .into_iter()
        .flatten()
        .filter(|worker| worker["state"] == "running" && worker["jobs"] == 1)
        .count()
}

#[test]
#[ignore = "needs Kubernetes and RabbitMQ; run scripts/test"]
fn the_real_hpa_kills_jobs_that_outlast_the_grace_period_and_nothing_is_left() {
    let cluster = Cluster::start();
    let (sandbox, mut workers) = (&cluster.sandbox, cluster.our_deployment(&["--command", &cluster.gate()]));
    workers["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 2.into();
    // What our reader of YAML makes of a bare 0440.
    workers["spec"]["template"]["spec"]["volumes"] =
        json!([{"name": "v", "secret": {"secretName": "login", "defaultMode": "0440"}}]);
    // As it would come from another namespace of a cluster.
    workers["metadata"] = json!({"name": "worker", "namespace": "default", "resourceVersion": "7", "uid": "1-2-3"});
    cluster.write_manifest("worker.yaml", &[workers, hpa(), secret()]);
    sandbox.write("plan.yaml", cluster.plan(json!({"manifest": "worker.yaml"}), real_hpa()).to_string());
    sandbox.write("workload.def", "SUBMIT 0 3 1 0\nKILL 2 1\n");
    cluster.set_metric(3);

    let run = sandbox.start("run -n t -p plan.yaml -f workload.def --json");
    wait_until("the kill", || sandbox.events("t", "node_ended").iter().any(|end| end["cause"] == "killed"));
    wait_until("three busy pods", || busy_workers(sandbox) == 3);
    cluster.set_metric(1);
    wait_until("the HPA's two victims to go", || cluster.pods() == 1);
    cluster.open_gate();
    let summary = run.finish().exits(6).json();

    assert_eq!((&summary["jobs"]["completed"], &summary["nodes"]["killed"]), (&json!(3), &json!(1)), "{summary}");
    assert_eq!(check(&summary, "max_killed_without_fault")["value"], 2.0);
    assert_eq!(check(&summary, "max_leaked")["value"], 0.0);
    assert!(summary["findings"].to_string().contains("terminationGracePeriodSeconds"), "{summary}");
    let lives = sandbox.ok("export -n t --table nodes").csv();
    let mut causes = Vec::from_iter(lives.iter().map(|life| &life["cause"]));
    causes.sort();
    assert_eq!(causes, ["killed", "scaled_in", "scaled_in", "teardown"]);
    assert_eq!(cluster.objects(), NOTHING);
    assert_eq!((queues_of(&cluster.queue), sandbox.processes()), (vec![], vec![]));
}

#[test]
#[ignore = "needs Kubernetes and RabbitMQ; run scripts/test"]
fn nothing_is_left_after_a_killed_driver_or_a_lost_folder() {
    let cluster = Cluster::start();
    let sandbox = &cluster.sandbox;
    cluster.write_manifest("worker.yaml", &[cluster.our_deployment(&["--command", &cluster.gate()]), hpa(), secret()]);
    sandbox.write("plan.yaml", cluster.plan(json!({"manifest": "worker.yaml"}), real_hpa()).to_string());
    sandbox.write("workload.def", "SUBMIT 0 3 1 0\n");
    cluster.set_metric(3);
    let run = sandbox.start("run -n t -p plan.yaml -f workload.def");
    sandbox.wait_for_events("t", "job_started", 3);
    run.signal(Signal::KILL);
    run.finish();
    // The run remembers which cluster its context meant.
    let killrun = sandbox.command("killrun -n t").env("KUBECONFIG", "/dev/null").output().unwrap();
    crate::sandbox::Ran::from(killrun).exits(0).prints("3 workers ended, and nothing is left");
    assert_eq!(cluster.objects(), NOTHING);
    assert_eq!((queues_of(&cluster.queue), sandbox.processes()), (vec![], vec![]));

    sandbox.ok("launch -n lost -p plan.yaml");
    signal(sandbox, "watch-pods", Signal::KILL);
    std::fs::rename(sandbox.run_dir("lost"), sandbox.path("aside")).unwrap();
    sandbox.run("killrun -n lost -p plan.yaml").prints("Deployment `worker`");
    sandbox.ok("killrun -n lost -p plan.yaml --yes");
    assert_eq!(cluster.objects(), NOTHING);
    std::fs::rename(sandbox.path("aside"), sandbox.run_dir("lost")).unwrap();
    sandbox.ok("killrun -n lost");

    sandbox.ok("launch -n deleted -p plan.yaml");
    std::fs::rename(sandbox.run_dir("deleted"), sandbox.path("aside")).unwrap();
    wait_until("the watch to end the pool", || cluster.objects().is_empty());
    std::fs::rename(sandbox.path("aside"), sandbox.run_dir("deleted")).unwrap();
    sandbox.ok("killrun -n deleted");
}

#[test]
#[ignore = "needs Kubernetes and RabbitMQ; run scripts/test"]
fn a_run_disturbs_nothing_that_is_not_its_own() {
    let cluster = Cluster::start();
    let (sandbox, workers) = (&cluster.sandbox, cluster.our_deployment(&[]));
    let launch = |objects: &[Value], flags: &str| {
        cluster.write_manifest("worker.yaml", objects);
        sandbox.run(&format!("launch -n t -p plan.yaml {flags}"))
    };
    sandbox
        .write("plan.yaml", cluster.plan(json!({"manifest": "worker.yaml"}), json!({"type": "external"})).to_string());
    cluster.create(&[secret()]);
    let role =
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "all"}});
    let keda: Value = serde_yaml::from_str(&scaled_object("", "{type: cron, metadata: {}}")).unwrap();
    launch(&[workers.clone(), secret()], "").exits(3).warns("A run changes no object that exists");
    launch(&[workers.clone(), role], "").exits(2).warns("ClusterRole `all` belongs to the whole cluster");
    launch(&[workers.clone(), keda], "").exits(3).warns("The cluster has no KEDA");
    let alone = std::slice::from_ref(&workers);
    launch(alone, "--set pool.context=other").exits(3).warns("context \"other\" does not exist");
    launch(alone, "--set pool.namespace=other").exits(3).warns("namespaces \"other\" not found");
    assert_eq!((cluster.objects(), sandbox.run_dir("t").exists()), (vec!["secret/login".to_owned()], false));

    cluster.create(&[workers, hpa()]);
    sandbox.write("plan.yaml", cluster.plan(json!({"deployment": "worker"}), json!({"n": 2})).to_string());
    sandbox.run("launch -n t -p plan.yaml").exits(3).warns("already scales a Deployment `worker`");
    let watching = "-p plan.yaml --set 'controller.policy={type: external, min: 1}'";
    sandbox.ok(&format!("launch -n t {watching}"));
    sandbox.run(&format!("launch -n second {watching}")).exits(3).warns("is in use by run `t`");
    cluster.set_metric(3);
    wait_until("their HPA to scale", || cluster.pods() == 3);
    // As for KEDA, once the queue is gone.
    cluster.fail_metric();
    sandbox.ok("killrun -n t").prints("as it was found");
    let found = cluster.kubectl("get deployment worker -o json").json();
    assert_eq!((&found["spec"]["replicas"], &found["metadata"]["labels"]), (&json!(1), &Value::Null));
    cluster.kubectl("get hpa scaler").exits(0);
}

#[test]
#[ignore = "needs Kubernetes and RabbitMQ; run scripts/test"]
fn a_container_that_crashes_ends_its_attempt_and_one_that_keeps_crashing_the_launch() {
    let cluster = Cluster::start();
    let sandbox = &cluster.sandbox;
    let mut workers = cluster.our_deployment(&["--command", &cluster.gate()]);
    let container = &mut workers["spec"]["template"]["spec"]["containers"][0];
    container["args"] = container["command"].take();
    container["command"] = json!(["sh", "-c", "echo $$ >pid; exec \"$@\"", "sh"]);
    cluster.write_manifest("worker.yaml", &[workers]);
    sandbox.write("plan.yaml", cluster.plan(json!({"manifest": "worker.yaml"}), json!({"n": 1})).to_string());
    sandbox.write("workload.def", "SUBMIT 1 1 1 0\n");
    let run = sandbox.start("run -n t -p plan.yaml -f workload.def --json");
    let pod = sandbox.wait_for_events("t", "job_started", 1)[0]["attempt"]["node"].take();
    cluster.kubectl(&format!("exec {pod} -- sh -c 'kill -s KILL $(cat ~/pid)'"));
    sandbox.wait_for_events("t", "job_started", 2);
    cluster.open_gate();
    let summary = run.finish().exits(6).json();
    assert!(summary.to_string().contains("ended unasked (exit code 137"), "{summary}");
    let attempts = sandbox.ok("export -n t --table attempts").csv();
    assert_eq!(Vec::from_iter(attempts.iter().map(|attempt| &attempt["outcome"])), ["killed", "completed"]);

    cluster.write_manifest("worker.yaml", &[deployment(&["sh", "-c", "echo no such module; exit 3"], &[])]);
    sandbox.run("launch -n broken -p plan.yaml").exits(3).warns("exit code 3").warns("no such module");
    assert_eq!(cluster.objects(), NOTHING);
}

fn offline(pool: &str, policy: &str) -> Sandbox {
    let sandbox = Sandbox::new().with_env("PATH", "/nonexistent");
    let manifest =
        format!("{DEPLOYMENT}---\n{}---\nkind: Namespace\nmetadata: {{name: prod}}\n", super::hpa(&external_metric(1)));
    sandbox.write("worker.yaml", manifest.replace("image: worker", "command: [worker]"));
    let rest = format!("pool: {{type: kubernetes, {pool}}}\ncontroller: {{policy: {{{policy}}}}}\n");
    sandbox.write("plan.yaml", format!("queue: {{type: amqp, name: jobs}}\n{rest}"));
    sandbox
}

#[test]
fn a_dry_run_names_what_would_be_touched() {
    let touched = |pool: &str, policy: &str| {
        let answer = offline(&format!("context: c, namespace: n, {pool}"), policy)
            .ok("launch -p plan.yaml --dry-run --json")
            .json();
        let row = |it: &Value| {
            format!("{} {}", it["kind"].as_str().unwrap(), it["action"].as_str().unwrap().split(' ').next().unwrap())
        };
        Vec::from_iter(answer["objects"].as_array().unwrap().iter().map(row)).join(", ")
    };
    let described = "type: kubernetes, manifest: worker.yaml, metrics: {queue: jobs}";
    assert_eq!(
        touched("manifest: worker.yaml", described),
        "Deployment create, HorizontalPodAutoscaler create, Namespace leave"
    );
    assert_eq!(
        touched("manifest: worker.yaml", "n: 2"),
        "Deployment create, HorizontalPodAutoscaler leave, Namespace leave"
    );
    assert_eq!(touched("deployment: worker", described), "Deployment label, HorizontalPodAutoscaler create");
    let sandbox = offline("context: c, namespace: n, deployment: worker", "n: 2");
    sandbox.ok("launch -p plan.yaml --dry-run").prints("namespace `n` of context `c`").prints("restore its size");
}

#[test]
fn a_plan_that_could_not_work_is_refused_before_kubectl_is_run() {
    let (whole, line) = ("context: c, namespace: n, manifest: worker.yaml", "run -p plan.yaml -f workload.def");
    let cases = [
        ("namespace: n, manifest: worker.yaml", "", "", "never takes the current one"),
        ("context: '', namespace: n, deployment: worker", "", "", "never takes the current one"),
        ("context: c, manifest: worker.yaml", "", "", "needs `namespace`"),
        ("context: c, namespace: n", "", "", "give `manifest`"),
        ("context: c, namespace: n, deployment: --all", "", "", "pool.deployment"),
        (whole, "", "--set pool.container=other", "no such container"),
        (whole, "", "--set queue.name=null", "queue: pods do not read the plan"),
        (whole, "", "--set job.command=true", "job.command"),
        (whole, "", "--set queue.type=redis", "only an amqp queue"),
        (whole, "", "--set 'controller={scale_in: kill, policy: {type: external}}'", "controller.scale_in"),
        (whole, "", "--set 'controller.policy={type: external}' --set pool.max_nodes=19", "more pods than `max_nodes`"),
        (whole, "PAUSE 1 1 1", "", "shareProcessNamespace"),
        (whole, "KILL_CONTROLLER 1 1", "--set 'controller.policy={type: external}'", "`controller.kill`"),
        (whole, "NO_CAPACITY 1 1", "--set 'controller.policy={type: external}'", "NO_CAPACITY"),
    ];
    for (pool, fault, flags, cause) in cases {
        let sandbox = offline(pool, "n: 1");
        sandbox.write("workload.def", format!("SUBMIT 0 1 1 0\n{fault}\n"));
        sandbox.run(&format!("{line} {flags}")).exits(2).warns(cause);
    }
    offline(whole, "n: 1").run("launch -n t -p plan.yaml").exits(3).warns("cannot run `kubectl`");
}

//! What every pool promises. A new pool adds a `Subject`, and a line at the end of this file.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::bench::{Bench, workers};
use crate::kubernetes::cluster::Cluster;
use crate::live::external::OutsideScaler;
use crate::sandbox::{BINARY, Sandbox, provided, shipped, wait_for, wait_until};

/// A pool with two workers, which something replaces when they die.
struct Subject<'a> {
    sandbox: &'a Sandbox,
    plan: Value,
    owns_workers: bool,
    /// The faults that it cannot carry out.
    refuses: &'a [&'a str],
    /// Counts the living workers of the run with this id, without asking epumgmt.
    census: &'a dyn Fn(&str) -> usize,
}

type Clause = fn(&Subject<'_>);

impl Subject<'_> {
    /// Returns the run's id.
    fn launch(&self) -> String {
        self.sandbox.write("plan.yaml", self.plan.to_string());
        self.sandbox.ok("launch -n t -p plan.yaml").warns("2 workers ready");
        self.sandbox.ok("list --json").json()["runs"][0]["id"].as_str().unwrap().to_owned()
    }
}

fn a_kill_ends_the_oldest_worker_and_no_other(pool: &Subject<'_>) {
    let (sandbox, run_id) = (pool.sandbox, pool.launch());
    let before = workers(sandbox, "t");
    assert_eq!((before.len(), (pool.census)(&run_id)), (2, 2));

    let killed = sandbox.ok("fetchkill -n t -k 1").prints("Killed 1 worker: ").stdout;
    let (victims, spared): (Vec<&Value>, Vec<&Value>) =
        before.iter().partition(|worker| killed.split_whitespace().any(|word| worker["id"] == word));
    assert_eq!(victims[0]["started"], before[0]["started"]);
    let after = wait_for("a replacement", || {
        let after = workers(sandbox, "t");
        let is_settled = after.iter().all(|worker| worker["state"] == "running" && worker["id"] != victims[0]["id"]);
        (is_settled && after.len() == 2).then_some(after)
    });
    assert_eq!((&after[0]["id"], (pool.census)(&run_id)), (&spared[0]["id"], 2));
}

fn each_fault_is_carried_out_or_refused_up_front(pool: &Subject<'_>) {
    let (sandbox, mut workload) = (pool.sandbox, "SUBMIT 0 4 0.5 0\n".to_owned());
    let faults = [
        ("PAUSE", "0.5 1 0.5", "node_woke"),
        ("NO_CAPACITY", "1 0.5", "capacity_withheld"),
        ("KILL_CONTROLLER", "1.5 1", "controller_killed"),
        // Its victim may drain before the end of the notice, or be ended before it has heard.
        ("RECLAIM", "2 1 0", "node_draining or reclaimed"),
        ("KILL", "3 1", "killed"),
    ];
    sandbox.write("plan.yaml", pool.plan.to_string());
    let (refused, carried_out): (Vec<_>, Vec<_>) =
        faults.into_iter().partition(|fault| pool.refuses.contains(&fault.0));
    for (kind, fields, _) in refused {
        sandbox.write("workload.def", format!("{kind} {fields}"));
        sandbox.run("run -n t -p plan.yaml -f workload.def").exits(2).warns(&format!("the workload has {kind} lines"));
        assert!(!sandbox.run_dir("t").exists());
    }
    workload.extend(carried_out.iter().map(|(kind, fields, _)| format!("{kind} {fields}\n")));
    sandbox.write("workload.def", workload);
    let summary = sandbox.ok("run -n t -p plan.yaml -f workload.def --json").json();
    assert_eq!(summary["jobs"]["completed"], 4);
    let ends = sandbox.events("t", "node_ended");
    for (kind, _, trace) in carried_out {
        let was_seen = |trace| !sandbox.events("t", trace).is_empty() || ends.iter().any(|end| end["cause"] == trace);
        assert!(trace.split(" or ").any(was_seen), "{kind} left no {trace}; the workers' ends are {ends:?}");
    }
}

fn teardown_ends_what_the_run_owns_even_from_a_renamed_folder(pool: &Subject<'_>) {
    let (sandbox, run_id) = (pool.sandbox, pool.launch());
    assert_eq!((pool.census)(&run_id), 2);
    fs::rename(sandbox.run_dir("t"), sandbox.run_dir("renamed")).unwrap();
    let (words, left) = if pool.owns_workers { ("nothing is left", 0) } else { ("was left alone", 2) };
    for _ in 0..2 {
        sandbox.ok("killrun -n renamed").prints(words);
        assert_eq!((pool.census)(&run_id), left);
    }
}

fn workers_here(sandbox: &Sandbox) -> usize {
    sandbox.processes().iter().filter(|(_, line)| line.contains(" worker --")).count()
}

fn local(clause: Clause) {
    let (sandbox, controller) = (&Sandbox::new(), json!({"interval": 0.2, "restart_after": 1, "policy": {"n": 2}}));
    let plan = json!({"controller": controller});
    clause(&Subject { sandbox, plan, owns_workers: true, refuses: &[], census: &|_| workers_here(sandbox) });
}

fn hosts(clause: Clause) {
    let (bench, sandbox) = (Bench::start(None), &Sandbox::new());
    bench.add_host("127.8.0.1", json!({}));
    let plan = bench.plan(json!({"type": "hosts", "hosts": "127.8.0.1", "workers_per_host": 2}), 2);
    let census = |run_id: &str| {
        let lines =
            fs::read_dir("/proc").unwrap().filter_map(|dir| fs::read_to_string(dir.ok()?.path().join("cmdline")).ok());
        lines.filter(|line| line.contains("\0worker\0--settings") && line.contains(run_id)).count()
    };
    clause(&Subject { sandbox, plan, owns_workers: true, refuses: &[], census: &census });
}

fn external(clause: Clause) {
    let sandbox = &Sandbox::new().with_env("AMQP_URL", provided("EPUMGMT_TEST_AMQP_URL"));
    let (script, queue) = (shipped("tests/fixtures/external/scaler.sh"), format!("test-{}", uuid::Uuid::new_v4()));
    let plan = json!({
        "queue": {"type": "amqp", "name": queue},
        "pool": {"type": "external", "kill": format!("{script} kill \"$1\"")},
        "controller": {
            "policy": {"type": "external", "min": 2}, "restart_after": 1,
            "kill": format!("{script} stop"), "restart": format!("{script} start {BINARY} {queue}"),
        },
    });
    let (_scaler, mut start) = (OutsideScaler(sandbox), sandbox.prepare(Command::new(&script)));
    assert!(start.args(["start", BINARY, &queue]).stdout(Stdio::null()).status().unwrap().success());
    wait_until("the outside workers", || workers_here(sandbox) == 2);
    let refuses = &["PAUSE", "RECLAIM", "NO_CAPACITY"];
    clause(&Subject { sandbox, plan, owns_workers: false, refuses, census: &|_| workers_here(sandbox) });
    sandbox.run("killrun -n t");
}

fn kubernetes(clause: Clause) {
    let cluster = Cluster::start();
    cluster.write_manifest("worker.yaml", &[cluster.our_deployment(&[])]);
    let mut plan = cluster.plan(json!({"manifest": "worker.yaml"}), json!({"n": 2}));
    plan["controller"]["restart_after"] = 1.into();
    clause(&Subject { sandbox: &cluster.sandbox, plan, owns_workers: true, refuses: &[], census: &|_| cluster.pods() });
}

#[cfg(feature = "ec2")]
fn ec2(clause: Clause) {
    let cloud = super::cloud::Cloud::start();
    let (sandbox, plan) = (&cloud.sandbox, cloud.plan(2));
    clause(&Subject { sandbox, plan, owns_workers: true, refuses: &[], census: &|_| cloud.instances().len() });
}

macro_rules! contract {
    ($(#[$needs:meta])* $pool:ident) => {
        mod $pool {
            contract!(@ $(#[$needs])* $pool a_kill_ends_the_oldest_worker_and_no_other);
            contract!(@ $(#[$needs])* $pool each_fault_is_carried_out_or_refused_up_front);
            contract!(@ $(#[$needs])* $pool teardown_ends_what_the_run_owns_even_from_a_renamed_folder);
        }
    };
    (@ $(#[$needs:meta])* $pool:ident $clause:ident) => {
        #[test]
        $(#[$needs])*
        fn $clause() {
            super::$pool(super::$clause);
        }
    };
}

contract!(local);
contract!(
    #[ignore = "needs sshd and RabbitMQ; run scripts/test"]
    hosts
);
contract!(
    #[ignore = "needs RabbitMQ; run scripts/test"]
    external
);
contract!(
    #[ignore = "needs Kubernetes and RabbitMQ; run scripts/test"]
    kubernetes
);
#[cfg(feature = "ec2")]
contract!(
    #[ignore = "needs moto, sshd and RabbitMQ; run scripts/test"]
    ec2
);

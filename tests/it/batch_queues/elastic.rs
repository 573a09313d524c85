//! Runs whose own workers are the nodes.

use serde_json::{Value, json};

use super::cluster::{Cluster, GATED, Trial, short_host_name};
use crate::sandbox::{BINARY, wait_until};
use crate::services::Service;

fn plan(trial: &Trial<'_>, policy: Value, command: &str) {
    let queue = trial.cluster.elastic_queue();
    let (pool, controller) =
        (json!({"type": "local", "max_nodes": 3}), json!({"policy": policy, "restart_after": "1s"}));
    trial.plan(queue, json!({"pool": pool, "controller": controller, "job": {"command": command}}));
}

fn wait_until_ready(trial: &Trial<'_>, worker: &str) {
    wait_until(worker, || trial.sandbox.events("t", "node_ready").contains(&json!({"node": worker})));
}

fn is_running(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/status", pid.trim())).is_ok_and(|status| !status.contains("zombie"))
}

fn end_and_check_nothing_is_left(trial: &Trial<'_>) {
    let teardown = trial.sandbox.ok("killrun -n t");
    assert!(!teardown.stderr.contains("warning"), "{teardown:?}");
    assert_eq!(trial.sandbox.ok("summary -n t --json").json()["nodes"]["leaked"], 0);
    wait_until("every process to end", || trial.sandbox.processes().is_empty());
    let open = match trial.cluster.is_slurm() {
        true => "sinfo -h -N -t idle,alloc,mix -o %N | grep -v '^n'",
        false => "pbsnodes -a -x",
    };
    assert_eq!(trial.cluster.sh(open).stdout, "");
}

pub fn a_killed_workers_job_dies_with_it_and_runs_again(cluster: &Cluster) {
    let trial = cluster.trial();
    plan(&trial, json!({"type": "preserve-n", "n": 2}), &format!("echo $$ >>pids; {GATED}"));
    // Until the KILL is done, the dead node could be given a job, which would be one more attempt.
    trial.wrap(cluster.submit, r#"while [ -e plan.yaml ] && [ ! -e killed ]; do sleep 0.1; done; real "$@""#);
    let driver = trial.start("KILL_CONTROLLER 0 1\nKILL 0 1\nSUBMIT 1 2 0 0\n");
    trial.sandbox.wait_for_events("t", "step_done", 2);
    trial.sandbox.write("killed", "");
    wait_until_ready(&trial, "w3");
    let pids = || std::fs::read_to_string(trial.sandbox.path("pids")).unwrap_or_default();
    wait_until("both jobs to run", || pids().lines().filter(|pid| is_running(pid)).count() == 2);
    trial.sandbox.wait_for_events("t", "job_started", 2);

    let before = pids();
    trial.sandbox.ok("fetchkill -n t -k 1");
    assert_eq!(before.lines().filter(|pid| is_running(pid)).count(), 1);
    trial.open_gate();
    let summary = driver.finish().exits(0).json();
    let attempts = trial.attempts();
    let killed: Vec<_> = attempts.iter().filter(|row| row["outcome"] == "killed").collect();
    assert_eq!((killed.len(), killed[0]["node"].as_str()), (1, "w2"), "{attempts:?}");
    assert_eq!((&summary["jobs"]["completed"], &summary["jobs"]["attempts"]), (&json!(2), &json!(3)));
    assert!(attempts.iter().all(|row| row["node"].starts_with('w')), "{attempts:?}");
    assert_eq!((&summary["nodes"]["killed"], &summary["controller"]["kills"]), (&json!(2), &json!(1)));
    // The fourth worker takes the name of the first.
    wait_until_ready(&trial, "w4");
    end_and_check_nothing_is_left(&trial);
}

pub fn workers_join_for_waiting_jobs_and_leave_when_idle(cluster: &Cluster) {
    let trial = cluster.trial();
    plan(&trial, json!({"type": "torque-on-demand", "max": 2, "terminate_after": "1s"}), GATED);
    let driver = trial.start("SUBMIT 0 2 0 0\n");
    trial.sandbox.wait_for_events("t", "job_started", 2);
    trial.open_gate();
    let summary = driver.finish().exits(0).json();
    assert_eq!((&summary["nodes"]["peak"], &summary["jobs"]["attempts"]), (&json!(2), &json!(2)));
    wait_until("both workers to leave", || {
        let ends = trial.sandbox.events("t", "node_ended");
        ["w1", "w2"].iter().all(|node| ends.contains(&json!({"node": node, "cause": "scaled_in"})))
    });
    end_and_check_nothing_is_left(&trial);
}

pub fn a_draining_worker_finishes_its_job_and_takes_no_other(cluster: &Cluster) {
    let trial = cluster.trial();
    plan(&trial, json!({"type": "preserve-n", "n": 1}), GATED);
    let driver = trial.start("SUBMIT 0 2 0 0\n");
    trial.sandbox.wait_for_events("t", "job_started", 1);
    trial.sandbox.ok("reconfigure-n -n t --newn 0");
    // Torque's note says "draining" before the node is closed.
    let (nodes, closed) =
        if cluster.is_slurm() { ("sinfo -h -p elastic -o %T", "draining") } else { ("pbsnodes -a -x", "offline") };
    wait_until("the node to be closed", || cluster.sh(nodes).stdout.contains(closed));
    assert!(trial.sandbox.events("t", "node_ended").is_empty());
    trial.open_gate();
    trial.sandbox.wait_for_events("t", "node_ended", 1);

    trial.sandbox.ok("reconfigure-n -n t --newn 1");
    driver.finish().exits(0);
    let mut nodes: Vec<String> =
        trial.attempts().iter().map(|row| format!("{} {}", row["node"], row["outcome"])).collect();
    nodes.sort();
    assert_eq!(nodes, ["w1 completed", "w2 completed"]);
    end_and_check_nothing_is_left(&trial);
}

/// As the machines of the EC2 pool do.
pub fn an_ssh_host_joins_under_its_own_name_and_again_after_a_kill(cluster: &Cluster) {
    let (sshd, trial) = (Service::start("sshd", &[]), cluster.trial());
    let queue =
        if cluster.is_slurm() { json!({"name": "any", "flags": ["--exclude=n[1-3],c[1-4]"]}) } else { json!({}) };
    let ssh = json!({"config": sshd.dir.join("ssh_config"), "dir": trial.sandbox.path("far")});
    let pool = json!({"type": "hosts", "hosts": ["node"], "slots": 2, "ssh": ssh, "binary": {"installed": BINARY}});
    let job = json!({"command": format!("echo $$ >>pids; {GATED}")});
    // The node is deleted slowly, and its next worker must not join before that is done.
    let (admin, slowly) =
        (if cluster.is_slurm() { "scontrol" } else { "qmgr" }, r#"case "$*" in *delete*) sleep 3; esac"#);
    trial.wrap(admin, &format!(r#"{slowly}; real "$@""#));
    trial.plan(queue, json!({"pool": pool, "controller": {"policy": {"type": "preserve-n", "n": 1}}, "job": job}));
    let driver = trial.start("SUBMIT 0 2 0 0\n");
    trial.sandbox.wait_for_events("t", "job_started", 2);
    let pids = || std::fs::read_to_string(trial.sandbox.path("pids")).unwrap_or_default();
    wait_until("both jobs to run", || pids().lines().count() == 2);
    let before = pids();
    trial.sandbox.ok("fetchkill -n t -k 1");
    assert!(!before.lines().any(is_running));
    trial.open_gate();

    let summary = driver.finish().exits(0).json();
    assert_eq!(trial.outcomes(), "0 killed, 0 completed, 1 killed, 1 completed");
    assert!(trial.attempts().iter().all(|row| row["node"].starts_with("node-")), "{:?}", trial.attempts());
    assert_eq!(summary["nodes"]["launched"], 2);
    let nodes = if cluster.is_slurm() { "sinfo -h -N -o '>%N<'" } else { "pbsnodes -a -x" };
    let own = format!(">{}<", short_host_name());
    cluster.sh(nodes).prints(&own);
    end_and_check_nothing_is_left(&trial);
    assert!(!cluster.sh(nodes).stdout.contains(&own));
}

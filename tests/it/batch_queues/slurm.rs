//! Against a real Slurm.

use serde_json::json;

use super::cluster::Cluster;
use super::{elastic, existing, faults};

macro_rules! side_by_side {
    ($cluster:expr => $($scenario:path),* $(,)?) => {
        std::thread::scope(|scope| { $(scope.spawn(|| $scenario(&$cluster));)* })
    };
}

macro_rules! in_turn {
    ($cluster:expr => $($scenario:path),* $(,)?) => { $($scenario(&$cluster);)* };
}

fn the_sites_array_limit_splits_a_batch(cluster: &Cluster) {
    let trial = cluster.trial();
    trial.wrap("sbatch", r#"real "$@""#);
    trial.plan(json!({"flags": ["--hold"]}), json!({}));
    let _driver = trial.start("SUBMIT 0 1003 0 0\n");
    trial.sandbox.wait_for_events("t", "step_done", 1);
    assert_eq!(trial.sandbox.ok("status -n t --json").json()["jobs_waiting"], 1003);
    assert_eq!(trial.calls("sbatch"), 2);
    trial.assert_notice("waits with the reason `JobHeld");
    trial.sandbox.ok("killrun -n t");
}

fn a_worker_leaves_the_living_nodes_of_its_machine_alone(cluster: &Cluster) {
    let trial = cluster.trial();
    trial.plan(json!({"nodes": "n[1-3]"}), json!({"pool": {"type": "local"}, "controller": {"policy": {"n": 1}}}));
    trial.sandbox.run("launch -n t -p plan.yaml").exits(4);
    trial.assert_notice("Slurm already has nodes, such as n1,");
    assert!(trial.sandbox.read("home/runs/t/logs/w1.log").contains("is in use: n1, n2, n3"));
    assert_eq!(cluster.sh("sinfo -h -p batch -o '%D %t'").stdout, "3 idle\n");
}

#[test]
#[ignore = "needs Slurm and sshd; run scripts/test"]
fn an_existing_cluster_runs_workloads() {
    let cluster = Cluster::slurm();
    shared!(existing, side_by_side, cluster);
    side_by_side!(cluster => existing::awkward_text_stays_text_over_ssh, the_sites_array_limit_splits_a_batch);
    existing::a_killed_nodes_job_runs_again(&cluster);
}

#[test]
#[ignore = "needs Slurm; run scripts/test"]
fn faults_of_its_commands_are_survived() {
    let cluster = Cluster::slurm();
    shared!(faults, side_by_side, cluster);
}

#[test]
#[ignore = "needs Slurm and sshd; run scripts/test"]
fn an_elastic_pool_joins_drains_and_is_killed() {
    let cluster = Cluster::slurm();
    shared!(elastic, in_turn, cluster);
    a_worker_leaves_the_living_nodes_of_its_machine_alone(&cluster);
    cluster.sh("scontrol update nodename=n[1-3],c[1-4] nodehostname=h[1-7]").exits(0);
    elastic::an_ssh_host_joins_under_its_own_name_and_again_after_a_kill(&cluster);
}

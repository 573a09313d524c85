//! Against a real Slurm.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::cluster::{Cluster, Trial};
use super::{elastic, existing, faults};
use crate::sandbox::{Ran, Sandbox, wait_until};
use crate::services::Service;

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

fn a_profiles_variables_hide_and_spare_no_job(cluster: &Cluster) {
    let profile = [
        ("SCANCEL_PARTITION", "elastic"),
        ("SCANCEL_STATE", "SUSPENDED"),
        ("SQUEUE_USERS", "nobody"),
        ("SQUEUE_NAMES", "other"),
        ("SQUEUE_PARTITION", "elastic"),
        ("SINFO_PARTITION", "nowhere"),
        ("SBATCH_WAIT", "1"),
        ("SBATCH_ARRAY_INX", "1-3"),
        ("SLURM_CLUSTERS", "elsewhere"),
    ];
    let settings: Vec<String> = profile.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let sshd = Service::start("sshd", &[("EXTRA_CONF", &format!("SetEnv {}", settings.join(" ")))]);
    let config = sshd.dir.join("ssh_config");
    for is_remote in [false, true] {
        let mut trial = cluster.trial();
        let mut queue = json!({"flags": ["--hold"]});
        let mut monitor = format!("monitor --once --json --env {}={}", trial.env[0].0, trial.env[0].1);
        if is_remote {
            (queue["host"], queue["ssh"]) = (json!("node"), json!({"config": config}));
            monitor += &format!(" --ssh node --ssh-option=-F{}", config.display());
        } else {
            for (name, value) in profile {
                trial.sandbox = std::mem::replace(&mut trial.sandbox, Sandbox::new()).with_env(name, value);
            }
        }
        trial.plan(queue, json!({}));
        let driver = trial.start("SUBMIT 0 7 0 0\nSUBMIT 0 1 0 7\n");
        trial.sandbox.wait_for_events("t", "step_done", 2);
        let run: Value = serde_json::from_str(&trial.sandbox.read("home/runs/t/run.json")).unwrap();
        let waiting = || cluster.sh("squeue -h -r -t PD -o %j").stdout.matches(run["id"].as_str().unwrap()).count();
        assert_eq!((waiting(), &trial.sandbox.ok("status -n t --json").json()["jobs_waiting"]), (8, &json!(8)));
        let sample = trial.sandbox.ok(&monitor).json();
        assert!(sample["jobs"]["pending"].as_u64().unwrap() >= 8, "{sample}");
        driver.signal(Signal::INT);
        driver.finish().exits(5);
        trial.sandbox.ok("killrun -n t");
        assert_eq!(waiting(), 0);
    }
}

fn a_partition_from_the_environment_is_checked_at_launch(cluster: &Cluster) {
    let sshd = Service::start("sshd", &[("EXTRA_CONF", "SetEnv SBATCH_PARTITION=afar")]);
    let mut trial = cluster.trial();
    let launch = |trial: &Trial<'_>, queue: Value, partition: &str| {
        trial.plan(queue, json!({}));
        let mut command = trial.sandbox.command("launch -n t -p plan.yaml");
        Ran::from(command.env("SBATCH_PARTITION", partition).output().unwrap())
    };
    launch(&trial, json!({}), "batch,nope").exits(3).warns("invalid partition `nope` in SBATCH_PARTITION");
    let remote = json!({"host": "node", "ssh": {"config": sshd.dir.join("ssh_config")}});
    launch(&trial, remote, "batch").exits(3).warns("`afar`");
    trial.env.push(("SBATCH_PARTITION", "planned".to_owned()));
    launch(&trial, json!({}), "batch").exits(3).warns("`planned`");
    assert!(!trial.sandbox.run_dir("t").exists());
    launch(&trial, json!({"name": "batch"}), "nope").exits(0);
    launch(&cluster.trial(), json!({}), "batch").exits(0);
}

fn a_job_that_can_never_start_gets_a_notice(cluster: &Cluster) {
    cluster.sh("scontrol create partitionname=narrow nodes=n[1-3] maxnodes=1").exits(0);
    let trial = cluster.trial();
    trial.plan(json!({"name": "narrow", "flags": ["--nodes=2"]}), json!({}));
    let _driver = trial.start("SUBMIT 0 1 0 0\n");
    wait_until("the notice", || trial.notices().contains("waits with the reason `PartitionNodeLimit`"));
    trial.sandbox.ok("killrun -n t");
}

fn a_worker_leaves_the_living_nodes_of_its_machine_alone(cluster: &Cluster) {
    let trial = cluster.trial();
    // As on a node that an earlier run left, and that the site has since put back to work.
    cluster.sh("scontrol update nodename=n2 comment=epumgmt:earlier:1:left:declared:w1").exits(0);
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
    side_by_side!(cluster => a_profiles_variables_hide_and_spare_no_job, a_job_that_can_never_start_gets_a_notice);
    a_partition_from_the_environment_is_checked_at_launch(&cluster);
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

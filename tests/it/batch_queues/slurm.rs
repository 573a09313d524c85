//! Against a real Slurm.

use serde_json::json;

use super::cluster::Cluster;
use super::{elastic, existing, faults};

fn side_by_side(cluster: &Cluster, scenarios: &[fn(&Cluster)]) {
    std::thread::scope(|scope| scenarios.iter().for_each(|scenario| _ = scope.spawn(move || scenario(cluster))));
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
    assert!(trial.sandbox.read("home/runs/t/logs/w1.log").contains("is in use: n1, n2, n3"));
    assert_eq!(cluster.sh("sinfo -h -p batch -o '%D %t'").stdout, "3 idle\n");
}

#[test]
#[ignore = "needs Slurm and sshd; run scripts/test"]
fn an_existing_cluster_runs_workloads() {
    let cluster = Cluster::slurm();
    side_by_side(
        &cluster,
        &[
            existing::jobs_keep_their_ids_and_go_as_arrays,
            existing::the_queue_type_alone_is_enough,
            existing::awkward_text_stays_text_over_ssh,
            existing::teardown_cancels_its_own_jobs_and_no_others,
            existing::a_resumed_driver_repeats_neither_jobs_nor_events,
            existing::a_refusal_ends_the_replay_in_the_sites_words,
            the_sites_array_limit_splits_a_batch,
        ],
    );
    existing::a_killed_nodes_job_runs_again(&cluster);
}

#[test]
#[ignore = "needs Slurm; run scripts/test"]
fn faults_of_its_commands_are_survived() {
    side_by_side(
        &Cluster::slurm(),
        &[
            faults::jobs_accepted_before_a_timeout_are_not_sent_again,
            faults::jobs_that_ended_before_the_timeout_are_found_in_the_history,
            faults::jobs_that_never_arrived_are_sent_again_and_a_late_copy_is_cancelled,
            faults::a_failed_empty_or_strange_answer_changes_no_job,
            faults::purged_jobs_are_settled_from_the_history,
            faults::a_job_that_is_nowhere_is_lost_in_the_end,
            faults::ids_read_in_every_spelling_beside_warnings,
        ],
    );
}

#[test]
#[ignore = "needs Slurm and sshd; run scripts/test"]
fn an_elastic_pool_joins_drains_and_is_killed() {
    let cluster = Cluster::slurm();
    elastic::a_killed_workers_job_dies_with_it_and_runs_again(&cluster);
    elastic::workers_join_for_waiting_jobs_and_leave_when_idle(&cluster);
    elastic::a_draining_worker_finishes_its_job_and_takes_no_other(&cluster);
    a_worker_leaves_the_living_nodes_of_its_machine_alone(&cluster);
    cluster.sh("scontrol update nodename=n[1-3],c[1-4] nodehostname=h[1-7]").exits(0);
    elastic::an_ssh_host_joins_under_its_own_name_and_again_after_a_kill(&cluster);
}

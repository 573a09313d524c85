//! Commands that time out, fail or lie. Each is the real one behind a wrapper.

use serde_json::json;

use super::cluster::{Cluster, GATED, Trial};
use crate::sandbox::wait_until;

const COUNT_RUN: &str = "echo $EPUMGMT_JOB_ID >>ran";

fn timeout_complaint(cluster: &Cluster) -> &'static str {
    match cluster.is_slurm() {
        true => {
            "echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation' >&2; exit 1"
        }
        false => "echo 'qsub: submit error (End of File)' >&2; exit 1",
    }
}

fn hide_ended_jobs(trial: &Trial<'_>) {
    let filter = match trial.cluster.is_slurm() {
        true => "grep -E '^JOBID|\\|(PENDING|RUNNING|COMPLETING)\\|'",
        false => "sed 's|<Job>|\\n&|g; s|</Data>|\\n&|' | grep -v '<job_state>C<'",
    };
    trial.wrap(trial.cluster.status, &format!(r#"real "$@" | {filter}"#));
}

pub fn jobs_accepted_before_a_timeout_are_not_sent_again(cluster: &Cluster) {
    let trial = cluster.trial();
    trial.wrap(cluster.submit, r#"real "$@" >/dev/null; exec sleep 100"#);
    trial.plan(json!({"timeout": "8s"}), json!({"job": {"command": COUNT_RUN}}));
    trial.replay("SUBMIT 0 2 0 0\n").exits(0).prints("had accepted the jobs all the same");
    assert_eq!((trial.calls(cluster.submit), trial.sandbox.read("ran").lines().count()), (1, 2));
}

pub fn jobs_that_ended_before_the_timeout_are_found_in_the_history(cluster: &Cluster) {
    let trial = cluster.trial();
    // The end of a short job can reach Slurm's accounting before its name.
    let history = if cluster.is_slurm() { "sacct -n -j $id -o jobname | grep epu" } else { "echo $id" };
    let wait = format!(r#"until [ -e ran ] && [ -n "$({history})" ]; do sleep 0.2; done"#);
    trial.wrap(cluster.submit, &format!(r#"id=$(real "$@"); {wait}; {}"#, timeout_complaint(cluster)));
    trial.wrap(cluster.status, if cluster.is_slurm() { ":" } else { "echo '<Data></Data>'" });
    trial.plan(json!({}), json!({"job": {"command": COUNT_RUN}}));
    trial.replay("SUBMIT 0 1 0 0\n").exits(0);
    assert_eq!((trial.calls(cluster.submit), trial.outcomes().as_str()), (1, "0 completed"));
}

pub fn jobs_that_never_arrived_are_sent_again_and_a_late_copy_is_cancelled(cluster: &Cluster) {
    let trial = cluster.trial();
    let keep = r#"cat >script; printf '%s\n' "$@" >arguments"#;
    trial.wrap(
        cluster.submit,
        &format!(r#"[ "$call" != 1 ] || {{ {keep}; {}; }}; real "$@""#, timeout_complaint(cluster)),
    );
    trial.plan(json!({}), json!({"job": {"command": GATED}}));
    let driver = trial.start("SUBMIT 0 1 0 0\n");
    trial.sandbox.wait_for_events("t", "step_done", 1);
    trial.assert_notice("did not have the jobs, so they were sent again");

    let dir = trial.sandbox.path("");
    cluster.sh(&format!("cd {dir:?} && {} $(cat arguments) <script", cluster.submit)).exits(0);
    wait_until("the copy to be cancelled", || trial.notices().contains("accepted some jobs twice"));
    trial.open_gate();
    driver.finish().exits(0);
    assert_eq!(trial.outcomes(), "0 completed");
}

pub fn a_failed_empty_or_strange_answer_changes_no_job(cluster: &Cluster) {
    let trial = cluster.trial();
    trial.wrap(cluster.status, r#"[ ! -e fault ] || { . ./fault; exit; }; real "$@""#);
    trial.plan(json!({}), json!({"job": {"command": GATED}}));
    let driver = trial.start("SUBMIT 0 1 0 0\n");
    trial.sandbox.wait_for_events("t", "job_started", 1);
    let strange = r#"real "$@" | sed 's/|RUNNING|/|DOZING|/; s/<job_state>R</<job_state>DOZING</g'"#;
    // Ten empty polls outlast the quiet after which a driver takes missing jobs for lost.
    for (fault, polls) in
        [("echo 'no server' >&2; exit 1", 3), (":", 10), ("echo '<Data><Job><Job_I'", 3), (strange, 3)]
    {
        trial.sandbox.write("fault", fault);
        trial.wait_for_more_calls(cluster.status, polls);
        for kind in ["job_ended", "job_failed", "jobs_lost"] {
            assert!(trial.sandbox.events("t", kind).is_empty(), "{kind} after `{fault}`");
        }
    }
    trial.open_gate();
    driver.finish().exits(0);
    assert_eq!(trial.outcomes(), "0 completed");
    trial.assert_notice("no server");
    trial.assert_notice("is in the unknown state `DOZING`");
}

pub fn purged_jobs_are_settled_from_the_history(cluster: &Cluster) {
    let trial = cluster.trial();
    hide_ended_jobs(&trial);
    trial.plan(json!({}), json!({"job": {"command": "exit $((EPUMGMT_JOB_ID == 41 ? 3 : 0))"}}));
    let summary = trial.replay("SUBMIT 0 2 0 40\nSUBMIT 0 1 0 50\n").exits(6).json();
    assert_eq!(trial.outcomes(), "40 completed, 41 failed, 50 completed");
    assert!(summary["makespan_s"].as_f64().unwrap() < 600.0, "{summary}");
}

pub fn a_job_that_is_nowhere_is_lost_in_the_end(cluster: &Cluster) {
    let trial = cluster.trial();
    trial.wrap(cluster.submit, "cat >/dev/null; echo 999999");
    trial.plan(json!({"lost_after": "2s"}), json!({}));
    assert_eq!(trial.replay("SUBMIT 0 2 0 0\n").exits(6).json()["jobs"]["lost"], 2);
    trial.assert_notice("does not tell how they ended");
}

pub fn ids_read_in_every_spelling_beside_warnings(cluster: &Cluster) {
    let trial = cluster.trial();
    let respell = if cluster.is_slurm() { "s/$/;cluster/" } else { "s/\\..*/.a.b.edu/" };
    trial.wrap(cluster.submit, &format!(r#"echo Welcome; echo 'low on quota' >&2; real "$@" | sed '{respell}'"#));
    trial.wrap(cluster.status, r#"real "$@" | sed 's|\(<Job_Id>[^.<]*\)[^<]*|\1.a|g'"#);
    trial.plan(json!({}), json!({}));
    trial.replay("SUBMIT 0 2 0 0\nSUBMIT 0 1 0 2\n").exits(0);
    assert_eq!(trial.outcomes(), "0 completed, 1 completed, 2 completed");
    trial.assert_notice("accepted jobs with a warning: low on quota");
}

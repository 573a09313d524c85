//! Runs on a cluster that is someone else's.

use rustix::process::Signal;
use serde_json::json;

use super::cluster::{Cluster, GATED, REPLAY};
use crate::services::Service;

pub fn jobs_keep_their_ids_and_go_as_arrays(cluster: &Cluster) {
    let trial = cluster.trial();
    trial.wrap(cluster.submit, r#"printf '%s\n' "$@" >arguments; real "$@""#);
    let flags = if cluster.is_slurm() { json!(["--comment=a b"]) } else { json!(["-l", "mem=50mb"]) };
    let command = r#"echo "$EPUMGMT_JOB_ID $EPUMGMT_JOB_SECONDS" >>ran; [ "$EPUMGMT_JOB_ID" != 5000003 ] || exit 3"#;
    let queue = json!({"name": "batch", "account": "physics", "flags": flags, "max_array_size": 3});
    trial.plan(queue, json!({"job": {"command": command}}));

    let summary = trial.replay("SUBMIT 0 4 1.5 5000000\nSUBMIT 0 1 0 7\n").exits(6).json();
    assert_eq!(
        trial.outcomes(),
        "7 completed, 5000000 completed, 5000001 completed, 5000002 completed, 5000003 failed"
    );
    assert_eq!((&summary["jobs"]["failed"], &summary["jobs"]["lost"]), (&json!(1), &json!(0)));
    let ends = trial.sandbox.events("t", "job_ended");
    assert_eq!(ends.iter().find(|end| end["outcome"] == "failed").unwrap()["exit_code"], 3);
    let mut ran: Vec<String> = trial.sandbox.read("ran").lines().map(str::to_owned).collect();
    ran.sort();
    assert_eq!(ran, ["5000000 1.5", "5000001 1.5", "5000002 1.5", "5000003 1.5", "7 0"]);
    assert_eq!(trial.calls(cluster.submit), 3);
    let expected = match cluster.is_slurm() {
        true => "--partition=batch\n--account=physics\n--comment=a b\n",
        false => "-q\nbatch\n-A\nphysics\n-l\nmem=50mb\n",
    };
    assert!(trial.sandbox.read("arguments").ends_with(expected), "{}", trial.sandbox.read("arguments"));
    assert!(
        trial.attempts().iter().all(|row| row["start_s"].parse::<f64>().unwrap() >= 0.0 && !row["node"].is_empty())
    );
}

pub fn the_queue_type_alone_is_enough(cluster: &Cluster) {
    let trial = cluster.trial();
    trial.sandbox.write("workload.def", "SUBMIT 0 2 2 0\n");
    let mut command = trial.sandbox.command(&format!("run -n t -w {} --json -f workload.def", cluster.kind));
    command.envs(trial.env.iter().cloned());
    let summary = crate::sandbox::Running::start(command).finish().exits(0).json();
    assert_eq!((&summary["jobs"]["completed"], &summary["nodes"]["leaked"]), (&json!(2), &json!(null)));
    let seconds = |text: &String| text.parse::<f64>().unwrap();
    assert!(trial.attempts().iter().all(|row| seconds(&row["end_s"]) - seconds(&row["start_s"]) >= 1.0));
}

pub fn awkward_text_stays_text_over_ssh(cluster: &Cluster) {
    let (sshd, trial) = (Service::start("sshd", &[]), cluster.trial());
    let awkward = r#"it's "a" $(touch run) `touch run` %j;x"#;
    // Commands over SSH start in the home folder, and the wrapper moves them to the sandbox.
    trial.wrap(cluster.submit, r#"printf '%s\n' "$SSH_CONNECTION" "$@" >arguments; real "$@""#);
    let ssh = json!({"config": sshd.dir.join("ssh_config")});
    let output = trial.sandbox.path(awkward);
    let command = "cat <<'END'\n#PBS -q nowhere\n#SBATCH -p nowhere\n$(touch run)\nEND";
    let queue = json!({"host": "node", "ssh": ssh, "account": awkward, "output": output});
    trial.plan(queue, json!({"job": {"command": command}}));

    trial.replay("SUBMIT 0 2 0 10\n").exits(0);
    let folder = std::fs::read_dir(output).unwrap().next().unwrap().unwrap().path();
    let printed = std::fs::read_to_string(folder.join("job-11.log")).unwrap();
    assert_eq!(printed, "#PBS -q nowhere\n#SBATCH -p nowhere\n$(touch run)\n");
    let arguments = trial.sandbox.read("arguments");
    assert!(arguments.starts_with("127.0.0.1") && arguments.contains(awkward), "{arguments}");
    assert!(!trial.sandbox.path("run").exists());
    trial.sandbox.ok("killrun -n t");
}

pub fn teardown_cancels_its_own_jobs_and_no_others(cluster: &Cluster) {
    let (doomed, bystander) = (cluster.trial(), cluster.trial());
    let drivers = [&doomed, &bystander].map(|trial| {
        trial.plan(json!({}), json!({"job": {"command": GATED}}));
        let driver = trial.start(if std::ptr::eq(trial, &doomed) { "SUBMIT 0 2 0 0\n" } else { "SUBMIT 0 1 0 0\n" });
        trial.sandbox.wait_for_events("t", "job_started", 1);
        driver
    });
    let [interrupted, undisturbed] = drivers;
    interrupted.signal(Signal::INT);
    interrupted.finish().exits(5);
    let teardown = doomed.sandbox.ok("killrun -n t");
    assert!(!teardown.stderr.contains("warning"), "{teardown:?}");

    let id =
        serde_json::from_str::<serde_json::Value>(&doomed.sandbox.read("home/runs/t/run.json")).unwrap()["id"].clone();
    let unfinished = cluster.unfinished_jobs();
    assert!(unfinished.contains("epu.") && !unfinished.contains(id.as_str().unwrap()), "{unfinished}");
    bystander.open_gate();
    undisturbed.finish().exits(0);
}

pub fn a_resumed_driver_repeats_neither_jobs_nor_events(cluster: &Cluster) {
    let trial = cluster.trial();
    // The driver dies while the second array is accepted but not yet acknowledged.
    trial
        .wrap(cluster.submit, &format!(r#"[ "$call" = 2 ] || {{ real "$@"; exit; }}; real "$@"; touch sent; {GATED}"#));
    trial.plan(json!({"max_array_size": 2}), json!({"job": {"command": GATED}}));
    let driver = trial.start("SUBMIT 0 5 0 0\n");
    trial.sandbox.wait_for_events("t", "job_started", 1);
    crate::sandbox::wait_until("the second array", || trial.sandbox.path("sent").exists());
    driver.signal(Signal::KILL);
    driver.finish();

    trial.sandbox.ok("update-events -n t");
    trial.open_gate();
    let summary = trial.sandbox.ok(&format!("{REPLAY} --resume")).json();
    trial.sandbox.ok("logfetch -n t").prints("(0 new)");
    assert_eq!((&summary["jobs"]["completed"], &summary["jobs"]["attempts"]), (&json!(5), &json!(5)));
    assert_eq!(trial.calls(cluster.submit), 3);
}

pub fn a_refusal_ends_the_replay_in_the_sites_words(cluster: &Cluster) {
    let trial = cluster.trial();
    trial.wrap(cluster.submit, if cluster.is_slurm() { r#"real "$@" -p nowhere"# } else { r#"real "$@" -q nowhere"# });
    trial.plan(json!({}), json!({}));
    let refused =
        trial.replay("SUBMIT 0 2 0 0\n").prints(if cluster.is_slurm() { "invalid partition" } else { "Unknown queue" });
    assert!(matches!(refused.code, Some(3 | 4)), "{refused:?}");
    assert_eq!(trial.calls(cluster.submit), 1);
}

pub fn a_mistyped_partition_is_refused_at_launch(cluster: &Cluster) {
    let (trial, flag) = (cluster.trial(), if cluster.is_slurm() { "-p" } else { "-q" });
    for queue in [json!({"name": "bacth"}), json!({"name": "batch", "flags": [flag, "bacth"]})] {
        trial.plan(queue, json!({}));
        let ran = trial.sandbox.run("launch -n t -p plan.yaml").exits(3);
        assert!(ran.stderr.contains("`bacth`") && !trial.sandbox.run_dir("t").exists(), "{ran:?}");
    }
}

pub fn teardown_names_the_jobs_that_it_could_not_cancel(cluster: &Cluster) {
    let trial = cluster.trial();
    trial.wrap(if cluster.is_slurm() { "scancel" } else { "qdel" }, r#"[ ! -e obey ] || real "$@""#);
    trial.plan(json!({"timeout": "8s"}), json!({"job": {"command": GATED}}));
    let driver = trial.start("SUBMIT 0 2 0 0\n");
    trial.sandbox.wait_for_events("t", "step_done", 1);
    driver.signal(Signal::INT);
    driver.finish().exits(5);
    let ran = trial.sandbox.run("killrun -n t").exits(4);
    assert!(ran.stderr.contains("2 jobs under ") && ran.stdout.is_empty(), "{ran:?}");
    trial.sandbox.write("obey", "");
    if !cluster.is_slurm() {
        let elsewhere = trial.sandbox.command("killrun -n t").env("PBS_DEFAULT", "other").output().unwrap();
        assert!(crate::sandbox::Ran::from(elsewhere).exits(4).stderr.contains("now reach `other`"));
    }
    trial.sandbox.ok("killrun -n t");
}

/// It takes a node down, so nothing else may run beside it.
pub fn a_killed_nodes_job_runs_again(cluster: &Cluster) {
    let trial = cluster.trial();
    let (down, flags, up) = match cluster.is_slurm() {
        true => (
            "for state in drain down; do scontrol update nodename=$1 state=$state reason=test; done",
            json!(["-w", "n1"]),
            "scontrol update nodename=n1 state=resume",
        ),
        false => ("pbsnodes -o $1; qrerun -f 0", json!([]), "pbsnodes -c n1"),
    };
    let env: String = trial.env.iter().map(|(name, value)| format!("export {name}='{value}'; ")).collect();
    let kill = format!("{env} until [ -e started ]; do sleep 0.1; done; {down}");
    let pool = json!({"type": "external", "kill": kill});
    let command = format!("[ -e started ] || {{ touch started; {GATED}; }}");
    trial.wrap(cluster.status, r#"real "$@""#);
    trial.plan(json!({"nodes": "n1", "flags": flags}), json!({"pool": pool, "job": {"command": command}}));
    let driver = trial.start("SUBMIT 0 1 0 0\nKILL 2 1\n");
    trial.sandbox.wait_for_events("t", "node_ended", 1);
    trial.wait_for_more_calls(cluster.status, 3);
    cluster.sh(up).exits(0);

    let summary = driver.finish().exits(0).json();
    assert_eq!(trial.outcomes(), "0 killed, 0 completed");
    assert_eq!(trial.attempts().iter().map(|row| row["node"].clone()).collect::<Vec<_>>(), ["n1", "n1.2"]);
    assert_eq!((&summary["nodes"]["killed"], &summary["nodes"]["peak"]), (&json!(1), &json!(1)));
}

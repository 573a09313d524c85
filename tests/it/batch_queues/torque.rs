//! Against stand-in commands or, for the scenarios given `Cluster::torque`, a real Torque if one is named.

use rustix::process::Signal;
use serde_json::json;

use super::cluster::{Cluster, GATED, STAND_IN_ZONE};
use super::{elastic, existing, faults};
use crate::live::signal;
use crate::sandbox::{shipped, wait_until};
use crate::services::Service;

macro_rules! a_test_each {
    ($cluster:expr => $($module:ident::$name:ident),* $(,)?) => {$(
        #[test]
        #[ignore = "needs Python 3; run scripts/test"]
        fn $name() {
            $module::$name(&$cluster);
        }
    )*};
}

shared!(existing, a_test_each, Cluster::torque());
shared!(faults, a_test_each, Cluster::torque());
shared!(elastic, a_test_each, Cluster::stand_in());
a_test_each! { Cluster::stand_in().with_node("n1", 1) => existing::a_killed_nodes_job_runs_again }

#[test]
#[ignore = "needs Python 3; run scripts/test"]
fn a_dead_nodes_job_runs_again_though_the_controller_dies_while_it_retires_the_node() {
    let cluster = Cluster::stand_in();
    let trial = cluster.trial();
    let controller = json!({"policy": {"type": "preserve-n", "n": 1}});
    let rest = json!({"pool": {"type": "local"}, "controller": controller, "job": {"command": GATED}, "deadline": 60});
    trial.plan(cluster.elastic_queue(), rest);
    trial.wrap("qrerun", &format!(r#"[ "$call" != 1 ] || {{ {GATED}; exit 1; }}; real "$@""#));
    let driver = trial.start("SUBMIT 0 1 0 0\n");
    trial.sandbox.wait_for_events("t", "job_started", 1);
    signal(&trial.sandbox, " worker --settings", Signal::KILL);
    wait_until("the controller to rerun the job", || trial.calls("qrerun") == 1);
    signal(&trial.sandbox, " controller ", Signal::KILL);
    trial.sandbox.wait_for_events("t", "job_started", 2);
    trial.open_gate();
    driver.finish().exits(6);
    assert_eq!(trial.outcomes(), "0 killed, 0 completed");
}

#[test]
#[ignore = "needs sshd; run scripts/test"]
fn awkward_text_stays_text_over_ssh() {
    existing::awkward_text_stays_text_over_ssh(&Cluster::torque());
}

#[test]
#[ignore = "needs sshd and tcsh; run scripts/test"]
fn a_login_shell_may_be_tcsh() {
    let sshd = Service::start("sshd", &[("EXTRA_CONF", r#"ForceCommand exec tcsh -c "$SSH_ORIGINAL_COMMAND""#)]);
    let cluster = Cluster::torque();
    let (trial, account) = (cluster.trial(), r"it's !a\b");
    trial.wrap("qsub", r#"printf '%s\n' "$@" >arguments; real "$@""#);
    trial.plan(json!({"host": "node", "ssh": {"config": sshd.dir.join("ssh_config")}, "account": account}), json!({}));
    trial.replay("SUBMIT 0 2 0 0\n").exits(0);
    assert!(trial.sandbox.read("arguments").contains(account));
    trial.sandbox.ok("torque-logfetch -n t");
    trial.sandbox.ok("killrun -n t");
}

#[test]
#[ignore = "needs Python 3; run scripts/test"]
fn without_a_history_a_job_that_left_unseen_is_not_called_lost() {
    let cluster = Cluster::torque();
    let trial = cluster.trial();
    trial.wrap("qstat", "echo '<Data></Data>'");
    trial.plan(json!({"torque_home": trial.sandbox.path("no-logs"), "lost_after": "1s"}), json!({}));
    let ran = trial.replay("SUBMIT 0 1 0 0\n").exits(3);
    assert!(ran.stderr.contains("no history to tell"), "{ran:?}");
    assert_eq!((&ran.json()["verdict"], &ran.json()["jobs"]["lost"]), (&json!("unknown"), &json!(0)));
}

#[test]
#[ignore = "needs sshd; run scripts/test"]
fn an_ssh_host_joins_under_its_own_name_and_again_after_a_kill() {
    elastic::an_ssh_host_joins_under_its_own_name_and_again_after_a_kill(&Cluster::stand_in());
}

#[test]
#[ignore = "needs Python 3; run scripts/test"]
fn a_node_whose_mom_never_reported_is_deleted_too() {
    let cluster = Cluster::stand_in();
    let trial = cluster.trial();
    let rest = json!({"pool": {"type": "local"}, "controller": {"policy": {"n": 1}}});
    trial.plan(json!({"nodes": "c1", "daemon": format!("touch started; {GATED}")}), rest);
    let launch = trial.sandbox.start("launch -n t -p plan.yaml");
    wait_until("the daemon", || trial.sandbox.path("started").exists());
    launch.signal(Signal::INT);
    let ran = launch.finish().exits(5).warns("pbs_sched deletes jobs");
    assert!(!ran.stderr.contains("not removed"), "{ran:?}");
    cluster.sh("pbsnodes -a -x").warns("No nodes found");
}

#[test]
#[ignore = "needs Python 3; run scripts/test"]
fn without_accounting_the_server_log_settles_purged_jobs_in_the_head_nodes_zone() {
    let cluster = Cluster::stand_in().with_node("n1", 4);
    cluster.sh("qmgr -c 'set server keep_completed = 0' && qmgr -c 'set server max_job_array_size = 2'").exits(0);
    let trial = cluster.trial();
    std::fs::create_dir(trial.sandbox.path("spool")).unwrap();
    cluster.sh(&format!(r#"ln -s "$PBS_HOME/server_logs" {:?}"#, trial.sandbox.path("spool"))).exits(0);
    trial.wrap("qsub", r#"real "$@""#);
    trial.plan(json!({"torque_home": trial.sandbox.path("spool")}), json!({}));
    let summary = trial.replay("SUBMIT 0 3 0 0\nSUBMIT 3 1 0 3\n").exits(0).json();
    assert_eq!((&summary["jobs"]["attempts"], trial.calls("qsub")), (&json!(4), 3));
    assert!(summary["wait_s"]["max"].as_f64().unwrap() < 600.0, "{summary}");
    let fetched = trial.sandbox.ok("torque-logfetch -n t").warns("server_priv/accounting has no logs");
    fetched.prints(&format!("Their zone is {STAND_IN_ZONE}."));
    trial.sandbox.ok("torque-logfetch -n t --zone -03:30").prints("Their zone is -03:30.");
    trial.sandbox.run("torque-logfetch -n t --zone Mars").exits(2).warns("America/Denver");
}

#[test]
#[ignore = "needs Python 3; run scripts/test"]
fn fetched_logs_import_as_the_same_jobs() {
    let cluster = Cluster::stand_in().with_node("n1", 4);
    let trial = cluster.trial();
    trial.plan(json!({}), json!({}));
    trial.replay("SUBMIT 0 3 0 0\n").exits(0);
    cluster.sh(r#"touch "$PBS_HOME/server_logs/20110704""#).exits(0);
    let old_log = trial.sandbox.path("home/runs/t/torque/server_logs/20110704");
    trial.sandbox.ok("torque-logfetch -n t").prints("(0 new)");
    assert!(!old_log.exists());
    trial.sandbox.ok("killrun -n t");
    trial.sandbox.ok("torque-logfetch -n t --all");
    assert!(old_log.exists());
    for (run, flag, folder) in [("a", "--torque-log", "server_logs"), ("b", "--torque-accounting", "accounting")] {
        let imported = trial.sandbox.ok(&format!("import -n {run} --json {flag} home/runs/t/torque/{folder}"));
        assert_eq!(imported.json()["jobs"]["completed"], 3);
    }
}

/// Plays the recorded commands whose answers do not depend on jobs that run.
#[test]
#[ignore = "needs Python 3; run scripts/test"]
fn the_stand_in_answers_as_the_recorded_torque_did() {
    let (cluster, sandbox) = (Cluster::stand_in(), crate::sandbox::Sandbox::new());
    let transcript = std::fs::read_to_string(shipped("tests/fixtures/torque-6.1/transcript.txt")).unwrap();
    let recorded: Vec<(&str, &str)> = transcript.split("$ ").filter_map(|entry| entry.split_once('\n')).collect();
    let mut played = 0;
    for (command, answer) in recorded {
        let (program, args) = command.split_once(' ').unwrap_or((command, ""));
        let line = match program {
            "qsub" if args == "s3.sh" => "STAND_IN_USER=root qsub s3.sh".to_owned(),
            "qsub" => format!("touch {}; {command}", args.rsplit(' ').next().unwrap()),
            "qmgr" if !args.ends_with("delete node worker2") => format!("qmgr -c '{}'", &args[3..]),
            "qstat" if args.starts_with("-x") => command.to_owned(),
            "pbsnodes" if !args.starts_with("-l") && !answer.starts_with("<Data>") => {
                format!("STAND_IN_MOMS=1 {command}")
            }
            "qdel" => command.to_owned(),
            _ => continue,
        };
        let ran = cluster.sh(&format!("cd {:?}; {line} 2>&1; echo \"[rc=$?]\"", sandbox.path("")));
        assert!(answer.starts_with(&ran.stdout), "{command}:\n{}\nrecorded:\n{answer}", ran.stdout);
        played += 1;
    }
    assert_eq!(played, 23);
}

//! The running monitor, against stand-in commands that fail, stall and reset on cue.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use super::{Monitor, metric, recording, samples};
use crate::sandbox::{Sandbox, wait_until};
use crate::services::Service;

const SDIAG_UP: &str = r#"slurm_query_success{query="sdiag"}"#;

/// Every Slurm command is a stand-in. All but `sdiag` replay a recording.
pub(super) fn cluster(sdiag: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let replay = |file| format!("cat '{}'", recording(file));
    let scripts = [
        ("sdiag", sdiag.to_owned()),
        ("squeue", replay("squeue-format.txt")),
        ("sinfo", replay("sinfo-nodes.txt")),
        ("scontrol", "echo No reservations in the system".to_owned()),
        ("sacct", "echo called >>sacct.log; echo Slurm accounting storage is disabled >&2; exit 1".to_owned()),
        ("sbatch", "echo called >>sbatch.log; exit 1".to_owned()),
        ("scancel", "true".to_owned()),
    ];
    for (name, script) in scripts {
        sandbox.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(sandbox.path(&format!("bin/{name}")), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:/usr/bin:/bin", sandbox.path("bin").display());
    sandbox.with_env("PATH", path)
}

#[test]
fn a_failed_sample_is_a_gap_and_a_reset_is_no_negative_rate() {
    let sandbox = cluster("cat answer");
    let answer = |since: u32, started: u32| {
        sandbox.write("next", format!("Data since x ({since})\nServer thread count: 3\nJobs started: {started}\n"));
        fs::rename(sandbox.path("next"), sandbox.path("answer")).unwrap();
    };
    let started = r#"slurm_job_events_total{event="started"}"#;
    answer(1, 9700);
    let monitor = Monitor::start(&sandbox, "");
    monitor.wait_for_metric(started, |jobs| jobs == 9700.0);
    // On a stalled machine two samples may be too far apart for a rate, so reset until one comes.
    let mut since = 1;
    wait_until("a rate across a reset", || {
        since += 1;
        answer(since, 40);
        samples(&sandbox, "jobs.started_per_minute").iter().any(|rate| *rate > 0.0)
    });

    fs::remove_file(sandbox.path("answer")).unwrap();
    monitor.wait_for_metric(SDIAG_UP, |up| up == 0.0);
    monitor.wait_for_metric(r#"slurm_jobs{state="running"}"#, |jobs| jobs == 5.0);
    assert_eq!(monitor.metric("slurm_server_threads"), None);
    assert!(monitor.get("/hour.html").contains("No sample of sdiag"));
    answer(since, 40);
    monitor.wait_for_metric(SDIAG_UP, |up| up == 1.0);

    assert!(samples(&sandbox, "server_threads").iter().all(|threads| *threads == 3.0));
    assert!(samples(&sandbox, "jobs.started_per_minute").iter().all(|rate| *rate >= 0.0));
    monitor.process.signal(Signal::TERM);
    let ran = monitor.process.finish().exits(0);
    assert_eq!(ran.stderr.matches("no sample of sdiag").count(), 1, "{}", ran.stderr);
    assert!(!sandbox.path("sbatch.log").exists(), "probes are opt-in");
}

#[test]
fn a_stalled_query_is_not_repeated_and_holds_up_no_other() {
    let sandbox =
        cluster("echo called >>sdiag.log; while [ -e stall ]; do sleep 0.1; done; echo Server thread count: 3");
    sandbox.write("stall", "");
    let monitor = Monitor::start(&sandbox, "--timeout 1h");
    wait_until("four samples of jobs", || samples(&sandbox, "jobs.running").len() >= 4);
    assert_eq!(sandbox.read("sdiag.log"), "called\n");
    fs::remove_file(sandbox.path("stall")).unwrap();
    monitor.wait_for_metric("slurm_server_threads", |threads| threads == 3.0);
}

#[test]
fn a_query_that_never_answers_is_ended() {
    let sandbox = cluster("exec sleep 600");
    let sample = sandbox.ok("monitor --once --timeout 3s --json").prints("gave no answer").json();
    assert!(sample["sdiag"].is_null() && sample["queries"]["sdiag"]["error"].is_string());
    wait_until("the query to be gone", || sandbox.processes().is_empty());
}

#[test]
#[ignore = "needs sshd; run scripts/test"]
fn over_ssh_the_head_node_ends_a_query_that_never_answers() {
    let (sandbox, sshd) = (cluster("exec sleep 600"), Service::start("sshd", &[]));
    let [config, bin, home] = [sshd.dir.join("ssh_config"), sandbox.path("bin"), sandbox.path("home")];
    // The home marks the remote processes as this sandbox's.
    let remote = format!("--env PATH={}:/usr/bin:/bin --env EPUMGMT_HOME={}", bin.display(), home.display());
    let ssh = format!("--ssh node --ssh-option=-F{} {remote}", config.display());
    sandbox.ok(&format!("monitor --once --timeout 3s {ssh}")).warns("`sdiag` on node gave no answer in time");
    assert!(!sandbox.processes().iter().any(|(_, command)| command.starts_with("sleep")));
}

#[test]
fn the_history_outlives_sigkill_and_has_one_writer() {
    let sandbox = cluster("echo Server thread count: 3");
    let monitor = Monitor::start(&sandbox, "");
    wait_until("two samples", || samples(&sandbox, "server_threads").len() >= 2);
    sandbox.run("monitor --once --record").exits(3).warns("another monitor is recording");
    sandbox.ok("monitor mark 'while it runs'");
    let before = samples(&sandbox, "server_threads").len();
    monitor.process.signal(Signal::KILL);
    monitor.process.finish();

    let kept = samples(&sandbox, "server_threads").len();
    assert!(kept >= before);
    wait_until("the last queries to end", || sandbox.processes().is_empty());
    sandbox.ok("monitor --once --record");
    assert_eq!(samples(&sandbox, "server_threads").len(), kept + 1);
    sandbox.ok("monitor changes").prints("while it runs");
}

#[test]
fn the_server_has_every_page() {
    let sandbox = cluster(&format!("cat '{}'", recording("sdiag-under-load.txt")));
    let monitor = Monitor::start(&sandbox, "");
    monitor.wait_for_metric(SDIAG_UP, |up| up == 1.0);
    assert_eq!(monitor.get("/").matches("<figure").count(), 15);
    assert!(monitor.get("/whitespace.html").contains("accounting storage is disabled"));
    assert!(monitor.get("/changes.html").contains("No change is marked"));
    assert_eq!(metric(&monitor.get_from("localhost", "/metrics"), "slurm_server_threads"), Some(3.0));
    assert!(monitor.get("/decade.html").starts_with("HTTP/1.0 404"));
    assert!(monitor.get_from("elsewhere.example", "/metrics").starts_with("HTTP/1.0 403"));
    sandbox.run(&format!("monitor --history other --listen {}", monitor.address)).exits(3).warns("--listen");
    sandbox.run("monitor pages www").exits(3).warns("the plots are written");
    assert!(sandbox.read("www/whitespace.html").contains("accounting storage is disabled"));
}

#[test]
fn without_slurm_the_advice_is_to_use_ssh_or_a_file() {
    let sandbox = Sandbox::new().with_env("PATH", "/nonexistent");
    sandbox.run("monitor --once").exits(3).warns("cannot run `sdiag`").warns("--ssh");
    sandbox.run("whitespace").exits(3).warns("cannot run `sacct`");
}

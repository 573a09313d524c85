//! `monitor` and `whitespace` against a throw-away Slurm.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Monitor, column, samples};
use crate::sandbox::{Ran, Sandbox, wait_for, wait_until};
use crate::services::Service;

const PROBE_WAIT: &str = r#"slurm_probe_pending_seconds{partition="debug"}"#;
const PROBE_TURNAROUND: &str = r#"slurm_probe_turnaround_seconds{partition="debug"}"#;
const SDIAG_UP: &str = r#"slurm_query_success{query="sdiag"}"#;

fn cluster(settings: &[(&str, &str)]) -> (Service, Sandbox) {
    let slurm = Service::start("slurm", settings);
    let sandbox = Sandbox::new().with_env("SLURM_CONF", slurm.variable("SLURM_CONF"));
    (slurm, sandbox)
}

fn outstanding_probes(slurm: &Service) -> Vec<String> {
    let listed = slurm.bash("squeue -h -t PD -o '%j %i'").exits(0).stdout;
    listed.lines().filter(|line| line.starts_with("epumgmt-probe-")).map(str::to_owned).collect()
}

/// The page as Chromium has parsed it.
fn in_browser(sandbox: &Sandbox, url: &str) -> String {
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                 --disable-component-update --disable-sync --dump-dom";
    let mut chromium = Command::new("chromium");
    chromium.args(flags.split(' ')).args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", sandbox.path("browser").display())).arg(url);
    Ran::from(chromium.output().unwrap()).exits(0).stdout
}

#[test]
#[ignore = "needs Slurm, sshd and Chromium; run scripts/test"]
fn an_idle_job_outranks_a_busy_one_here_over_ssh_and_in_a_browser() {
    let (slurm, sandbox) = cluster(&[("STORE_SCRIPTS", "1")]);
    // The idle job waits for the busy one, so on any machine it holds more cores for longer.
    let jobs = r#"
        sbatch -w n1 -J busy --wrap '
            until [ -e idling ]; do sleep 0.1; done
            (ulimit -t 3; while :; do :; done); touch spun'
        sbatch -w n2 -n 2 -J '<script>alert(1)</script>' --wrap '
            idle() { touch idling; until [ -e spun ]; do sleep 1; done; }
            idle mpirun -np 1 "</pre><img src=x>"'"#;
    slurm.bash(jobs).exits(0);
    let finished = |report: &Value| {
        report["jobs"][1]["cpu_efficiency"].as_f64() > Some(0.0) && report["jobs"][0]["memory_efficiency"].is_number()
    };
    let report =
        wait_for("both jobs to end", || Some(sandbox.ok("whitespace --since 1h --json").json()).filter(finished));
    let (idle, busy) = (&report["jobs"][0], &report["jobs"][1]);
    assert_eq!(column(&report["jobs"], "name"), json!(["<script>alert(1)</script>", "busy"]));
    assert!(idle["cpu_efficiency"].as_f64().unwrap() * 10.0 < busy["cpu_efficiency"].as_f64().unwrap(), "{report}");
    assert_eq!(idle["cause"], "2 cores asked for, but mpirun -np 1");
    assert_eq!(idle["script"]["last_command"], r#"idle mpirun -np 1 "</pre><img src=x>""#);
    assert!(sandbox.ok("whitespace --since 1h --no-scripts --json").json()["jobs"][0]["script"].is_null());
    assert_eq!(sandbox.ok("whitespace --since 2d --until 1h --json").json()["jobs"], json!([]));

    slurm.bash("scontrol create reservation starttime=now duration=60 users=$(id -un) nodes=n3").exits(0);
    let sshd = Service::start("sshd", &[]);
    let (config, slurm_conf) = (sshd.dir.join("ssh_config"), slurm.variable("SLURM_CONF"));
    let (elsewhere, ssh) =
        (Sandbox::new(), format!("--ssh node --ssh-option=-F{} --env SLURM_CONF={slurm_conf}", config.display()));
    let remote = elsewhere.ok(&format!("whitespace --since 1h --json {ssh}")).json();
    assert_eq!(column(&remote["jobs"], "script"), column(&report["jobs"], "script"));
    let sample = elsewhere.ok(&format!("monitor --once --json {ssh}")).json();
    let seen =
        json!([sample["sdiag"]["jobs"]["submitted"], sample["nodes"]["cores"]["total"], sample["reserved_cores"]]);
    assert_eq!(seen, json!([2, 6.0, 2]));

    // In this zone it is about noon, so "today" holds both jobs whenever the test runs.
    let zone = format!("Etc/GMT{:+}", jiff::Timestamp::now().as_second() / 3600 % 24 - 12);
    let monitor = Monitor::start(&sandbox, &format!("--zone {zone} --scripts"));
    monitor.wait_for_metric(SDIAG_UP, |up| up == 1.0);
    let page = in_browser(&sandbox, &format!("http://{}/whitespace-today.html", monitor.address));
    assert!(page.contains("&lt;script&gt;alert(1)") && page.contains("&lt;/pre&gt;&lt;img src=x&gt;"), "{page}");
    assert!(!page.contains("<script") && !page.contains("<img"));
    assert_eq!(
        in_browser(&sandbox, &format!("http://{}/hour.html", monitor.address))
            .matches("class=\"chart\" tabindex")
            .count(),
        15
    );

    slurm.bash("stop slurmctld").exits(0);
    let from_accounting = sandbox.ok("whitespace --since 1h --json").prints("nodes are left out").json();
    assert_eq!(column(&from_accounting["jobs"], "script"), column(&report["jobs"], "script"));
}

#[test]
#[ignore = "needs Slurm; run scripts/test"]
fn probes_time_a_full_partition_through_restarts_of_the_monitor_and_the_controller() {
    let (slurm, sandbox) = cluster(&[]);
    let monitor = Monitor::start(&sandbox, "--probe debug");
    monitor.wait_for_metric(PROBE_TURNAROUND, |_| true);
    let when_free = monitor.wait_for_metric(PROBE_WAIT, |wait| wait < 5.0);

    let fill = || {
        slurm.bash("sbatch -p debug -c 2 -J filler --wrap 'sleep 290'").exits(0);
        wait_until("the partition to fill", || !slurm.bash("squeue -h -t R -n filler").stdout.is_empty());
    };
    fill();
    let age = monitor.wait_for_metric(PROBE_WAIT, |wait| wait > when_free + 3.0);
    let waiting = wait_for("a waiting probe", || Some(outstanding_probes(&slurm)).filter(|probes| !probes.is_empty()));
    assert_eq!(waiting.len(), 1);

    monitor.process.signal(Signal::KILL);
    monitor.process.finish();
    wait_until("the last queries to end", || sandbox.processes().is_empty());
    let monitor = Monitor::start(&sandbox, "--probe debug --timeout 5s");
    let age = monitor.wait_for_metric(PROBE_WAIT, |wait| wait > age);
    assert_eq!(outstanding_probes(&slurm), waiting, "the new monitor takes over the waiting probe");

    slurm.bash("stop slurmctld").exits(0);
    monitor.wait_for_metric(SDIAG_UP, |up| up == 0.0);
    assert_eq!(monitor.metric("slurm_server_threads"), None);
    slurm.bash("PATH=$PATH:/usr/sbin; spawn slurmctld slurmctld -D").exits(0);
    monitor.wait_for_metric(SDIAG_UP, |up| up == 1.0);
    let age = monitor.wait_for_metric(PROBE_WAIT, |wait| wait > age + 5.0);
    assert_eq!(outstanding_probes(&slurm), waiting);

    slurm.bash("scancel -n filler").exits(0);
    wait_until("the long turnaround", || samples(&sandbox, "probe.turnaround_s.debug").iter().any(|s| *s >= age - 1.0));
    assert!(samples(&sandbox, "server_threads").iter().all(|threads| *threads >= 1.0));
    let rates = samples(&sandbox, "main.cycles_per_minute");
    assert!(!rates.is_empty() && rates.iter().all(|rate| *rate >= 0.0));

    wait_until("the controller's copy of the cancelled job's script", || {
        let cancelled = sandbox.ok("whitespace --since 1h --state cancelled --json").json();
        cancelled["jobs"][0]["script"]["last_command"] == "sleep 290"
    });

    fill();
    wait_until("another waiting probe", || !outstanding_probes(&slurm).is_empty());
    monitor.process.signal(Signal::TERM);
    monitor.process.finish().exits(0).warns("sampling sdiag again");
    assert_eq!(outstanding_probes(&slurm), [""; 0]);

    let once = sandbox.ok("monitor --once --interval 2s --probe debug,missing --json").json();
    assert!(once["probes"][0]["waiting_for"].is_string(), "{once}");
    assert!(once["probes"][1]["error"].as_str().unwrap().contains("nvalid partition"), "{once}");
    assert_eq!(outstanding_probes(&slurm), [""; 0]);
}

//! A cluster to test against, and one run's view of it.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::sandbox::{Ran, Running, Sandbox, shipped, wait_until};
use crate::services::Service;

/// The home folder of a real Torque whose commands are on the PATH. The tests that change no nodes or settings then run
/// against it. They need an ordinary account, a queue `batch`, four free slots on this machine, and readable logs:
/// `cargo test --test it batch_queues::torque -- --include-ignored --test-threads 1`.
const REAL_TORQUE: &str = "EPUMGMT_TEST_TORQUE";
/// Far from UTC, so that a time read in the wrong zone shows.
pub const STAND_IN_ZONE: &str = "America/Denver";

/// A job that runs until the test calls `open_gate`, or its folder is gone.
pub const GATED: &str = "while [ -e plan.yaml ] && [ ! -e gate ]; do sleep 0.2; done";

pub struct Cluster {
    /// `slurm` or `torque`.
    pub kind: &'static str,
    pub submit: &'static str,
    pub status: &'static str,
    pub torque_home: Option<String>,
    env: Vec<(&'static str, String)>,
    path: String,
    moms: Vec<Running>,
    _home: Option<TempDir>,
    _slurm: Option<Service>,
}

fn own_path() -> String {
    std::env::var("PATH").unwrap()
}

pub fn short_host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().split('.').next().unwrap().to_owned()
}

impl Cluster {
    /// It has the nodes n1 to n3 in the partition `batch`, and c1 to c3, which are not running, in `elastic`.
    pub fn slurm() -> Self {
        let service = Service::start("slurm", &[("SLURMD_TIMEOUT", "60")]);
        let partitions = "scontrol update partitionname=batch nodes=n[1-3] &&
            scontrol create partitionname=elastic nodes=c[1-3] && scontrol create partitionname=any nodes=ALL";
        service.bash(partitions).exits(0);
        Self {
            kind: "slurm",
            submit: "sbatch",
            status: "squeue",
            torque_home: None,
            env: vec![("SLURM_CONF", service.variable("SLURM_CONF"))],
            path: own_path(),
            moms: Vec::new(),
            _home: None,
            _slurm: Some(service),
        }
    }

    fn bare_torque(home: String) -> Self {
        let (submit, status, torque_home, path) = ("qsub", "qstat", Some(home), own_path());
        Self {
            kind: "torque",
            submit,
            status,
            torque_home,
            env: Vec::new(),
            path,
            moms: Vec::new(),
            _home: None,
            _slurm: None,
        }
    }

    /// The real one if there is one, or else a stand-in with one node.
    pub fn torque() -> Self {
        std::env::var(REAL_TORQUE).map_or_else(|_| Self::stand_in().with_node("n1", 4), Self::bare_torque)
    }

    /// It has no nodes.
    pub fn stand_in() -> Self {
        let home = TempDir::with_prefix("epu-").unwrap();
        let folder = home.path().to_str().unwrap().to_owned();
        for program in ["qsub", "qstat", "qdel", "qrerun", "pbsnodes", "qmgr", "pbs_mom"] {
            symlink(shipped("tests/fixtures/torque-stand-in/torque_commands.py"), home.path().join(program)).unwrap();
        }
        let mut cluster = Self::bare_torque(folder.clone());
        // The `python3` on the PATH may be a slow wrapper, and every command starts it.
        let python = cluster.sh("python3 -c 'import sys; print(sys.executable)'").exits(0).stdout;
        symlink(python.trim(), home.path().join("python3")).unwrap();
        cluster.path = format!("{folder}:{}", own_path());
        cluster.env = vec![
            ("PYTHONDONTWRITEBYTECODE", "1".to_owned()),
            ("PBS_HOME", folder),
            ("TZ", STAND_IN_ZONE.to_owned()),
            ("STAND_IN_USER", "u1".to_owned()),
            ("STAND_IN_HOSTS", format!("n1 n2 c1 c2 c3 c4 worker1 worker2 localhost {}", short_host_name())),
        ];
        cluster._home = Some(home);
        cluster
    }

    pub fn with_node(mut self, name: &str, slots: u32) -> Self {
        self.sh(&format!("qmgr -c 'create node {name} np={slots}'")).exits(0);
        self.moms.push(Running::start(self.command(&format!("exec pbs_mom -D -A {name}"))));
        wait_until("the mom to report", || !self.sh("pbsnodes -a -x").stdout.contains("MOM-list-not-sent"));
        self
    }

    fn command(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]).env("PATH", &self.path).envs(self.env.iter().cloned());
        command
    }

    pub fn sh(&self, script: &str) -> Ran {
        self.command(script).output().unwrap().into()
    }

    pub fn is_slurm(&self) -> bool {
        self.kind == "slurm"
    }

    /// The keys of a queue whose nodes are the run's own local workers.
    pub fn elastic_queue(&self) -> Value {
        match self.is_slurm() {
            true => json!({"name": "elastic", "nodes": "c[1-3]"}),
            false => json!({"nodes": "c[1-3]", "daemon": r#"exec pbs_mom -D -A "$1""#}),
        }
    }

    /// A listing with the names of the jobs that wait or run.
    pub fn unfinished_jobs(&self) -> String {
        let listing = match self.is_slurm() {
            true => "squeue -h -t PD,R -o %j",
            false => "qstat -t -x | sed 's/<Job>/\\n/g' | grep '<job_state>[QR]'",
        };
        self.sh(listing).stdout
    }

    pub fn trial(&self) -> Trial<'_> {
        let sandbox = Sandbox::new();
        let path = format!("{}:{}", sandbox.path("bin").display(), self.path);
        let env: Vec<(&str, String)> = self.env.iter().cloned().chain([("PATH", path)]).collect();
        Trial { cluster: self, sandbox, env }
    }
}

impl Drop for Cluster {
    /// A mom that is asked to end takes its jobs with it.
    fn drop(&mut self) {
        for mom in self.moms.drain(..) {
            mom.signal(Signal::TERM);
            mom.finish();
        }
    }
}

/// One run, named `t`. Its plan's `env` leads to the cluster.
pub struct Trial<'a> {
    pub cluster: &'a Cluster,
    pub sandbox: Sandbox,
    pub env: Vec<(&'a str, String)>,
}

pub const REPLAY: &str = "execute-workload-test -n t -p plan.yaml --json";

impl Trial<'_> {
    /// `queue` adds keys to that section, and `rest` sections to the plan; both are JSON objects.
    pub fn plan(&self, queue: Value, rest: Value) {
        let env: HashMap<&str, &String> = self.env.iter().map(|(name, value)| (*name, value)).collect();
        let mut plan = json!({
            "queue": {"type": self.cluster.kind, "env": env, "poll": "500ms", "torque_home": self.cluster.torque_home},
            "pool": {"type": "external"},
            "controller": {"policy": {"type": "external"}},
        });
        plan["queue"].as_object_mut().unwrap().extend(queue.as_object().unwrap().clone());
        plan.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
        self.sandbox.write("plan.yaml", serde_json::to_string_pretty(&plan).unwrap());
    }

    /// Puts `script` in the place of `program`. It runs in the sandbox, where `real` is the program itself and `$call`
    /// counts the calls from 1.
    pub fn wrap(&self, program: &str, script: &str) {
        let real = self.cluster.sh(&format!("command -v {program}")).exits(0).stdout;
        let (real, dir, name) = (real.trim(), self.sandbox.path(""), format!("bin/{program}"));
        let count = format!("echo >>{program}.calls; call=$(wc -l <{program}.calls)");
        self.sandbox.write(&name, format!("#!/bin/sh\ncd {dir:?}\nreal() {{ {real:?} \"$@\"; }}\n{count}\n{script}\n"));
        fs::set_permissions(self.sandbox.path(&name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn calls(&self, program: &str) -> usize {
        fs::read_to_string(self.sandbox.path(&format!("{program}.calls"))).unwrap_or_default().len()
    }

    pub fn wait_for_more_calls(&self, program: &str, more: usize) {
        let wanted = self.calls(program) + more;
        wait_until(&format!("{more} more calls of {program}"), || self.calls(program) >= wanted);
    }

    pub fn start(&self, workload: &str) -> Running {
        self.sandbox.write("workload.def", workload);
        self.sandbox.start(REPLAY)
    }

    pub fn replay(&self, workload: &str) -> Ran {
        self.start(workload).finish()
    }

    pub fn open_gate(&self) {
        self.sandbox.write("gate", "");
    }

    pub fn attempts(&self) -> Vec<HashMap<String, String>> {
        self.sandbox.ok("export -n t --table attempts").csv()
    }

    /// Each attempt's job and outcome, in order.
    pub fn outcomes(&self) -> String {
        self.attempts().iter().map(|row| format!("{} {}", row["job"], row["outcome"])).collect::<Vec<_>>().join(", ")
    }

    pub fn notices(&self) -> String {
        self.sandbox.events("t", "notice").iter().map(|text| format!("{}\n", text.as_str().unwrap())).collect()
    }

    #[track_caller]
    pub fn assert_notice(&self, text: &str) {
        assert!(self.notices().contains(text), "no {text:?} in:\n{}", self.notices());
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        self.open_gate();
    }
}

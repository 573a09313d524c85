//! A private home and working folder for one test, and ways to run the binary in it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_epumgmt");

/// A file of this repository.
pub fn shipped(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// A variable that `scripts/test` sets for tests that need a server or public data.
pub fn provided(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run this test through scripts/test"))
}

/// Polls until `probe` finds something. The limit only turns a hang into a failure.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let limit = Instant::now() + Duration::from_secs(180);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < limit, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn warns(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in stderr:\n{}\nstdout:\n{}", self.stderr, self.stdout);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in:\n{}\n{}", self.stdout, self.stderr))
    }

    pub fn csv(&self) -> Vec<HashMap<String, String>> {
        csv::Reader::from_reader(self.stdout.as_bytes()).deserialize().map(Result::unwrap).collect()
    }
}

/// A command that is still running. It is killed if the test ends first.
pub struct Running {
    child: Child,
    streams: TempDir,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let streams = TempDir::new().unwrap();
        let file = |name: &str| fs::File::create(streams.path().join(name)).unwrap();
        Self { child: command.stdout(file("out")).stderr(file("err")).spawn().unwrap(), streams }
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(self.streams.path().join("out")).unwrap()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.streams.path().join("err")).unwrap()
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        let status = wait_for("the command to end", || self.child.try_wait().unwrap());
        Ran { code: status.code(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub struct Sandbox {
    dir: TempDir,
    env: Vec<(String, OsString)>,
}

/// A sandbox with `plan.yaml` and `workload.def`.
pub fn scenario(plan: &str, workload: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("plan.yaml", plan);
    sandbox.write("workload.def", workload);
    sandbox
}

impl Sandbox {
    pub fn new() -> Self {
        Self { dir: TempDir::with_prefix("epu-").unwrap(), env: Vec::new() }
    }

    pub fn with_env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.to_owned(), value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn run_dir(&self, run: &str) -> PathBuf {
        self.path("home/runs").join(run)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `line` is split as a shell would split it.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.prepare(Command::new(BINARY));
        command.args(shlex::split(line).unwrap());
        command
    }

    /// Gives any program this sandbox's folder and environment, in which AWS code can reach nothing but loopback.
    pub fn prepare(&self, mut command: Command) -> Command {
        command.current_dir(self.dir.path()).stdin(Stdio::null());
        command.env("EPUMGMT_HOME", self.path("home")).env_remove("AMQP_URL").env_remove("AWS_PROFILE");
        command.env_remove("AWS_SESSION_TOKEN").env_remove("AWS_ENDPOINT_URL_EC2");
        command.env("AWS_EC2_METADATA_DISABLED", "true").env("AWS_ENDPOINT_URL", "http://127.0.0.1:9");
        command.env("AWS_ACCESS_KEY_ID", "testing").env("AWS_SECRET_ACCESS_KEY", "testing");
        command.envs(self.env.iter().cloned());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Ran {
        self.run(line).exits(0)
    }

    pub fn start(&self, line: &str) -> Running {
        Running::start(self.command(line))
    }

    /// The payloads of a run's events of one kind, such as `job_started`, each event once.
    pub fn events(&self, run: &str, kind: &str) -> Vec<Value> {
        let logs = fs::read_dir(self.run_dir(run).join("events")).into_iter().flatten();
        let text: Vec<String> = logs.filter_map(|log| fs::read_to_string(log.ok()?.path()).ok()).collect();
        let mut records: Vec<Value> =
            text.iter().flat_map(|log| log.lines()).filter_map(|line| serde_json::from_str(line).ok()).collect();
        records.sort_by_key(|record| (record["at"].as_i64(), record["source"].to_string(), record["seq"].as_u64()));
        records.dedup();
        let events = records.iter().map(|record| &record["event"]);
        events.filter_map(|event| if event == kind { Some(Value::Null) } else { event.get(kind).cloned() }).collect()
    }

    #[track_caller]
    pub fn wait_for_events(&self, run: &str, kind: &str, count: usize) -> Vec<Value> {
        wait_for(&format!("{count} {kind} events"), || Some(self.events(run, kind)).filter(|seen| seen.len() >= count))
    }

    /// The ids and command lines of living processes that descend from this sandbox's commands.
    pub fn processes(&self) -> Vec<(i32, String)> {
        let marker = format!("EPUMGMT_HOME={}\0", self.path("home").display());
        let describe = |dir: &Path| {
            let pid = dir.file_name()?.to_str()?.parse().ok()?;
            let text = |name: &str| Some(String::from_utf8_lossy(&fs::read(dir.join(name)).ok()?).into_owned());
            text("environ")?.contains(&marker).then_some((pid, text("cmdline")?.replace('\0', " ")))
        };
        fs::read_dir("/proc").unwrap().filter_map(|entry| describe(&entry.ok()?.path())).collect()
    }
}

/// Workers outlive their commands by design, so a failed test must not leave them running.
impl Drop for Sandbox {
    fn drop(&mut self) {
        for run in fs::read_dir(self.path("home/runs")).into_iter().flatten().flatten() {
            if ["controller.lock", "pod-watch.lock"].iter().any(|lock| run.path().join(lock).exists()) {
                self.run(&format!("killrun --no-fetch -n {}", run.file_name().to_string_lossy()));
            }
        }
    }
}

//! An example app in a sandbox, with its starter plan and a broker.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox, provided, shipped};
use crate::services::Service;

/// How far our time of a start or an end may be from the app's own, in seconds.
const TOLERANCE: f64 = 1.0;

pub struct Redis(Service);

impl Redis {
    pub fn start() -> Self {
        Self(Service::start("redis", &[]))
    }

    pub fn url(&self) -> String {
        self.0.variable("REDIS_URL")
    }

    /// The lines of the answer to a command, which is written as for a shell.
    #[track_caller]
    pub fn ask(&self, command: &str) -> Vec<String> {
        let answer = self.0.bash(&format!("redis-cli -e -u \"$REDIS_URL\" {command}")).exits(0).stdout;
        answer.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect()
    }
}

/// Where `scripts/install-tools` puts Python's programs.
pub fn python_programs() -> PathBuf {
    let cache = std::env::var("XDG_CACHE_HOME").unwrap_or_else(|_| format!("{}/.cache", provided("HOME")));
    PathBuf::from(cache).join("epumgmt/moto/bin")
}

/// The fields are dropped in this order, so that a failed test's runs can still be torn down.
pub struct App {
    pub sandbox: Sandbox,
    pub plan: Value,
    redis: Option<Redis>,
    _moto: Option<Service>,
}

impl App {
    pub fn new(example: &str, starter_plan: &str) -> Self {
        let sandbox = Sandbox::new().with_env("PATH", format!("{}:{}", python_programs().display(), provided("PATH")));
        for file in fs::read_dir(shipped(&format!("examples/{example}"))).unwrap().map(Result::unwrap) {
            _ = fs::copy(file.path(), sandbox.path(file.file_name().to_str().unwrap()));
        }
        let plan = serde_yaml::from_str(&sandbox.ok(&format!("starter-plan {starter_plan}")).stdout).unwrap();
        Self { sandbox, plan, redis: None, _moto: None }
    }

    pub fn celery() -> Self {
        Self::new("celery", "celery")
    }

    pub fn on_rabbitmq(self) -> Self {
        let name = format!("test-{}", uuid::Uuid::new_v4());
        self.with("queue", json!({"type": "amqp", "url": provided("EPUMGMT_TEST_AMQP_URL"), "name": name}))
    }

    pub fn on_redis(mut self) -> Self {
        let redis = Redis::start();
        if self.plan["queue"]["type"] == "amqp" {
            self.plan["queue"]["type"] = json!("redis");
        }
        self.plan["queue"]["url"] = json!(redis.url());
        Self { redis: Some(redis), ..self }
    }

    #[cfg(feature = "sqs")]
    pub fn on_sqs(self) -> Self {
        let moto = Service::start("moto", &[]);
        let queue = json!({"type": "sqs", "url": moto.variable("AWS_ENDPOINT_URL"), "region": "us-east-1"});
        let app = ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"]
            .into_iter()
            .fold(self.with("queue", queue), |app, name| app.with_env(name, "/dev/null"));
        Self { _moto: Some(moto), ..app.with_env("NO_PROXY", "127.0.0.1") }
    }

    pub fn redis(&self) -> &Redis {
        self.redis.as_ref().unwrap()
    }

    /// Sets the plan's key at a dotted path.
    pub fn with(mut self, path: &str, value: impl Into<Value>) -> Self {
        *path.split('.').fold(&mut self.plan, |section, key| &mut section[key]) = value.into();
        self
    }

    pub fn with_env(self, name: &str, value: &str) -> Self {
        Self { sandbox: self.sandbox.with_env(name, value), ..self }
    }

    /// For a worker on another machine, which has neither the launch's folder nor its environment.
    pub fn away_from_its_folder(self) -> Self {
        let (folder, programs) = (self.sandbox.path(""), python_programs());
        let command = self.plan["worker"]["command"].as_str().unwrap();
        let command = format!("cd '{}' && PATH='{}':$PATH {command}", folder.display(), programs.display());
        self.with("worker.command", command)
    }

    pub fn acknowledging_late(self) -> Self {
        self.with("worker.ack", "late").with_env("ACKS_LATE", "1")
    }

    pub fn with_visibility_timeout(self, seconds: u32) -> Self {
        self.with("queue.visibility_timeout", seconds).with_env("VISIBILITY_TIMEOUT", &seconds.to_string())
    }

    pub fn write(&self, workload: &str) -> &Sandbox {
        self.sandbox.write("plan.yaml", self.plan.to_string());
        self.sandbox.write("workload.def", workload);
        &self.sandbox
    }

    pub fn run(&self, workload: &str) -> Ran {
        let ran = self.write(workload).run("run -n t -p plan.yaml -f workload.def --json");
        assert_eq!(self.sandbox.processes(), [], "{}", ran.stderr);
        ran
    }

    pub fn simulate(&self, workload: &str) -> Ran {
        self.write(workload).run("simulate -p plan.yaml -f workload.def --json")
    }

    #[track_caller]
    pub fn python(&self, code: &str) -> String {
        let mut python = self.sandbox.prepare(Command::new(python_programs().join("python")));
        Ran::from(python.args(["-c", code]).output().unwrap()).exits(0).stdout
    }

    /// The times of each job's starts, ends and failures, by the app's own account.
    pub fn side_file(&self) -> BTreeMap<(String, String), Vec<f64>> {
        let mut times = BTreeMap::<_, Vec<f64>>::new();
        for line in self.sandbox.read("naps.log").lines() {
            let [what, job, time] = Vec::from_iter(line.split(' '))[..] else { panic!("{line}") };
            times.entry((what.to_owned(), job.to_owned())).or_default().push(time.parse().unwrap());
        }
        times
    }

    /// Holds run `t`'s history to the app's own account, job by job.
    #[track_caller]
    pub fn assert_agrees_with_side_file(&self) {
        let replay: Value = serde_json::from_str(&self.sandbox.read("home/runs/t/replays/1/replay.json")).unwrap();
        let (origin, mut ours) = (replay["origin"].as_f64().unwrap() / 1e6, BTreeMap::<_, Vec<f64>>::new());
        for attempt in self.sandbox.ok("export -n t --table attempts").csv() {
            let end = match attempt["outcome"].as_str() {
                "completed" => Some(("end", "end_s")),
                "failed" | "retried" => Some(("fail", "end_s")),
                other => {
                    assert_eq!(other, "killed");
                    None
                }
            };
            for (what, column) in [("start", "start_s")].into_iter().chain(end) {
                let time = origin + attempt[column].parse::<f64>().unwrap();
                ours.entry((what.to_owned(), attempt["job"].clone())).or_default().push(time);
            }
        }
        let theirs = self.side_file();
        let counts = |times: &BTreeMap<(String, String), Vec<f64>>| {
            Vec::from_iter(times.iter().map(|(key, times)| (key.clone(), times.len())))
        };
        assert_eq!(counts(&ours), counts(&theirs));
        for (key, mut times) in ours {
            times.sort_by(f64::total_cmp);
            let is_close = times.iter().zip(&theirs[&key]).all(|(ours, theirs)| (ours - theirs).abs() < TOLERANCE);
            assert!(is_close, "{key:?}: {times:?} against {:?}", theirs[&key]);
        }
    }
}

/// Completed, lost, and attempts beyond each job's first.
pub fn outcome(summary: &Value) -> [u64; 3] {
    let count = |key: &str| summary["jobs"][key].as_u64().unwrap();
    [count("completed"), count("lost"), count("attempts") - count("started")]
}

/// A run that passes has no findings, and tells of its deliveries in its notes.
#[track_caller]
pub fn assert_finds(summary: &Value, words: &str) {
    let told = &summary[if summary["verdict"] == "pass" { "notes" } else { "findings" }];
    assert!(told.to_string().contains(words), "no {words:?} in {told:#}");
}

#[track_caller]
pub fn verdict_of<'a>(summary: &'a Value, check: &str) -> &'a str {
    let found = summary["checks"].as_array().unwrap().iter().find(|it| it["name"] == check);
    found.and_then(|check| check["verdict"].as_str()).unwrap_or_else(|| panic!("no {check} in {summary}"))
}

mod actions;
pub mod amqp;
mod broker_faults;
pub mod descendants;
mod examples;
pub mod external;
mod faults;
mod main_job;
mod recovery;
mod refusals;
mod teardown;
mod verdicts;

use std::collections::HashMap;

use serde_json::Value;

use crate::sandbox::{Sandbox, scenario, wait_for};

/// Jobs wait at this gate until the test opens it, so that no test depends on how long something takes.
const GATED_JOBS: &str = "job: {command: 'until [ -e gate ]; do sleep 0.05; done'}\n";

fn workers(n: u32) -> String {
    format!("controller: {{interval: 50ms, restart_after: 500ms, policy: {{n: {n}}}}}\n")
}

fn attempts(sandbox: &Sandbox) -> Vec<HashMap<String, String>> {
    sandbox.ok("export -n t --table attempts").csv()
}

fn outcomes(sandbox: &Sandbox) -> Vec<String> {
    attempts(sandbox).into_iter().map(|attempt| attempt["outcome"].clone()).collect()
}

#[track_caller]
pub fn check<'a>(summary: &'a Value, name: &str) -> &'a Value {
    summary["checks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|check| check["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {summary}"))
}

/// The names of run `t`'s workers, once exactly `count` are alive and all are running.
#[track_caller]
fn settled_pool(sandbox: &Sandbox, count: usize) -> Vec<String> {
    wait_for(&format!("{count} workers"), || {
        let found = sandbox.ok("find-workers -n t --json").json();
        let workers = found["workers"].as_array().unwrap();
        let settled = workers.len() == count && workers.iter().all(|worker| worker["state"] == "running");
        settled.then(|| workers.iter().map(|worker| worker["id"].as_str().unwrap().to_owned()).collect())
    })
}

/// Sends a signal to the one process of the sandbox whose command line holds `words`.
#[track_caller]
pub fn signal(sandbox: &Sandbox, words: &str, signal: rustix::process::Signal) {
    let pid = wait_for(words, || {
        match sandbox.processes().iter().filter(|(_, line)| line.contains(words)).collect::<Vec<_>>()[..] {
            [&(pid, _)] => Some(pid),
            _ => None,
        }
    });
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid).unwrap(), signal).unwrap();
}

#[track_caller]
fn assert_nothing_runs(sandbox: &Sandbox) {
    assert_eq!(sandbox.processes(), []);
}

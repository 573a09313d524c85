//! Faults and teardown reach all that a job starts, however it leaves its worker.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::*;
use crate::sandbox::{BINARY, Ran, wait_until};
use crate::services::Service;

const WAYS: [&str; 5] = ["bare", "forked", "session", "timeout", "hidden"];

/// Writes a job that starts a process in each of `WAYS` and then waits at the gate. Returns its command.
pub fn escaping_job(sandbox: &Sandbox) -> String {
    sandbox.write("linger.sh", "while [ -e \"$0\" ]; do sleep 0.1; done\n");
    let script = r#"
        cd "${0%/*}"; linger="sh $PWD/linger.sh"
        if mkdir escaped 2>/dev/null; then
            env -i setsid -f $linger bare
            ( ($linger forked &) & )
            setsid $linger session &
            timeout 600 $linger timeout &
            env -i bash -c 'for fd in /proc/$$/fd/*; do eval "exec ${fd##*/}>&-"; done; setsid -f '"$linger hidden"
        fi
        until [ -e gate ] || [ ! -e "$0" ]; do sleep 0.05; done
        echo done >>completions
    "#;
    sandbox.write("job.sh", script);
    format!("timeout 600 sh {}", sandbox.path("job.sh").display())
}

/// The state of each that is alive, by its way. They may have no environment to be known by.
fn escapees(sandbox: &Sandbox) -> BTreeMap<String, char> {
    let start = format!("sh\0{}\0", sandbox.path("linger.sh").display());
    let describe = |entry: fs::DirEntry| {
        let read = |name| fs::read_to_string(entry.path().join(name)).ok();
        let way = read("cmdline")?.strip_prefix(&start)?.trim_end_matches('\0').to_owned();
        Some((way, read("stat")?.rsplit_once(") ")?.1.chars().next()?))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(describe).collect()
}

/// A shell that is stopped while it starts a program shows as `D`.
#[track_caller]
pub fn await_escapees(sandbox: &Sandbox, stopped: bool) {
    wait_until("every escapee", || {
        let found = escapees(sandbox);
        found.len() == WAYS.len() && found.values().all(|&state| "TD".contains(state) == stopped)
    });
}

#[track_caller]
pub fn assert_no_escapee(sandbox: &Sandbox) {
    assert_eq!(escapees(sandbox), BTreeMap::new());
}

fn escaping(mut plan: Value, workload: &str) -> Sandbox {
    let sandbox = scenario("", workload);
    plan["job"] = json!({"command": escaping_job(&sandbox)});
    plan["controller"]["policy"] = json!({"n": 1});
    plan["controller"]["interval"] = json!("50ms");
    sandbox.write("plan.yaml", plan.to_string());
    sandbox
}

/// Starts the job, and leaves it running without a driver.
fn start_job(sandbox: &Sandbox) {
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml");
    await_escapees(sandbox, false);
    driver.signal(Signal::INT);
    driver.finish().exits(5);
}

fn start_replay(sandbox: &Sandbox, workload: &str) -> crate::sandbox::Running {
    sandbox.write("faults.def", workload);
    sandbox.start("execute-workload-test -n t -f faults.def")
}

fn wrapped(sandbox: &Sandbox, wrapper: &str, binary: &str, line: &str) -> Command {
    let mut command = sandbox.prepare(Command::new("env"));
    command.args(wrapper.split_whitespace()).arg(binary).args(line.split(' '));
    command
}

#[test]
fn a_killed_job_completes_once_also_without_root() {
    let sandbox = escaping(json!({}), "SUBMIT 0 1 0 0");
    let (mut wrapper, binary) = ("", sandbox.path("epumgmt").display().to_string());
    fs::hard_link(BINARY, &binary).or_else(|_| fs::copy(BINARY, &binary).map(drop)).unwrap();
    if rustix::process::geteuid().is_root() {
        wrapper = "setpriv --reuid 65534 --regid 65534 --clear-groups";
        fs::set_permissions(sandbox.path(""), fs::Permissions::from_mode(0o777)).unwrap();
    }
    let command = |line| wrapped(&sandbox, wrapper, &binary, line);
    let driver = crate::sandbox::Running::start(command("run -n t -p plan.yaml -f workload.def --json"));
    await_escapees(&sandbox, false);
    Ran::from(command("fetchkill -n t -k 1").output().unwrap()).exits(0);
    assert_no_escapee(&sandbox);
    sandbox.write("gate", "");
    assert_eq!(driver.finish().exits(0).json()["jobs"]["attempts"], 2);
    assert_eq!(sandbox.read("completions"), "done\n");
    assert_nothing_runs(&sandbox);
}

#[test]
fn what_a_finished_job_leaves_ends_with_its_worker() {
    for ending in ["killrun -n t", "reconfigure-n -n t --newn 0"] {
        let sandbox = escaping(json!({}), "SUBMIT 0 1 0 0");
        sandbox.write("gate", "");
        sandbox.ok("execute-workload-test -n t -p plan.yaml");
        await_escapees(&sandbox, false);
        sandbox.ok(ending);
        settled_pool(&sandbox, 0);
        assert_no_escapee(&sandbox);
    }
}

#[test]
fn a_pause_stops_every_descendant_and_a_reclaim_ends_them() {
    let sandbox = escaping(json!({}), "SUBMIT 0 1 0 0");
    start_job(&sandbox);
    let driver = start_replay(&sandbox, "PAUSE 0 1 4");
    await_escapees(&sandbox, true);
    await_escapees(&sandbox, false);
    driver.signal(Signal::INT);
    driver.finish();
    let _driver = start_replay(&sandbox, "RECLAIM 0 1 0.2");
    sandbox.wait_for_events("t", "node_ended", 1);
    assert_no_escapee(&sandbox);
}

#[test]
fn a_paused_worker_ends_at_max_lifetime_without_driver_and_controller() {
    let sandbox = escaping(json!({"pool": {"max_lifetime": "20s"}}), "SUBMIT 0 1 0 0");
    start_job(&sandbox);
    let driver = start_replay(&sandbox, "PAUSE 0 1 8");
    await_escapees(&sandbox, true);
    drop(driver);
    signal(&sandbox, "epumgmt controller", Signal::KILL);
    sandbox.write("gate", "");
    wait_until("every process to end", || sandbox.processes().is_empty());
    assert_no_escapee(&sandbox);
    assert_eq!(sandbox.events("t", "node_ended"), [json!({"node": "w1", "cause": "lifetime"})]);
    assert!(sandbox.events("t", "job_ended").is_empty() && !sandbox.path("completions").exists());
}

#[test]
fn any_one_keeper_may_be_killed() {
    for keeper in ["keep-worker", "keep-job"] {
        let sandbox = escaping(json!({}), "SUBMIT 0 1 0 0");
        start_job(&sandbox);
        signal(&sandbox, keeper, Signal::KILL);
        wait_until("the escapees to end", || escapees(&sandbox).is_empty());
    }
}

#[test]
fn teardown_finds_what_outlived_all_its_keepers() {
    let sandbox = escaping(json!({}), "SUBMIT 0 1 0 0");
    start_job(&sandbox);
    let ours = sandbox.processes().into_iter().filter(|(_, line)| line.starts_with(BINARY));
    let ours: Vec<Pid> = ours.filter_map(|(pid, _)| Pid::from_raw(pid)).collect();
    // The controller first, or it would start a worker.
    let (controller, reader) = (ours[0], fs::File::open(sandbox.run_dir("t").join("mark")).unwrap());
    kill_process(controller, Signal::KILL).unwrap();
    ours[1..].iter().for_each(|&pid| kill_process(pid, Signal::STOP).unwrap());
    ours[1..].iter().rev().for_each(|&pid| _ = kill_process(pid, Signal::KILL));
    let mut stranger = Command::new("sleep").arg("600").stdin(reader).spawn().unwrap();
    sandbox.ok("killrun -n t");
    let is_spared = stranger.try_wait().unwrap().is_none();
    stranger.kill().and_then(|()| stranger.wait()).unwrap();
    assert!(is_spared);
    // One that has shed its environment and its files as well can then no longer be told from a stranger.
    assert!(escapees(&sandbox).keys().all(|way| way == "hidden"), "{:?}", escapees(&sandbox));
}

#[test]
#[ignore = "needs root; run scripts/test"]
fn a_process_that_cannot_be_killed_is_a_leak_until_it_ends() {
    if !rustix::process::geteuid().is_root() {
        return eprintln!("skipped: only root can start a process of another user");
    }
    let job = "job: {command: 'env -i setsid -f setpriv --reuid 65534 sleep 599'}";
    let sandbox = scenario(&(workers(1) + job), "SUBMIT 0 1 0 0");
    // It may then neither signal another user's process nor read its environment.
    let like_a_user = "setpriv --bounding-set -kill,-sys_ptrace";
    let run = |line| Ran::from(wrapped(&sandbox, like_a_user, BINARY, line).output().unwrap());
    run("execute-workload-test -n t -p plan.yaml").exits(0);
    let complaint = run("killrun -n t").exits(4).stderr;
    let (pid, _) = complaint.split_once(" (sleep)").expect(&complaint);
    let pid = Pid::from_raw(pid.rsplit(' ').next().unwrap().parse().unwrap()).unwrap();
    let (summary, removal) = (sandbox.ok("summary -n t --json").json(), sandbox.run("remove -n t"));
    let repeat = run("killrun -n t");
    kill_process(pid, Signal::KILL).unwrap();
    assert!(repeat.exits(4).stderr.contains("(sleep)"));
    assert_eq!((&summary["nodes"]["leaked"], &summary["verdict"]), (&1.into(), &"fail".into()));
    assert!(removal.exits(1).stderr.contains("(sleep)"));
    run("killrun -n t").exits(0);
    assert_eq!(sandbox.ok("summary -n t --json").json()["nodes"]["leaked"], 0);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_job_that_its_broker_takes_back_ends_whole_while_its_worker_lives() {
    let broker = Service::start("rabbit", &[]);
    let settings = "application:set_env(rabbit, consumer_timeout, 3000), \
                    application:set_env(rabbit, channel_tick_interval, 200).";
    broker.bash(&format!("rmq rabbitmqctl eval '{settings}'")).exits(0);
    let url = format!("amqp://guest:guest@127.0.0.1:{}/%2f", broker.port);
    let sandbox = escaping(json!({"queue": {"type": "amqp", "url": url}}), "SUBMIT 0 1 0 0");
    let _driver = sandbox.start("execute-workload-test -n t -p plan.yaml");
    await_escapees(&sandbox, false);
    assert_eq!(sandbox.wait_for_events("t", "job_ended", 1)[0]["outcome"], "timeout");
    wait_until("the escapees to end", || escapees(&sandbox).is_empty());
    assert_eq!(settled_pool(&sandbox, 1), ["w1"]);
}

#[test]
fn a_jobs_signal_to_its_own_group_spares_the_worker() {
    let sandbox = scenario(&(workers(1) + "job: {command: 'kill -s KILL 0'}"), "SUBMIT 0 2 0 0");
    let summary = sandbox.run("execute-workload-test -n t -p plan.yaml --json").exits(6).json();
    assert_eq!([&summary["jobs"]["failed"], &summary["nodes"]["launched"]], [2, 1]);
    assert_eq!(sandbox.events("t", "job_ended")[0]["exit_code"], 137);
}

#[test]
fn long_output_keeps_its_head_and_tail_and_the_job_completes() {
    let job = "job: {command: 'echo first; head -c 40000000 /dev/zero && echo last'}";
    let sandbox = scenario(&(workers(1) + job), "SUBMIT 0 1 0 0");
    let summary = sandbox.ok("execute-workload-test -n t -p plan.yaml --json").json();
    assert!(summary["notes"].to_string().contains("job output was cut"), "{summary}");
    let kept = sandbox.read("home/runs/t/output/1/job-0.w1.1.log");
    let notes = "\n[epumgmt: the output is cut here]\n\n[epumgmt: 23222795 bytes are left out]\n";
    assert_eq!((kept.replace('\0', ""), kept.len()), (format!("first\n{notes}last\n"), (16 << 20) + notes.len()));
}

#[test]
fn the_controllers_log_does_not_grow_without_bound() {
    let program = "[ -e spoke ] || { head -c 40000000 /dev/zero >&2; touch spoke; }; echo 0";
    let sandbox = scenario(&json!({"controller": {"policy": {"type": "command", "command": program}}}).to_string(), "");
    sandbox.ok("launch -n t -p plan.yaml");
    let length = || sandbox.run_dir("t").join("logs/controller.log").metadata().unwrap().len();
    wait_until("the cut", || sandbox.path("spoke").exists() && length() < 17 << 20);
}

#[test]
fn a_value_in_a_jobs_command_is_not_in_the_process_list() {
    let job = "job: {command: 'echo \"${env.TOKEN}\" >seen; until [ -e gate ]; do sleep 0.05; done'}";
    let sandbox = scenario(&(workers(1) + job), "SUBMIT 0 1 0 0").with_env("TOKEN", "swordfish");
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml");
    wait_until("the job", || fs::read_to_string(sandbox.path("seen")).is_ok_and(|seen| seen == "swordfish\n"));
    assert!(!format!("{:?}", sandbox.processes()).contains("swordfish"));
    sandbox.write("gate", "");
    driver.finish().exits(0);
}

//! The hosts pool.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::bench::{Bench, assert_prompt_starts, workers};
use crate::live::descendants::{assert_no_escapee, await_escapees, escaping_job};
use crate::live::signal;
use crate::sandbox::{Ran, Sandbox, provided, wait_until};
use crate::services::Service;
use crate::workers::App;

const A: &str = "127.8.0.1";
const B: &str = "127.8.0.2";

fn plan(bench: &Bench, hosts: &[&str], each: u32, workers: u32) -> Value {
    bench.plan(json!({"type": "hosts", "hosts": hosts, "workers_per_host": each}), workers)
}

fn runs_on(bench: &Bench, host: &str) -> usize {
    let entries = fs::read_dir(bench.path(&format!("{host}/home/.epumgmt/{host}"))).unwrap();
    entries.filter(|entry| entry.as_ref().unwrap().path().is_dir()).count()
}

fn without_region(mut command: std::process::Command) -> std::process::Output {
    command.env_remove("AWS_REGION").env_remove("AWS_DEFAULT_REGION").output().unwrap()
}

#[test]
#[ignore = "needs sshd and RabbitMQ; run scripts/test"]
fn the_binary_is_copied_to_an_alias_of_the_users_configuration() {
    let (sshd, sandbox) = (Service::start("sshd", &[]), Sandbox::new());
    let dir = sandbox.path("it's $far away");
    let plan = json!({
        "queue": {"type": "amqp", "url": provided("EPUMGMT_TEST_AMQP_URL")},
        "pool": {"type": "hosts", "hosts": ["node", "node"], "ssh": {"config": sshd.dir.join("ssh_config"), "dir": dir}},
        "controller": {"policy": {"n": 2}},
    });
    sandbox.write("plan.yaml", plan.to_string());
    sandbox.write("workload.def", "SUBMIT 0 4 0.1 0\n");
    let summary = sandbox.ok("run -n t -p plan.yaml -f workload.def --json").json();
    assert_eq!([&summary["jobs"]["completed"], &summary["nodes"]["launched"], &summary["nodes"]["leaked"]], [4, 2, 0]);
    assert!(fs::read_dir(dir.join("node")).unwrap().all(|entry| entry.unwrap().path().is_file()));

    fs::write(sshd.dir.join("known_hosts"), "").unwrap();
    sandbox.run("launch -n unknown -p plan.yaml").exits(3).warns("Host key verification failed. Log in once");
}

#[test]
#[ignore = "needs sshd and RabbitMQ; run scripts/test"]
fn faults_reach_workers_on_hosts_with_skewed_clocks() {
    let (bench, sandbox) = (Bench::start(None), Sandbox::new());
    bench.add_host(A, json!({"SKEW": "5"}));
    bench.add_host(B, json!({"SKEW": "-5"}));
    sandbox.write("plan.yaml", plan(&bench, &["127.8.0.9", A, B], 2, 2).to_string());
    sandbox.write("workload.def", "SUBMIT 0 2 5 0\nKILL_CONTROLLER 2.5 1\nKILL 3 1\n");
    let summary = sandbox.ok("run -n t -p plan.yaml -f workload.def --json").json();
    assert_eq!([&summary["jobs"]["completed"], &summary["jobs"]["attempts"]], [2, 3]);
    assert_eq!([&summary["nodes"]["launched"], &summary["nodes"]["killed"], &summary["nodes"]["leaked"]], [3, 1, 0]);
    assert_prompt_starts(&sandbox, "t", 2);
    assert_eq!((runs_on(&bench, A), runs_on(&bench, B)), (0, 0));
}

#[test]
#[ignore = "needs sshd and RabbitMQ; run scripts/test"]
fn seats_are_leased_and_a_run_without_its_folder_is_ended_by_name() {
    let (bench, sandbox) = (Bench::start(None), Sandbox::new());
    bench.add_host(A, json!({}));
    sandbox.write("plan.yaml", plan(&bench, &[A], 3, 2).to_string());
    sandbox.ok("launch -n first -p plan.yaml");
    sandbox.ok("launch -n second -p plan.yaml").warns("only 1 of 2").warns("leased by another run");
    let kept = workers(&sandbox, "second")[0]["id"].clone();

    fs::rename(sandbox.run_dir("first"), sandbox.path("lost")).unwrap();
    let zombies = Ran::from(without_region(sandbox.command("list --zombies --json"))).exits(0).json();
    assert_eq!([&zombies["zombies"][0]["run"], &zombies["zombies"][0]["state"]], ["first", "2 running"]);
    sandbox.ok("killrun -n first -p plan.yaml --yes").prints("no machine or process is left");
    assert_eq!(zombies["zombies"][0]["may_be_living"], false);
    assert_eq!(runs_on(&bench, A), 1);
    wait_until("the freed seat to be taken", || workers(&sandbox, "second").len() == 2);
    assert_eq!(workers(&sandbox, "second")[0]["id"], kept);
    sandbox.ok("reconfigure-n -n second --newn 0");
    wait_until("the workers to drain", || workers(&sandbox, "second").is_empty());
    fs::rename(sandbox.path("lost"), sandbox.run_dir("first")).unwrap();
}

#[test]
#[ignore = "needs sshd and RabbitMQ; run scripts/test"]
fn logs_are_fetched_piecemeal_and_a_dead_host_is_named() {
    let (bench, sandbox) = (Bench::start(None), Sandbox::new());
    bench.add_host(A, json!({}));
    bench.add_host(B, json!({}));
    sandbox.write("plan.yaml", plan(&bench, &[A, B], 1, 2).to_string());
    sandbox.ok("launch -n t -p plan.yaml");
    let id = sandbox.ok("list --json").json()["runs"][0]["id"].as_str().unwrap().to_owned();
    let there = bench.path(&format!("{A}/home/.epumgmt/{A}/{id}/logs/extra.log"));
    fs::write(&there, "one\n").unwrap();
    sandbox.ok("logfetch -n t");
    // Only what lies beyond the part that is here already may be copied.
    fs::write(&there, "ONE\ntwo\n").unwrap();
    bench.post("unplug", json!({"name": B}));
    let fetch = sandbox.run("logfetch -n t").exits(4).warns(&format!("cannot reach {B}"));
    assert!(!fetch.stderr.contains(A), "{}", fetch.stderr);
    assert_eq!(sandbox.read("home/runs/t/logs/extra.log"), "one\ntwo\n");

    sandbox.run("killrun -n t").exits(4).warns(&format!("any workers on {B}"));
    assert_eq!(runs_on(&bench, A), 0);
}

#[test]
#[ignore = "needs sshd and RabbitMQ; run scripts/test"]
fn a_kill_waits_neither_for_a_fetch_nor_for_another_host() {
    let (bench, sandbox) = (Bench::start(None), Sandbox::new());
    bench.add_host(A, json!({}));
    bench.add_host(B, json!({}));
    let mut plan = plan(&bench, &[A, B], 1, 1);
    plan["pool"]["ssh"]["sudo"] = json!(true);
    sandbox.write("plan.yaml", plan.to_string());
    sandbox.write("workload.def", "SUBMIT 0 1 0 0\nKILL 2 1\n");
    sandbox.ok("launch -n t -p plan.yaml");
    sandbox.ok("reconfigure-n -n t --newn 2");
    sandbox.wait_for_events("t", "node_requested", 2);
    let (hung, stall) = (bench.path(&format!("{B}/hung")), bench.path(&format!("{A}/stall")));
    fs::write(&stall, "").unwrap();
    let fetch = sandbox.start("logfetch -n t");
    wait_until("the fetch to stall", || bench.path(&format!("{A}/stalled")).exists());
    let replay = sandbox.start("execute-workload-test -n t");
    sandbox.wait_for_events("t", "step_issued", 1);
    fs::write(&hung, "").unwrap();
    sandbox.wait_for_events("t", "step_done", 2);
    assert_eq!(fetch.stdout(), "", "the fetch is still under way");
    [hung, stall].iter().for_each(|file| fs::remove_file(file).unwrap());
    fetch.finish();
    replay.finish().exits(0);
}

#[test]
#[ignore = "needs sshd and RabbitMQ; run scripts/test"]
fn a_binary_that_cannot_run_on_a_host_is_explained() {
    let (bench, sandbox) = (Bench::start(None), Sandbox::new());
    bench.add_host(A, json!({"ARCH": "s390x"}));
    sandbox.write("old-libc", "#!/bin/sh\necho \"version 'GLIBC_2.99' not found\" >&2; exit 1\n");
    fs::set_permissions(sandbox.path("old-libc"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let cases = [
        (json!({}), 3, ["is s390x, but", "scripts/build-static"]),
        (json!({"installed": sandbox.path("old-libc")}), 3, ["GLIBC_2.99", "scripts/build-static"]),
        (json!({"installed": "/nowhere/epumgmt"}), 3, ["is not installed there", A]),
        (json!({"copy": "old-libc"}), 2, ["is not a Linux binary", "old-libc"]),
    ];
    for (binary, code, [cause, hint]) in cases {
        let mut plan = plan(&bench, &[A], 1, 1);
        plan["pool"]["binary"] = binary;
        sandbox.write("plan.yaml", plan.to_string());
        sandbox.run("launch -n t -p plan.yaml").exits(code).warns(cause).warns(hint);
        assert_eq!(runs_on(&bench, A), 0);
    }
}

#[test]
#[ignore = "needs sshd and RabbitMQ; run scripts/test"]
fn the_controller_runs_on_a_services_host() {
    let (bench, sandbox) = (Bench::start(None), Sandbox::new());
    bench.add_host(A, json!({"SKEW": "-5"}));
    bench.add_host(B, json!({"SKEW": "5"}));
    let mut plan = plan(&bench, &[B], 2, 2);
    plan["services"] = json!([{"head": {"host": A, "terminate": "echo \"${.hostname}\" >terminated"}}]);
    plan["controller"]["service"] = json!("head");
    sandbox.write("plan.yaml", plan.to_string());
    sandbox.write("workload.def", "SUBMIT 0 2 5 0\nKILL_CONTROLLER 2.5 1\nKILL 3 1\n");
    let summary = sandbox.ok("execute-workload-test -n t -p plan.yaml --json").json();
    assert_eq!([&summary["jobs"]["completed"], &summary["nodes"]["launched"]], [2, 3]);
    assert!((0.5..4.5).contains(&summary["controller"]["down_s"].as_f64().unwrap()), "{summary}");
    assert_prompt_starts(&sandbox, "t", 2);
    assert!(!sandbox.run_dir("t").join("controller.lock").exists());
    sandbox.ok("killrun -n t").prints("2 workers ended");
    assert_eq!(fs::read_to_string(bench.path(&format!("{A}/home/terminated"))).unwrap(), format!("{A}\n"));
    assert_eq!(runs_on(&bench, B), 0);
    sandbox.ok("killrun -n t");
}

#[test]
#[ignore = "needs sshd and RabbitMQ; run scripts/test"]
fn another_homes_run_of_the_same_name_and_login_is_ended_only_by_its_id() {
    let (bench, sandbox, colleague) = (Bench::start(None), Sandbox::new(), Sandbox::new());
    bench.add_host(A, json!({}));
    for home in [&sandbox, &colleague] {
        home.write("plan.yaml", plan(&bench, &[A], 1, 1).to_string());
    }
    sandbox.ok("launch -n t -p plan.yaml");
    let (id, before) = (sandbox.ok("list --json").json()["runs"][0]["id"].clone(), workers(&sandbox, "t"));
    let id = id.as_str().unwrap();
    let refusal = colleague.run("killrun -n t -p plan.yaml --yes").exits(2).stderr;
    assert!(refusal.contains("--run-id") && refusal.contains(id) && refusal.contains("1 running"), "{refusal}");
    assert_eq!(workers(&sandbox, "t")[0]["id"], before[0]["id"]);
    let zombies = |flags| Ran::from(without_region(colleague.command(&format!("list --zombies -p plan.yaml {flags}"))));
    assert!(zombies("").exits(0).stdout.contains("may be someone's living runs"));
    assert_eq!(zombies("--json").json()["zombies"][0]["may_be_living"], true);

    signal(&sandbox, "epumgmt controller", Signal::KILL);
    let said = colleague.ok(&format!("killrun -n t -p plan.yaml --yes --run-id {id}")).stdout;
    assert!(said.contains("queue was not looked at") && !said.contains("nothing is left"), "{said}");
    assert_eq!(runs_on(&bench, A), 0);
}

#[test]
#[ignore = "needs sshd and RabbitMQ; run scripts/test"]
fn faults_and_teardown_reach_every_descendant_on_a_host() {
    let (bench, sandbox) = (Bench::start(None), Sandbox::new());
    bench.add_host(A, json!({}));
    let mut plan = plan(&bench, &[A], 1, 1);
    plan["job"] = json!({"command": escaping_job(&sandbox)});
    sandbox.write("plan.yaml", plan.to_string());
    sandbox.write("workload.def", "SUBMIT 0 1 0 0\nPAUSE 5 1 3\n");
    let _driver = sandbox.start("execute-workload-test -n t -p plan.yaml");
    await_escapees(&sandbox, true);
    await_escapees(&sandbox, false);
    sandbox.ok("fetchkill -n t -k 1");
    assert_no_escapee(&sandbox);
    sandbox.ok("killrun -n t");

    fs::remove_dir(sandbox.path("escaped")).unwrap();
    let _driver = sandbox.start("execute-workload-test -n again -p plan.yaml");
    await_escapees(&sandbox, true);
    assert!(sandbox.ok("killrun -n again").stdout.contains("nothing is left"));
    assert_no_escapee(&sandbox);
}

#[test]
#[ignore = "needs sshd and RabbitMQ; run scripts/test"]
fn a_controller_on_a_services_host_still_obeys_a_run_whose_folder_was_renamed() {
    let (bench, sandbox) = (Bench::start(None), Sandbox::new());
    bench.add_host(A, json!({}));
    let mut plan = plan(&bench, &[A], 2, 1);
    plan["services"] = json!([{"head": {"host": A}}]);
    plan["controller"]["service"] = json!("head");
    sandbox.write("plan.yaml", plan.to_string());
    sandbox.ok("launch -n t -p plan.yaml");
    fs::rename(sandbox.run_dir("t"), sandbox.run_dir("renamed")).unwrap();
    sandbox.ok("reconfigure-n -n renamed --newn 2");
    wait_until("the second worker", || workers(&sandbox, "renamed").len() == 2);
    sandbox.ok("killrun -n renamed").prints("2 workers ended");
    assert_eq!(runs_on(&bench, A), 0);
}

#[test]
#[ignore = "needs sshd, Celery, Ruby, Redis and RabbitMQ; run scripts/test"]
fn the_users_workers_run_on_hosts_and_lose_their_job_to_a_kill() {
    let bench = Bench::start(None);
    bench.add_host(A, json!({}));
    for app in [App::celery().on_rabbitmq(), App::new("ruby", "consumer").on_redis()] {
        let app = app.away_from_its_folder().with("pool", plan(&bench, &[A], 2, 2)["pool"].clone());
        let summary = app.run("SUBMIT 0 2 8 0\nKILL 3 1\n").exits(6).json();
        assert_eq!([&summary["jobs"]["completed"], &summary["jobs"]["lost"], &summary["nodes"]["leaked"]], [1, 1, 0]);
        app.assert_agrees_with_side_file();
    }
}

#[test]
#[ignore = "needs sshd, Celery and RabbitMQ; run scripts/test"]
fn a_worker_on_a_host_is_cut_off_and_loses_a_jobs_process() {
    let bench = Bench::start(None);
    bench.add_host(A, json!({}));
    let app = App::celery().on_rabbitmq().away_from_its_folder().with("pool", plan(&bench, &[A], 1, 1)["pool"].clone());
    let app = app.with("controller.policy.n", 1).with("proxy.listen", "127.0.0.1");
    let summary = app.run("SUBMIT 0 1 60 0\nKILL_JOB 4 1\nPARTITION 10 1 3\nSUBMIT 10.5 1 0.1 1\n").exits(6).json();
    assert_eq!([&summary["jobs"]["failed"], &summary["jobs"]["completed"], &summary["nodes"]["launched"]], [1, 1, 1]);
    assert!(summary["wait_s"]["max"].as_f64().unwrap() >= 2.5, "{summary}");
}

//! What goes wrong with EC2. Every test ends with no instance left, and another run's untouched.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::bench::workers;
use super::cloud::Cloud;
use crate::sandbox::{Ran, wait_until};
use crate::workers::Redis;

fn kill_controller(cloud: &Cloud, run: &str) {
    let lock = cloud.sandbox.read(&format!("home/runs/{run}/controller.lock"));
    let pid = lock.lines().nth(1).unwrap().parse().unwrap();
    let is_running = || cloud.sandbox.processes().iter().any(|(other, _)| *other == pid);
    assert!(is_running());
    kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
    wait_until("the controller's death", || !is_running());
}

#[test]
#[ignore = "needs moto, sshd and RabbitMQ; run scripts/test"]
fn a_launch_whose_reply_is_withheld_neither_leaks_nor_doubles() {
    let cloud = Cloud::start();
    let sandbox = &cloud.sandbox;
    cloud.use_plan(&cloud.plan(2));
    let launch_unanswered = |run: &str, hidden_s: u32| {
        cloud.set_faults(json!({"withhold": true, "hidden_s": hidden_s}));
        let (before, launch) = (cloud.launched(), sandbox.start(&format!("launch -n {run} -p plan.yaml")));
        wait_until("the launch", || cloud.launched() > before);
        launch
    };

    let launch = launch_unanswered("interrupted", 4);
    launch.signal(Signal::INT);
    launch.finish().exits(5);
    cloud.assert_only_the_bystander_is_left();

    drop(launch_unanswered("killed", 4));
    kill_controller(&cloud, "killed");
    sandbox.ok("killrun -n killed").prints("nothing is left");
    cloud.assert_only_the_bystander_is_left();
    assert_eq!(cloud.launched(), 4);

    // A throttled request has launched nothing, so its teardown waits for nothing.
    cloud.set_faults(json!({"throttled": "RunInstances"}));
    let launch = sandbox.start("launch -n throttled -p plan.yaml");
    let entries = || fs::read_dir(sandbox.run_dir("throttled").join("launches")).map_or(0, Iterator::count);
    wait_until("the pause after the seventh try", || {
        entries() >= 14 && entries() % 2 == 0 && cloud.count("throttled") >= 7
    });
    launch.signal(Signal::INT);
    assert!(!launch.finish().exits(5).stderr.contains("unanswered"));

    // The next controller cannot see the instances, so it has to ask again.
    drop(launch_unanswered("retried", 1000));
    kill_controller(&cloud, "retried");
    cloud.set_faults(json!({"hidden_s": 1000, "drop": 1}));
    let launch = sandbox.start("launch -n retried");
    wait_until("two more tries", || cloud.count("repeated_tokens") >= 2);
    cloud.set_faults(json!({}));
    launch.finish().exits(0).warns("2 workers ready");
    sandbox.ok("killrun -n retried");
    assert_eq!(cloud.launched(), 6);
    cloud.assert_only_the_bystander_is_left();
}

#[test]
#[ignore = "needs moto, sshd and RabbitMQ; run scripts/test"]
fn an_instance_that_ec2_does_not_know_yet_is_neither_failed_nor_gone() {
    let cloud = Cloud::start();
    let sandbox = &cloud.sandbox;
    cloud.use_plan(&cloud.plan(2));
    cloud.set_faults(json!({"hidden_s": 10}));
    sandbox.ok("launch -n t -p plan.yaml").warns("2 workers ready");
    assert_eq!((cloud.launched(), sandbox.events("t", "node_ended").len()), (2, 0));

    cloud.set_faults(json!({"hidden_s": 1000}));
    sandbox.ok("reconfigure-n -n t --newn 3");
    sandbox.wait_for_events("t", "node_requested", 3);
    let killrun = sandbox.start("killrun -n t");
    wait_until("refused terminations", || cloud.count("not_found") >= 4);
    cloud.set_faults(json!({}));
    killrun.finish().exits(0).prints("3 workers ended");
    assert_eq!(cloud.launched(), 3);
    cloud.assert_only_the_bystander_is_left();
}

#[test]
#[ignore = "needs moto, sshd and RabbitMQ; run scripts/test"]
fn a_thousand_instances_are_launched_listed_and_ended_while_half_of_all_calls_are_throttled() {
    let cloud = Cloud::start();
    let (sandbox, mut plan) = (&cloud.sandbox, cloud.plan(1000));
    plan["pool"]["max_nodes"] = json!(1000);
    plan["pool"]["start_by"] = json!("user-data");
    plan["pool"]["poll"] = json!("1h");
    plan["controller"]["scale_in"] = json!("kill");
    cloud.use_plan(&plan);
    cloud.set_faults(json!({"throttle": true, "duds": 1000}));
    let launch = sandbox.start("launch -n t -p plan.yaml");
    sandbox.wait_for_events("t", "node_requested", 1000);
    drop(launch);
    sandbox.ok("killrun -n t").prints("1000 workers ended");
    assert_eq!(cloud.launched(), 1000);
    let calls = cloud.count("RunInstances") + cloud.count("DescribeInstances") + cloud.count("TerminateInstances");
    assert!(
        cloud.count("throttled") > 10 && cloud.count("later_pages") >= 9 && calls < 150,
        "{}",
        cloud.state()["counts"]
    );
    cloud.assert_only_the_bystander_is_left();
}

#[test]
#[ignore = "needs moto, sshd and RabbitMQ; run scripts/test"]
fn a_shortage_is_retried_ever_more_slowly_and_named_in_the_report() {
    let cloud = Cloud::start();
    let (sandbox, mut plan) = (&cloud.sandbox, cloud.plan(10));
    plan["pool"]["instance_type"] = json!(["t3.small", "t3a.small"]);
    plan["controller"]["interval"] = json!(1);
    cloud.use_plan(&plan);
    cloud.set_faults(json!({"capacity": {"t3.small": 2, "t3a.small": 1}}));
    sandbox.write("workload.def", "SUBMIT 0 10 3 0\n");
    let summary = sandbox.ok("run -n t -p plan.yaml -f workload.def --json").prints("only 3 of 10").json();
    assert_eq!([&summary["jobs"]["completed"], &summary["nodes"]["launched"]], [10, 3]);
    assert!(summary["wait_s"]["max"].as_f64().unwrap() >= 9.0, "{summary}");
    // Each of the three workers that comes up may earn a fresh series of tries.
    let rounds = sandbox.events("t", "launch_refused").len() as u64;
    assert!(rounds <= 20 && cloud.count("RunInstances") <= 2 * (rounds + 2), "{rounds}: {}", cloud.state()["counts"]);
    assert!(sandbox.read("home/runs/t/report.html").contains("InsufficientInstanceCapacity"));
    cloud.assert_only_the_bystander_is_left();
}

#[test]
#[ignore = "needs moto, sshd and RabbitMQ; run scripts/test"]
fn an_instance_that_never_boots_and_one_that_is_reclaimed_are_replaced() {
    let cloud = Cloud::start();
    let (sandbox, mut plan) = (&cloud.sandbox, cloud.plan(2));
    plan["pool"]["ready_timeout"] = json!("20s");
    plan["pool"]["max_nodes"] = json!(2);
    cloud.use_plan(&plan);
    cloud.set_faults(json!({"duds": 1}));
    sandbox.ok("launch -n t -p plan.yaml");
    assert_eq!(sandbox.events("t", "node_ended")[0]["cause"], "launch_failed");
    assert_eq!((cloud.launched(), cloud.instances().len()), (3, 2));

    sandbox.write("workload.def", "SUBMIT 0 2 5 0\n");
    let victim = workers(sandbox, "t")[0]["id"].clone();
    let replay = sandbox.start("execute-workload-test -n t --json");
    sandbox.wait_for_events("t", "job_started", 2);
    cloud.call(json!({"Action": "TerminateInstances", "InstanceId.1": victim}), "instanceId");
    let summary = replay.finish().exits(6).json();
    let failed = summary["checks"].as_array().unwrap().iter().filter(|check| check["verdict"] != "pass");
    assert_eq!(Vec::from_iter(failed.map(|check| &check["name"])), ["max_killed_without_fault"]);
    assert_eq!([&summary["jobs"]["completed"], &summary["jobs"]["attempts"], &summary["nodes"]["killed"]], [2, 3, 0]);
    cloud.wait_for_instances(2);
    assert!(sandbox.events("t", "node_ended").contains(&json!({"node": victim, "cause": "gone"})));
    sandbox.ok("killrun -n t");
    assert_eq!(cloud.launched(), 4);
    cloud.assert_only_the_bystander_is_left();
}

#[test]
#[ignore = "needs moto, sshd and RabbitMQ; run scripts/test"]
fn missing_or_expired_credentials_are_explained_and_the_run_is_recoverable() {
    let cloud = Cloud::start();
    let sandbox = &cloud.sandbox;
    cloud.use_plan(&cloud.plan(1));
    let without_credentials = |line: &str| {
        let mut command = sandbox.command(line);
        let sources = ["ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "WEB_IDENTITY_TOKEN_FILE"];
        for name in sources.into_iter().chain(["CONTAINER_CREDENTIALS_RELATIVE_URI", "CONTAINER_CREDENTIALS_FULL_URI"])
        {
            command.env_remove(format!("AWS_{name}"));
        }
        Ran::from(command.output().unwrap()).exits(3).warns("no AWS credentials")
    };
    without_credentials("launch -n t -p plan.yaml");
    sandbox.ok("launch -n t -p plan.yaml");

    cloud.set_faults(json!({"expired": true}));
    sandbox.run("status -n t").exits(3).warns("credentials are expired");
    wait_until("a notice", || sandbox.events("t", "notice").iter().any(|text| text.to_string().contains("expired")));
    cloud.set_faults(json!({}));
    sandbox.write("workload.def", "SUBMIT 0 1 0 0\n");
    sandbox.ok("execute-workload-test -n t");

    without_credentials("killrun -n t").warns("teardown is not proven");
    cloud.set_faults(json!({"expired": true}));
    sandbox.run("killrun -n t").exits(3).warns("credentials are expired");
    sandbox.run("remove -n t").exits(1);
    assert_eq!((cloud.launched(), cloud.instances().len()), (1, 1));
    cloud.set_faults(json!({}));
    sandbox.ok("killrun -n t").prints("1 worker ended");
    cloud.assert_only_the_bystander_is_left();
}

#[test]
#[ignore = "needs moto, sshd and RabbitMQ; run scripts/test"]
fn a_repeated_launch_that_is_refused_is_still_watched_for() {
    let cloud = Cloud::start();
    cloud.use_plan(&cloud.plan(2));
    cloud.set_faults(json!({"drop": 1, "hidden_s": 1000, "repeats": "IdempotentParameterMismatch"}));
    let launch = cloud.sandbox.start("launch -n t -p plan.yaml");
    wait_until("the rollback to wait", || launch.stderr().contains("unanswered launch"));
    cloud.set_faults(json!({}));
    launch.finish().exits(3).warns("IdempotentParameterMismatch");
    assert_eq!(cloud.launched(), 2);
    cloud.assert_only_the_bystander_is_left();
}

#[test]
#[ignore = "needs moto, sshd and RabbitMQ; run scripts/test"]
fn a_launch_that_cannot_work_says_why() {
    let cloud = Cloud::start();
    let (sandbox, mut plan) = (&cloud.sandbox, cloud.plan(1));
    plan["pool"]["ssh"]["identity_file"] = json!("key.pem");
    cloud.use_plan(&plan);
    sandbox.run("launch -n t -p plan.yaml").exits(2).warns("key.pem: No such file");
    sandbox.write("key.pem", "");
    fs::set_permissions(sandbox.path("key.pem"), PermissionsExt::from_mode(0o644)).unwrap();
    sandbox.run("launch -n t -p plan.yaml").exits(2).warns("chmod 600");
    assert_eq!(cloud.launched(), 0);

    let mut plan = cloud.plan(1);
    plan["pool"]["ssh"]["options"] = json!({"PubkeyAuthentication": "no"});
    cloud.use_plan(&plan);
    let launch = sandbox.start("launch -n denied -p plan.yaml");
    let advice = sandbox.wait_for_events("denied", "notice", 1).remove(0).to_string();
    assert!(advice.contains("Permission denied") && advice.contains("ssh.user"), "{advice}");
    launch.signal(Signal::INT);
    launch.finish().exits(5);

    cloud.use_plan(&cloud.plan(1));
    cloud.set_faults(json!({"mishap": "Client.VolumeLimitExceeded: Volume limit exceeded"}));
    sandbox.run("launch -n t -p plan.yaml").exits(4).warns("EC2 ended an instance: Client.VolumeLimitExceeded");
    cloud.assert_only_the_bystander_is_left();
}

#[test]
#[ignore = "needs moto, sshd and RabbitMQ; run scripts/test"]
fn the_plans_profile_beats_keys_in_the_environment() {
    let cloud = Cloud::start();
    let (sandbox, mut plan) = (&cloud.sandbox, cloud.plan(1));
    sandbox.write("credentials", "[lab]\naws_access_key_id = testing\naws_secret_access_key = testing\n");
    let run = |line: &str| {
        let mut command = sandbox.command(line);
        command.env("AWS_SHARED_CREDENTIALS_FILE", sandbox.path("credentials"));
        Ran::from(command.env("AWS_ACCESS_KEY_ID", "another-account").output().unwrap())
    };
    plan["pool"]["profile"] = json!("mistyped");
    cloud.use_plan(&plan);
    run("launch -n t -p plan.yaml").exits(3).warns("mistyped");
    plan["pool"]["profile"] = json!("lab");
    cloud.use_plan(&plan);
    run("launch -n t -p plan.yaml").exits(0);
    assert_eq!(cloud.instances().len(), 1);
    run("killrun -n t").exits(0);
    cloud.assert_only_the_bystander_is_left();
}

#[test]
#[ignore = "needs moto, sshd and Redis; run scripts/test"]
fn a_job_whose_end_went_with_its_instance_is_not_called_lost() {
    let (redis, cloud) = (Redis::start(), Cloud::start());
    let (sandbox, mut plan) = (&cloud.sandbox, cloud.plan(1));
    plan["queue"] = json!({"type": "redis", "url": redis.url(), "name": "jobs"});
    plan["job"] = json!({"command": format!("until [ -e '{}' ]; do sleep 0.1; done", sandbox.path("go").display())});
    cloud.use_plan(&plan);
    sandbox.write("workload.def", "SUBMIT 0 1 0 0\n");
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml");
    sandbox.wait_for_events("t", "job_started", 1);
    // Nobody is left to fetch the worker's log.
    drop(driver);
    kill_controller(&cloud, "t");
    sandbox.write("go", "");
    wait_until("the acknowledgement", || redis.ask("KEYS '*taken:*'").is_empty());
    cloud.call(json!({"Action": "TerminateInstances", "InstanceId.1": cloud.instances()[0]}), "instanceId");

    let summary = sandbox.run("execute-workload-test -n t --resume --json").exits(6).json();
    let lost = summary["checks"].as_array().unwrap().iter().find(|check| check["name"] == "max_lost").unwrap();
    assert_eq!([&summary["jobs"]["lost"], &lost["verdict"]], [&json!(0), &json!("unknown")], "{summary:#}");
    sandbox.ok("killrun -n t");
    cloud.assert_only_the_bystander_is_left();
}

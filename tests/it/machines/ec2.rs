//! The EC2 pool at work, and its teardown.

use std::fs;

use base64::Engine;
use serde_json::{Value, json};

use super::bench::{assert_prompt_starts, workers};
use super::cloud::Cloud;
use crate::sandbox::{BINARY, provided, shipped, wait_until};
use crate::services::free_ports;

fn user_data(request: &Value) -> String {
    let bytes = base64::engine::general_purpose::STANDARD.decode(request["UserData"].as_str().unwrap());
    String::from_utf8(bytes.unwrap()).unwrap()
}

#[test]
#[ignore = "needs moto, sshd and RabbitMQ; run scripts/test"]
fn the_main_job_runs_on_instances_with_skewed_clocks() {
    let cloud = Cloud::start();
    let (sandbox, mut plan) = (&cloud.sandbox, cloud.plan(3));
    let group = json!({"Action": "CreateSecurityGroup", "GroupName": "workers", "GroupDescription": "workers"});
    let group = cloud.call(group, "groupId").remove(0);
    let more = json!({
        "market": "spot", "key": "k1", "security_groups": group, "tags": {"cost-center": 7}, "price_per_hour": 60,
        "user_data": "#!/bin/sh\nsleep 1; echo 'café' >\"$HOME/greeting\"\n",
    });
    plan["pool"].as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    plan["job"] = json!({"command": "cat greeting && sleep $EPUMGMT_JOB_SECONDS"});
    cloud.use_plan(&plan);
    cloud.set_faults(json!({"skews": [5, -5, 5, -5]}));
    sandbox.write("workload.def", "SUBMIT 0 3 6 0\nKILL_CONTROLLER 3 1\nKILL 3.5 1\nSUBMIT 5 3 0.1 3\n");

    let summary = sandbox.ok("run -n t -p plan.yaml -f workload.def --json").json();
    assert_eq!((&summary["jobs"]["completed"], &summary["jobs"]["attempts"]), (&json!(6), &json!(7)), "{summary}");
    let nodes = &summary["nodes"];
    assert_eq!([&nodes["launched"], &nodes["killed"], &nodes["leaked"]], [4, 1, 0]);
    assert!(summary["cost"].as_f64().unwrap() >= 4.0, "each instance is billed for a minute at least: {summary}");
    assert_prompt_starts(sandbox, "t", 3);
    cloud.assert_only_the_bystander_is_left();

    let outputs = fs::read_dir(sandbox.run_dir("t").join("output/1")).unwrap();
    let outputs: Vec<String> = outputs.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert_eq!(outputs, ["café\n"; 6]);
    assert!(sandbox.read("home/runs/t/known_hosts").lines().count() >= 3);
    let request = &cloud.state()["requests"][0];
    let values: Vec<&str> = request.as_object().unwrap().values().map(|value| value.as_str().unwrap()).collect();
    for sent in ["epumgmt:run", "epumgmt:run-id", "epumgmt:owner", "u1", "cost-center", "7", "spot", "k1", &group] {
        assert!(values.contains(&sent), "{sent} is not in {request}");
    }
    assert!(!user_data(request).contains("amqp://"));
}

#[test]
#[ignore = "needs moto, sshd and RabbitMQ; run scripts/test"]
fn drained_instances_are_terminated_and_survivors_are_named() {
    let cloud = Cloud::start();
    let sandbox = &cloud.sandbox;
    cloud.use_plan(&cloud.plan(3));
    sandbox.ok("launch -n t -p plan.yaml");
    sandbox.ok("reconfigure-n -n t --newn 2");
    let protected = cloud.wait_for_instances(2).remove(0);
    wait_until("the scale-in", || sandbox.events("t", "node_ended").iter().any(|end| end["cause"] == "scaled_in"));

    let stranger = sandbox.command("killrun -n t").env("AWS_ACCESS_KEY_ID", "another-account").output().unwrap();
    crate::sandbox::Ran::from(stranger).exits(3).warns("these credentials are for 222222222222");
    let protect = |on: &str| {
        let query =
            json!({"Action": "ModifyInstanceAttribute", "InstanceId": protected, "DisableApiTermination.Value": on});
        cloud.call(query, "return");
    };
    protect("true");
    sandbox.run("killrun -n t").exits(4).warns(&format!("instance {protected}"));
    assert_eq!(cloud.instances(), std::slice::from_ref(&protected));
    assert_eq!(sandbox.run("summary -n t --json").json()["nodes"]["leaked"], 1);
    protect("false");
    sandbox.ok("killrun -n t").prints("nothing is left");
    cloud.assert_only_the_bystander_is_left();
}

#[test]
#[ignore = "needs moto, sshd and RabbitMQ; run scripts/test"]
fn a_run_without_its_folder_is_found_and_ended_by_name() {
    let cloud = Cloud::start();
    let sandbox = &cloud.sandbox;
    cloud.use_plan(&cloud.plan(2));
    sandbox.ok("launch -n t -p plan.yaml");
    let zombies = || {
        let found = sandbox.ok("list --zombies --json").json();
        let kinds = found["zombies"].as_array().unwrap().iter().map(|zombie| zombie["kind"].clone());
        // The mock's instances are this machine, so their workers show as its processes too.
        kinds.filter(|kind| kind != "process").collect::<Vec<_>>()
    };
    assert_eq!(zombies(), ["instance"], "only the bystander");

    fs::rename(sandbox.run_dir("t"), sandbox.path("lost")).unwrap();
    let namesake = cloud.plant("t", "older", "u1");
    let volume = json!({"Action": "CreateVolume", "AvailabilityZone": "us-east-1a", "Size": "1"});
    cloud.call(Cloud::tagged(volume, "volume", ["t", "older", "u1"]), "volumeId");
    assert_eq!(zombies().len(), 5);
    sandbox.run("killrun -n t").exits(1).warns("-p PLAN --yes");
    let elsewhere =
        sandbox.command("killrun -n t -p plan.yaml --yes").env("EPUMGMT_HOME", sandbox.path("other")).output();
    crate::sandbox::Ran::from(elsewhere.unwrap()).exits(2).warns("choose one with --run-id").warns(&namesake);
    sandbox.run("killrun -n t -p plan.yaml --run-id older").exits(2).warns("add --yes");
    assert_eq!(cloud.instances().len(), 3);
    sandbox.ok("killrun -n t -p plan.yaml --run-id older --yes");
    assert_eq!(zombies(), ["instance"; 3]);
    sandbox.ok("killrun -n t -p plan.yaml --yes").warns("it is u2's").prints("no machine or process is left");
    cloud.assert_only_the_bystander_is_left();
    // So that its queues are removed from the shared broker.
    fs::rename(sandbox.path("lost"), sandbox.run_dir("t")).unwrap();
    sandbox.ok("killrun -n t");

    // While the folder is there the name means its run, and not a colleague's with the same login name.
    let colleagues = cloud.plant("t", "later", "u1");
    sandbox.ok("killrun -n t -p plan.yaml --yes").warns("Leaving run id later alone");
    assert_eq!(cloud.instances(), [colleagues]);
}

#[test]
#[ignore = "needs moto, sshd and RabbitMQ; run scripts/test"]
fn instances_start_from_user_data_and_end_themselves() {
    let cloud = Cloud::start();
    let (sandbox, mut plan) = (&cloud.sandbox, cloud.plan(1));
    sandbox.write("download", format!("#!/bin/sh\nexec {BINARY} \"$@\"\n"));
    let digest = std::process::Command::new("sha256sum").arg(sandbox.path("download")).output().unwrap().stdout;
    let (url, digest) = (format!("http://127.0.0.1:{}/epumgmt", cloud.bench.port), str::from_utf8(&digest[..64]));
    plan["pool"]["binary"] = json!({"url": url, "sha256": "0".repeat(64)});
    cloud.use_plan(&plan);
    sandbox.run("launch -n wrong -p plan.yaml").exits(3).warns("the download's SHA-256 is");
    cloud.assert_only_the_bystander_is_left();

    plan["pool"]["binary"]["sha256"] = json!(digest.unwrap());
    plan["pool"]["start_by"] = json!("user-data");
    plan["pool"]["user_data"] = json!(format!("#cloud-config\n{}", json!({"runcmd": ["sleep 3; touch ~/prepared"]})));
    plan["job"] = json!({"command": "test -e prepared"});
    plan["controller"]["scale_in"] = json!("kill");
    cloud.use_plan(&plan);
    sandbox.write("workload.def", "SUBMIT 0 2 0.1 0\n");
    let ran =
        sandbox.ok("run -n t -p plan.yaml -f workload.def --json").prints("password is in each instance's user data");
    assert_eq!(ran.json()["jobs"]["completed"], 2);
    assert!(!sandbox.run_dir("t").join("known_hosts").exists());

    // Once the controller has lost its credentials, only the instance itself can end the instance.
    let mut plan = cloud.plan(1);
    plan["pool"]["max_lifetime"] = json!("20s");
    cloud.use_plan(&plan);
    let (before, _launch) = (cloud.launched(), sandbox.start("launch -n brief -p plan.yaml"));
    wait_until("the launch", || cloud.launched() > before);
    cloud.set_faults(json!({"expired": true}));
    cloud.wait_for_instances(0);
    assert_eq!(cloud.count("shut_down"), 1);
    cloud.set_faults(json!({}));
    sandbox.ok("killrun -n brief");
    cloud.assert_only_the_bystander_is_left();
}

#[test]
#[ignore = "needs moto, sshd and RabbitMQ; run scripts/test"]
fn one_plan_brings_up_a_broker_a_controller_and_workers() {
    let cloud = Cloud::start();
    let (sandbox, mut plan, port) = (&cloud.sandbox, cloud.plan(2), free_ports());
    let up = shipped("scripts/services/rabbit-up.sh");
    let boot = format!("BASE_PORT={port} {up} \"$HOME/rabbit\"; echo port={port} >>\"$EPUMGMT_OUTPUT\"");
    plan["services"] = json!([{"head": {"ec2": {"instance_type": "t3.large", "price_per_hour": 3600}, "boot": boot}}]);
    plan["pool"]["price_per_hour"] = json!(0);
    plan["queue"]["url"] = json!("amqp://guest:guest@127.0.0.1:${head.port}/%2f");
    plan["controller"]["service"] = json!("head");
    cloud.use_plan(&plan);
    cloud.set_faults(json!({"skews": [0, 5, -5]}));
    sandbox.ok("launch -n t -p plan.yaml");
    assert_eq!((cloud.instances().len(), workers(sandbox, "t").len()), (3, 2));
    assert!(!sandbox.run_dir("t").join("controller.lock").exists());

    sandbox.write("workload.def", "SUBMIT 0 2 4 0\nKILL_CONTROLLER 1 1\nKILL 3 1\n");
    let summary = sandbox.ok("execute-workload-test -n t --json").json();
    assert_eq!([&summary["jobs"]["completed"], &summary["controller"]["kills"]], [2, 1]);
    assert_prompt_starts(sandbox, "t", 2);
    sandbox.ok("reconfigure-n -n t --newn 1");
    cloud.wait_for_instances(2);
    sandbox.ok("killrun -n t").prints("nothing is left");
    cloud.assert_only_the_bystander_is_left();
    let cost = || sandbox.ok("summary -n t --json").json()["cost"].as_f64().unwrap();
    let (of_the_head, _) = (cost(), sandbox.ok("killrun -n t"));
    assert!(of_the_head >= 60.0 && cost() == of_the_head, "{of_the_head}");
    assert_eq!(sandbox.events("t", "service_instance_ended").len(), 1);

    plan["services"] = json!([{"head": {"ec2": {}}}, {"broker": {"beside": "head", "boot": "echo no room; exit 9"}}]);
    plan["queue"]["url"] = json!(provided("EPUMGMT_TEST_AMQP_URL"));
    cloud.use_plan(&plan);
    sandbox.run("launch -n broken -p plan.yaml").exits(4).warns("`broker` of level 2").warns("no room");
    cloud.assert_only_the_bystander_is_left();
}

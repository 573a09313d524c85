//! Faults of the broker itself. They share one broker of their own, and take turns with it.

use rustix::process::Signal;

use super::*;
use crate::sandbox::{shipped, wait_until};
use crate::services::Service;

const PASSWORD: &str = "hunter2-7f3a";

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_run_rides_out_what_befalls_its_broker() {
    let login = format!("default_user = tester\ndefault_pass = {PASSWORD}");
    let broker = Service::start("rabbit", &[("EXTRA_CONF", &login), ("TLS", "1")]);
    amqps_with_a_private_authority_and_no_password_on_show(&broker);
    the_manuals_permissions_are_enough_and_each_is_needed(&broker);
    connection_cut_mid_job(&broker);
    connection_cut_during_the_launch(&broker);
    memory_alarm(&broker);
    a_quorum_queue_without_a_leader_has_lost_nothing(&broker);
    restart(&broker);
    consumer_timeout(&broker);
}

fn control(broker: &Service, arguments: &str) {
    broker.bash(&format!("rmq rabbitmqctl -q {arguments}")).exits(0);
}

fn on(broker: &Service, plan: &str, workload: &str) -> Sandbox {
    let sandbox =
        scenario(plan, workload).with_env("AMQP_URL", format!("amqp://tester:{PASSWORD}@127.0.0.1:{}", broker.port));
    sandbox.ok("launch -n t -p plan.yaml");
    sandbox
}

fn amqps_with_a_private_authority_and_no_password_on_show(broker: &Service) {
    let url = format!("amqps://tester:{PASSWORD}@localhost:{}", broker.port + 3);
    let sandbox = scenario(&format!("queue:\n  type: amqp\n  url: {url}\n"), "SUBMIT 0 2 0 0")
        .with_env("EPUMGMT_LOG", "epumgmt=trace");
    let mut shown = sandbox.run("launch -n t -p plan.yaml").exits(3).warns("unknown authority").stderr;

    let authority = broker.dir.join("ca.pem").display().to_string();
    let job = "job: {command: 'env; until [ -e gate ]; do sleep 0.05; done'}\n";
    sandbox.write(
        "plan.yaml",
        format!("{}  name: q\n  ca_file: {authority}\n{job}{}", sandbox.read("plan.yaml"), workers(1)),
    );
    let driver = sandbox.start("run -n t -p plan.yaml -f workload.def");
    sandbox.wait_for_events("t", "job_started", 1);
    let outsider = sandbox.start(&format!("worker --url {url} --queue q --ca-file {authority}"));
    sandbox.wait_for_events("t", "job_ended", 1);
    shown += &format!("{:?}{:?}", sandbox.processes(), sandbox.ok("status"));
    sandbox.write("gate", "");
    shown += &format!("{:?}{}", driver.finish().exits(0), outsider.stderr());
    assert!(!shown.contains(PASSWORD), "{shown}");
    let holders = broker.bash(&format!(
        "cd '{}' && grep -rl {PASSWORD} . | sort | xargs stat -c '%a %n'",
        sandbox.run_dir("t").display()
    ));
    assert_eq!(holders.stdout, "600 ./plan.yaml\n600 ./worker.json\n");

    // The certificate is not for the proxy's address, and is still held to the URL's host.
    sandbox.write("cut.def", "PARTITION 0 1 1\nSUBMIT 0.2 1 0 0\n");
    let cut = "run -p plan.yaml -f cut.def --set proxy.listen=127.0.0.2 --set queue.name=cut --json";
    let summary = sandbox.ok(cut).json();
    assert!(summary["wait_s"]["max"].as_f64().unwrap() >= 0.8, "{summary}");
}

fn the_manuals_permissions_are_enough_and_each_is_needed(broker: &Service) {
    let manual = std::fs::read_to_string(shipped("docs/reference/brokers.md")).unwrap().replace("\\\n", "");
    let grant = manual.lines().find_map(|line| line.strip_prefix("rabbitmqctl ")).unwrap();
    control(broker, "add_user runner pw");
    let plan = workers(2) + "queue: {type: amqp, name: epumgmt-jobs}";
    let sandbox = scenario(&plan, "SUBMIT 0 4 0.1 0\nKILL 0 1")
        .with_env("AMQP_URL", format!("amqp://runner:pw@127.0.0.1:{}", broker.port));
    let write_rights = "|amq\\.direct|amq\\.default";
    for lesser in [
        grant.replacen("epumgmt-jobs.*|", "", 1),
        grant.replacen("|amq\\.gen-.*", "", 1),
        grant.replace(write_rights, "|amq\\.direct"),
        grant.replace(write_rights, "|amq\\.default"),
        grant.replace("|amq\\.direct)", ")"),
    ] {
        control(broker, &lesser);
        sandbox.run("launch -n t -p plan.yaml").exits(3).warns("the user lacks a permission");
        assert!(!sandbox.run_dir("t").exists(), "{lesser}");
    }
    control(broker, grant);
    let ran = sandbox.ok("run -n t -p plan.yaml -f workload.def --json");
    assert!(ran.json()["jobs"]["completed"] == 4 && !ran.stderr.contains("warning"), "{ran:?}");
}

fn connection_cut_during_the_launch(broker: &Service) {
    let sandbox = scenario(&(workers(1) + "queue: {type: amqp, name: cut}"), "")
        .with_env("AMQP_URL", format!("amqp://tester:{PASSWORD}@127.0.0.1:{}", broker.port));
    let launch = sandbox
        .start("launch -n t -p plan.yaml --set pool.type=external --set 'controller.policy={type: external, min: 1}'");
    wait_until("the wait for workers", || launch.stderr().contains("0 of 1 workers"));
    control(broker, "close_all_connections cut");
    let _worker = sandbox.start("worker --queue cut");
    launch.finish().exits(0);
}

fn connection_cut_mid_job(broker: &Service) {
    let sandbox = on(broker, &(workers(1) + GATED_JOBS + "queue: {type: amqp}"), "SUBMIT 0 1 0 0");
    let driver = sandbox.start("execute-workload-test -n t --json");
    sandbox.wait_for_events("t", "job_started", 1);
    control(broker, "close_all_connections cut");
    sandbox.wait_for_events("t", "notice", 1);
    sandbox.write("gate", "");
    let summary = driver.finish().exits(0).prints("lost its connection").json();
    assert_eq!(
        [&summary["jobs"]["submitted"], &summary["jobs"]["attempts"], &summary["jobs"]["duplicated"]],
        [1, 2, 1]
    );
}

fn memory_alarm(broker: &Service) {
    let sandbox = on(broker, &(workers(2) + "queue: {type: amqp}"), "SUBMIT 3 4 0 0\nKILL 12 1\nSUBMIT 17 1 0 4");
    let driver = sandbox.start("execute-workload-test -n t --json");
    wait_until("second 0", || sandbox.run_dir("t").join("replays/1/replay.json").exists());
    // The driver is held, so that the alarm comes before its first step however long raising it takes. The KILL
    // is well after that, as one that comes late makes the verdict unknown.
    driver.signal(Signal::STOP);
    control(broker, "set_vm_memory_high_watermark 0");
    driver.signal(Signal::CONT);
    // By the last step, the KILL is long done and neither SUBMIT is.
    sandbox.wait_for_events("t", "step_issued", 3);
    assert_eq!(sandbox.events("t", "step_done"), [serde_json::json!({"step": 1})]);
    let latecomer = sandbox.start("launch -n late -p plan.yaml");
    wait_until("the reason for the wait", || latecomer.stderr().contains("blocks publishers"));
    control(broker, "set_vm_memory_high_watermark 0.4");
    latecomer.finish().exits(0);
    let summary = driver.finish().exits(0).prints("blocks publishers").json();
    assert_eq!([&summary["jobs"]["completed"], &summary["jobs"]["duplicated"], &summary["nodes"]["killed"]], [5, 0, 1]);
    assert!(summary["wait_s"]["p50"].as_f64().unwrap() >= 10.0, "{summary}");
}

fn a_quorum_queue_without_a_leader_has_lost_nothing(broker: &Service) {
    let plan =
        "queue: {type: amqp, name: led, kind: quorum}\npool: {type: external}\ncontroller: {policy: {type: external}}";
    let sandbox = on(broker, plan, "SUBMIT 0 5 0 0");
    let driver = sandbox.start("execute-workload-test -n t --json");
    sandbox.wait_for_events("t", "step_done", 1);
    let member = |verb: &str| {
        control(broker, &format!(r#"eval "ok = ra:{verb}_server(quorum_queues, {{'%2F_led', node()}}).""#));
    };
    member("stop");
    wait_until("the doubt", || driver.stderr().contains("the missing jobs may still be in it"));
    assert_eq!(sandbox.events("t", "jobs_lost").len(), 0);
    member("restart");
    let _worker = sandbox.start("worker --queue led");
    let summary = driver.finish().exits(0).json();
    assert_eq!([&summary["jobs"]["completed"], &summary["jobs"]["lost"]], [5, 0]);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_classic_queue_is_classic_whatever_the_virtual_hosts_default() {
    let broker = Service::start("rabbit", &[]);
    // 3.10 takes the option, and has no such default.
    control(&broker, "add_vhost v --default-queue-type quorum");
    control(&broker, "set_permissions -p v guest '.*' '.*' '.*'");
    let sandbox = scenario(&(workers(1) + "queue: {type: amqp}"), "SUBMIT 0 1 0 0")
        .with_env("AMQP_URL", format!("amqp://guest:guest@127.0.0.1:{}/v", broker.port));
    sandbox.ok("execute-workload-test -n t -p plan.yaml");
    let types = broker.bash("rmq rabbitmqctl -s list_queues -p v type | sort -u").exits(0).stdout;
    assert_eq!(types, "classic\n");
    sandbox.ok("killrun -n t");
}

fn restart(broker: &Service) {
    let sandbox = on(broker, &(workers(2) + GATED_JOBS + "queue: {type: amqp}"), "SUBMIT 0 6 0 0\nSUBMIT 8 4 0 6");
    let driver = sandbox.start("execute-workload-test -n t --json");
    sandbox.wait_for_events("t", "step_done", 1);
    sandbox.wait_for_events("t", "job_started", 2);
    broker.bash("stop rabbit").exits(0);
    sandbox.wait_for_events("t", "step_issued", 2);
    sandbox.write("gate", "");
    sandbox.wait_for_events("t", "job_ended", 2);
    broker.bash(&format!("HOME=$D spawn rabbit rabbitmq-server; wait_for 180 listening {}", broker.port)).exits(0);
    let summary = driver.finish().exits(0).json();
    assert_eq!([&summary["jobs"]["completed"], &summary["jobs"]["lost"], &summary["nodes"]["launched"]], [10, 0, 2]);
    sandbox.ok("fetchkill -n t -k 1");
    wait_until("the controller to act again", || settled_pool(&sandbox, 2) == ["w2", "w3"]);
}

fn consumer_timeout(broker: &Service) {
    control(
        broker,
        "eval 'application:set_env(rabbit, consumer_timeout, 2000), application:set_env(rabbit, channel_tick_interval, 200).'",
    );
    let sandbox =
        on(broker, &(workers(2) + "queue: {type: amqp, consumer_timeout: 2s}"), "SUBMIT 0 1 1h 0\nSUBMIT 0 1 0 1");
    let summary = sandbox.run("execute-workload-test -n t --json").exits(6).prints("the longest job takes 1h").json();
    assert_eq!([&summary["jobs"]["completed"], &summary["jobs"]["failed"]], [1, 1]);
    assert!(
        check(&summary, "max_failed")["detail"]
            .as_str()
            .unwrap()
            .contains("job 0 (it ran longer than the broker's consumer_timeout")
    );
    let timeouts = outcomes(&sandbox).iter().filter(|outcome| *outcome == "timeout").count();
    assert!((2..=4).contains(&timeouts), "{timeouts}");

    broker.bash("stop rabbit").exits(0);
    let ran = sandbox.run("killrun -n t").exits(4);
    assert!(ran.stderr.contains("may still have the queues `t-") && !ran.stdout.contains("nothing is left"), "{ran:?}");
    assert_nothing_runs(&sandbox);
    broker.bash(&format!("HOME=$D spawn rabbit rabbitmq-server; wait_for 180 listening {}", broker.port)).exits(0);
    sandbox.ok("killrun -n t");
    assert!(
        !broker.bash("rmq rabbitmqctl -s list_queues name").exits(0).stdout.lines().any(|name| name.starts_with("t-"))
    );
}

//! A run is down only once that is proven, and until then its record stays.

use std::collections::BTreeSet;

use rustix::process::Signal;

use super::*;
use crate::sandbox::wait_until;
use crate::services::{Service, free_ports};

fn listed(sandbox: &Sandbox, run: &str) -> Value {
    let runs = sandbox.ok("list --json").json()["runs"].clone();
    runs.as_array().unwrap().iter().find(|entry| entry["run"] == run).cloned().unwrap_or_default()
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_queue_out_of_reach_keeps_the_record_until_it_is_gone_or_abandoned() {
    let broker = Service::start("rabbit", &[]);
    let url = format!("amqp://guest:guest@127.0.0.1:{}/%2f", broker.port);
    let sandbox = scenario(&(workers(1) + "queue: {type: amqp}"), "").with_env("AMQP_URL", url);
    let external =
        "queue: {type: amqp, name: theirs}\npool: {type: external}\ncontroller: {policy: {type: external, min: 0}}";
    sandbox.write("external.yaml", external);
    for launch in ["t -p plan.yaml", "outside -p external.yaml", "lost -p plan.yaml", "early -p plan.yaml"] {
        sandbox.ok(&format!("launch -n {launch}"));
    }
    sandbox.ok("killrun -n early");
    broker.bash("rmq rabbitmqctl stop_app").exits(0);
    assert!(sandbox.ok("killrun -n early").stdout.contains("nothing is left"));
    for run in ["t", "outside"] {
        let killrun = sandbox.run(&format!("killrun --no-fetch -n {run}")).exits(4);
        assert!(killrun.stdout.is_empty() && killrun.stderr.contains("the run's queue"), "{killrun:?}");
        assert!(!killrun.stderr.contains("guest:guest"), "{killrun:?}");
        let entry = listed(&sandbox, run);
        assert!(entry["state"] == "up" && entry["remains"][0].as_str().unwrap().contains("queue"), "{entry}");
        assert!(sandbox.ok(&format!("status -n {run}")).stdout.contains("teardown unfinished"));
        assert!(sandbox.run(&format!("remove -n {run}")).exits(1).stderr.contains("--abandon"));
    }
    assert!(sandbox.ok("remove -n lost --abandon").stdout.starts_with("Abandoned: the run's queue"));
    assert_eq!(listed(&sandbox, "lost"), Value::Null);
    assert_nothing_runs(&sandbox);

    broker.bash("rmq rabbitmqctl start_app").exits(0);
    for run in ["t", "outside"] {
        sandbox.ok(&format!("killrun -n {run}"));
        assert_eq!(listed(&sandbox, run)["state"], "down");
        sandbox.ok(&format!("remove -n {run}"));
    }
}

#[test]
fn a_launch_that_never_reached_its_broker_frees_its_name() {
    let sandbox = scenario(&format!("queue: {{type: amqp, url: 'amqp://127.0.0.1:{}'}}", free_ports()), "");
    sandbox.run("launch -n t -p plan.yaml").exits(3);
    assert!(!sandbox.run_dir("t").exists());
}

#[test]
fn teardown_waits_for_a_driver_that_could_still_submit() {
    let sandbox = scenario(&workers(1), "SUBMIT 0 1 0 0\nSUBMIT 1h 1 0 1");
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml");
    sandbox.wait_for_events("t", "job_ended", 1);
    driver.signal(Signal::STOP);
    let killrun = sandbox.start("killrun --no-fetch -n t");
    wait_until("the worker to end", || sandbox.processes().iter().all(|(_, line)| !line.contains("worker")));
    assert_eq!(listed(&sandbox, "t")["state"], "up");
    driver.signal(Signal::CONT);
    assert!(killrun.finish().exits(0).stdout.contains("nothing is left"));
}

#[test]
fn runs_without_a_name_that_start_together_get_one_each() {
    let sandbox = scenario(&workers(1), "SUBMIT 0 1 0 0");
    let drivers: Vec<_> = (0..4).map(|_| sandbox.start("run -p plan.yaml -f workload.def --json")).collect();
    let names: BTreeSet<_> = drivers.into_iter().map(|run| run.finish().exits(0).json()["run"].to_string()).collect();
    assert_eq!(names.len(), 4, "{names:?}");
}

#[test]
fn remove_does_not_delete_other_peoples_messages() {
    let sandbox = scenario(&workers(0), "");
    sandbox.ok("launch -n t -p plan.yaml");
    sandbox.write("home/runs/t/rejected/message", "an order");
    assert!(sandbox.run("remove -n t --abandon").exits(1).stderr.contains("move that folder away"));
    std::fs::rename(sandbox.run_dir("t").join("rejected"), sandbox.path("kept")).unwrap();
    sandbox.ok("remove -n t");
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_plans_command_that_is_given_up_ends_whole() {
    let plan = "queue: {type: amqp, name: QUEUE}\ncontroller: {policy: {type: external, min: 0}}\n\
                pool: {type: external, list: 'timeout 900 sleep 900; true'}";
    let (sandbox, _) = amqp::on_broker(plan, "");
    let launch = sandbox.start("launch -n t -p plan.yaml");
    wait_until("pool.list", || sandbox.processes().iter().any(|(_, line)| line.starts_with("sleep 900")));
    launch.signal(Signal::INT);
    launch.finish().exits(5);
    wait_until("its processes to end", || sandbox.processes().is_empty());
}

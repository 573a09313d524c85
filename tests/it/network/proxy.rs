//! The proxy's life, and what it lets through.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::live::signal;
use crate::sandbox::{Sandbox, wait_for, wait_until};
use crate::workers::Redis;

fn scenario(redis: &Redis, workload: &str) -> Sandbox {
    let plan = json!({"queue": {"type": "redis", "url": redis.url()}, "controller": {"policy": {"n": 1}}});
    crate::sandbox::scenario(&plan.to_string(), workload)
}

fn has_proxy(sandbox: &Sandbox) -> bool {
    sandbox.processes().iter().any(|(_, line)| line.contains(" proxy "))
}

/// What the desk answers, and the connection that holds the lease.
fn ask_desk(sandbox: &Sandbox, token: Option<&str>) -> (String, TcpStream) {
    let desk = serde_json::from_str::<Value>(&sandbox.read("home/runs/t/proxy.json")).unwrap()["desk"].take();
    assert_eq!(desk["host"], "127.0.0.1");
    let mut stream = TcpStream::connect(format!("127.0.0.1:{}", desk["port"])).unwrap();
    stream.write_all(format!("{} visitor 0\n", token.or(desk["token"].as_str()).unwrap()).as_bytes()).unwrap();
    let mut answer = [0; 16];
    let length = stream.read(&mut answer).unwrap();
    (String::from_utf8_lossy(&answer[..length]).trim().to_owned(), stream)
}

#[test]
#[ignore = "needs Redis; run scripts/test"]
fn only_a_run_that_needs_a_proxy_has_one() {
    let redis = Redis::start();
    let sandbox = scenario(&redis, "SUBMIT 0 1 0.1 0\n");
    sandbox.ok("execute-workload-test -n t -p plan.yaml");
    assert!(!has_proxy(&sandbox));
    sandbox.write("cut.def", "PARTITION 0 1 0.1\n");
    sandbox.run("execute-workload-test -n t -f cut.def").exits(2).warns("`proxy: {}` in its plan");
    sandbox.ok("killrun -n t");

    sandbox.ok("launch -n u -p plan.yaml --set proxy={}");
    assert!(has_proxy(&sandbox));
    sandbox.ok("execute-workload-test -n u -f cut.def");
    sandbox.ok("killrun -n u");
    assert_eq!(sandbox.processes(), []);
}

#[test]
#[ignore = "needs Redis; run scripts/test"]
fn an_outage_resets_and_refuses_and_ends_without_its_driver() {
    let redis = Redis::start();
    let sandbox = scenario(&redis, "BROKER_DOWN 0 5\nSUBMIT 600 1 1 0\n");
    sandbox.ok("launch -n t -p plan.yaml --set proxy={}");
    assert_eq!(ask_desk(&sandbox, Some("a-guess")).0, "");
    let (port, _lease) = ask_desk(&sandbox, None);
    let connect = || TcpStream::connect(format!("127.0.0.1:{port}"));
    let ping = |stream: &mut TcpStream| {
        let mut answer = [0; 7];
        stream.write_all(b"PING\r\n").and_then(|()| stream.read_exact(&mut answer)).map(|()| answer).ok()
    };
    let mut stream = connect().unwrap();
    assert_eq!(ping(&mut stream), Some(*b"+PONG\r\n"));

    let driver = sandbox.start("execute-workload-test -n t");
    assert_eq!(stream.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
    driver.signal(Signal::KILL);
    wait_until("a refusal", || connect().is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused));
    wait_for("the rule to expire", || ping(&mut connect().ok()?));
}

#[test]
#[ignore = "needs Redis; run scripts/test"]
fn a_proxy_that_dies_is_restarted_with_its_workers_ports() {
    let redis = Redis::start();
    let sandbox = scenario(&redis, "SLOW 0 1 0.1 0.01\nSUBMIT 3 2 0.1 0\n");
    let driver = sandbox.start("run -n t -p plan.yaml -f workload.def --json");
    sandbox.wait_for_events("t", "step_done", 1);
    signal(&sandbox, " proxy ", Signal::KILL);
    let summary = driver.finish().exits(0).warns("the proxy died").json();
    assert_eq!((&summary["jobs"]["completed"], &summary["nodes"]["launched"]), (&json!(2), &json!(1)));
    assert_eq!(sandbox.processes(), []);
}

#[test]
#[ignore = "needs Redis; run scripts/test"]
fn an_outage_that_no_step_caused_is_recorded() {
    let redis = Redis::start();
    let sandbox = scenario(&redis, "SUBMIT 0 1 1 0\n");
    let job = "--set 'job.command=until [ -e gate ]; do sleep 0.05; done'";
    let driver = sandbox.start(&format!("run -n t -p plan.yaml -f workload.def {job}"));
    sandbox.wait_for_events("t", "job_started", 1);
    redis.ask("CLIENT PAUSE 7000");
    sandbox.wait_for_events("t", "broker_found", 1);
    sandbox.write("gate", "");
    driver.finish().exits(0);
    sandbox.ok("generate-graph -n t -r job-rate -t svg -o graph.svg");
    assert!(sandbox.read("graph.svg").contains("Broker down"));
}

#[test]
fn a_fault_that_the_plan_cannot_suffer_is_refused_by_what_it_needs() {
    let sandbox = Sandbox::new();
    let cases = [
        ("{}", "PARTITION 1 1 5", "a queue of type amqp or redis"),
        ("{queue: {type: amqp}, pool: {type: hosts, hosts: [h]}}", "SLOW 1 1 5 1", "`proxy.listen`"),
        (
            "{queue: {type: amqp}, pool: {type: external}, controller: {policy: {type: external}}}",
            "BROKER_DOWN 1 5",
            "a FAULT",
        ),
        (
            "{queue: {type: amqp}, pool: {type: external}, controller: {policy: {type: external}}}",
            "METRICS_DOWN 1 5",
            "a FAULT",
        ),
        (
            "{queue: {type: command, command: cat}, worker: {framework: sidekiq, command: sidekiq}}",
            "KILL_JOB 1 1",
            "gives each job a process",
        ),
        ("{queue: {type: amqp}, proxy: {listen: 0.0.0.0}}", "KILL 1 1", "write `host`"),
    ];
    for (plan, line, words) in cases {
        sandbox.write("plan.yaml", plan);
        sandbox.write("workload.def", line);
        sandbox.run("run -p plan.yaml -f workload.def").exits(2).warns(words);
    }
}

#[test]
#[ignore = "needs Redis; run scripts/test"]
fn a_job_whose_delivery_is_cut_and_then_reset_still_runs_once() {
    let redis = Redis::start();
    // The worker's request waits in Redis for a second at a time, so one of the two finds it there.
    let round =
        |at: f64, job| format!("PARTITION {at} 1 1\nSUBMIT {} 1 0 {job}\nBROKER_DOWN {} 0.2\n", at + 0.1, at + 0.6);
    let sandbox = scenario(&redis, &(round(0.2, 0) + &round(2.6, 1)));
    for kind in ["list", "stream"] {
        let ran =
            sandbox.run(&format!("run -p plan.yaml -f workload.def --set queue.kind={kind} --set deadline=30 --json"));
        let jobs = &ran.json()["jobs"];
        assert_eq!([&jobs["completed"], &jobs["attempts"]], [2, 2], "{kind}: {ran:?}");
    }
}

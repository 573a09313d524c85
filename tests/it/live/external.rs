use lapin::options::BasicGetOptions;
use rustix::process::Signal;
use serde_json::json;

use super::amqp::{as_outsider, on_broker};
use super::*;
use crate::sandbox::{BINARY, provided, shipped, wait_until};

const OBSERVER: &str =
    "queue: {type: amqp, name: QUEUE}\npool: {type: external}\ncontroller: {policy: {type: external}}\n";

/// Ends the scaler and its workers, which are not the run's to end.
pub struct OutsideScaler<'a>(pub &'a Sandbox);

impl Drop for OutsideScaler<'_> {
    fn drop(&mut self) {
        while let [(pid, _), ..] = self.0.processes()[..] {
            _ = rustix::process::kill_process(rustix::process::Pid::from_raw(pid).unwrap(), Signal::KILL);
        }
    }
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn an_outside_scaler_is_tested_through_the_plans_commands() {
    let script = shipped("tests/fixtures/external/scaler.sh");
    let plan = format!(
        "queue: {{type: amqp, name: QUEUE}}\n\
         pool:\n  type: external\n  list: '{script} list'\n  kill: '{script} kill \"$1\"'\n\
         controller:\n  policy: {{type: external, min: 2}}\n  restart_after: 3s\n  kill: '{script} stop'\n  \
         restart: '{script} start {BINARY} QUEUE'\n"
    );
    let (sandbox, queue) = on_broker(&plan, "SUBMIT 0 2 6 0\nKILL_CONTROLLER 1 1\nKILL 2 1");
    let _scaler = OutsideScaler(&sandbox);
    let mut start = sandbox.prepare(std::process::Command::new(&script));
    assert!(start.args(["start", BINARY, &queue]).stdout(std::process::Stdio::null()).status().unwrap().success());

    let summary = sandbox.ok("run -n t -p plan.yaml -f workload.def --json").json();
    assert_eq!(
        [&summary["jobs"]["completed"], &summary["jobs"]["attempts"], &summary["controller"]["kills"]],
        [2, 3, 1]
    );
    assert_eq!([&summary["nodes"]["launched"], &summary["nodes"]["killed"]], [3, 1]);
    assert_eq!(summary["nodes"]["leaked"], Value::Null);
    assert!(summary["controller"]["down_s"].as_f64().unwrap() > 2.0);
    // The dead worker had no disk, yet its attempt is known.
    assert!(attempts(&sandbox).iter().any(|row| row["node"].starts_with("pod_0") && row["outcome"] == "killed"));
    assert!(!sandbox.path("injected").exists());
    assert_eq!(sandbox.processes().iter().filter(|(_, line)| line.contains("worker --queue")).count(), 2);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_standalone_worker_drains_on_sigterm_and_one_that_vanishes_is_noticed() {
    let (sandbox, queue) = on_broker(&format!("{OBSERVER}checks: {{max_killed_without_fault: 1}}"), "SUBMIT 0 3 0 0");
    let gated = format!("worker --queue {queue} --command 'until [ -e gate ]; do sleep 0.05; done'");
    let (drained, vanished) =
        (sandbox.start(&format!("{gated} --name a")), sandbox.start(&format!("{gated} --name b")));
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml --json");
    sandbox.wait_for_events("t", "job_started", 2);
    drained.signal(Signal::TERM);
    vanished.signal(Signal::KILL);
    sandbox.wait_for_events("t", "node_draining", 1);
    sandbox.write("gate", "");
    drained.finish().exits(0);
    let has_ended = |cause: &str| sandbox.events("t", "node_ended").iter().any(|end| end["cause"] == cause);
    wait_until("both ends", || has_ended("scaled_in") && has_ended("gone"));
    assert_eq!(sandbox.events("t", "job_ended").len(), 1);

    let _third = sandbox.start(&format!("worker --queue {queue} --slots 2"));
    let summary = driver.finish().exits(0).json();
    assert_eq!([&summary["jobs"]["completed"], &summary["jobs"]["attempts"], &summary["nodes"]["killed"]], [3, 4, 0]);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_kill_command_that_fails_kills_nobody_and_fails_the_verdict() {
    let plan = OBSERVER
        .replace("pool: {type: external", "pool: {kill: 'echo forbidden >&2; exit 1', type: external")
        .replace("external}}", "external, min: 1}}");
    let (sandbox, queue) = on_broker(&plan, "SUBMIT 0 1 0 0\nKILL 0 1");
    let _worker = sandbox.start(&format!("worker --queue {queue}"));
    let summary = sandbox.run("execute-workload-test -n t -p plan.yaml --json").exits(6).json();
    assert_eq!(summary["nodes"]["killed"], 0);
    assert!(check(&summary, "failed_steps")["detail"].as_str().unwrap().contains("forbidden"));
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn the_kubernetes_plan_calls_kubectl_as_documented() {
    let plan =
        std::fs::read_to_string(shipped("plans/external.yaml")).unwrap().replace("name: epumgmt-jobs", "name: QUEUE");
    let (sandbox, _) = on_broker(&plan, "KILL 0 1\nKILL_CONTROLLER 30 1");
    sandbox.write("bin/kubectl", "#!/bin/sh\necho \"$*\" >>calls\n[ $1 != get ] || printf '%s\\n' 'leaving 2020-01-01T00:00:00Z' 'old <none>' 'new <none>'\n");
    std::fs::set_permissions(sandbox.path("bin/kubectl"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", sandbox.path("bin").display(), provided("PATH"));
    let sandbox = sandbox.with_env("PATH", path);
    sandbox.ok("execute-workload-test -n t -p plan.yaml --speed 60");
    let calls = sandbox.read("calls");
    for call in [
        "delete pod old --grace-period=1 --wait=false\n",
        "keda-operator --replicas=0\n",
        "keda-operator --replicas=1\n",
    ] {
        assert_eq!(calls.matches(call).count(), 1, "{calls}");
    }
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn the_plans_heartbeat_takes_a_job_back_from_a_frozen_outside_worker() {
    // With the default heartbeat, the job would come back after the deadline.
    let plan =
        OBSERVER.replace("QUEUE", "QUEUE, heartbeat: 2s") + "deadline: 50\nchecks: {max_killed_without_fault: 1}";
    let (sandbox, queue) = on_broker(&plan, "SUBMIT 0 1 0 0");
    let frozen = sandbox.start(&format!("worker --queue {queue} --command 'sleep 60'"));
    let _scaler = OutsideScaler(&sandbox);
    let driver = sandbox.start("run -n t -p plan.yaml -f workload.def --json");
    sandbox.wait_for_events("t", "job_started", 1);
    frozen.signal(Signal::STOP);
    let _other = sandbox.start(&format!("worker --queue {queue}"));
    assert_eq!(driver.finish().json()["jobs"]["completed"], 1);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn an_outside_worker_that_returns_is_alive_again() {
    let (sandbox, queue) = on_broker(&OBSERVER.replace("QUEUE", "QUEUE, heartbeat: 1s"), "SUBMIT 0 3 0 0");
    let worker = sandbox.start(&format!("worker --queue {queue} --command 'until [ -e gate ]; do sleep 0.05; done'"));
    let driver = sandbox.start("run -n t -p plan.yaml -f workload.def --json");
    sandbox.wait_for_events("t", "job_started", 1);
    worker.signal(Signal::STOP);
    assert_eq!(sandbox.wait_for_events("t", "node_ended", 1)[0]["cause"], "gone");
    worker.signal(Signal::CONT);
    sandbox.wait_for_events("t", "node_returned", 1);
    sandbox.write("gate", "");

    let summary = driver.finish().exits(0).json();
    assert_eq!([&summary["jobs"]["completed"], &summary["nodes"]["launched"]], [3, 1]);
    assert!(summary["nodes"]["node_seconds"].as_f64() >= summary["makespan_s"].as_f64(), "{summary}");
    assert_eq!(sandbox.ok("export -n t --table nodes").csv()[0]["ended_s"], "");
    let notes = summary["notes"].to_string();
    assert!(notes.contains("and came back") && !notes.contains("consumer"), "{notes}");
}

#[test]
fn faults_that_the_plan_cannot_inject_are_refused_up_front() {
    for (workload, message) in [
        ("KILL 1 1", "pool.kill"),
        ("KILL_CONTROLLER 1 1", "controller.restart"),
        ("PAUSE 1 1 1", "a pool that epumgmt owns"),
    ] {
        let sandbox = scenario(OBSERVER, workload);
        sandbox.run("execute-workload-test -n t -p plan.yaml").exits(2).warns(message);
        assert!(!sandbox.run_dir("t").exists());
    }
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_kill_command_that_only_claims_success_fails_and_an_older_worker_costs_nothing_before_the_launch() {
    let plan = "queue: {type: amqp, name: QUEUE}\npool: {type: external, kill: 'true'}\n\
                controller: {policy: {type: external, min: 1}}\n";
    let (sandbox, queue) = on_broker(plan, "KILL 0 1");
    let _worker = sandbox.start(&format!("worker --queue {queue}"));
    let summary = sandbox.run("execute-workload-test -n t -p plan.yaml --json").exits(6).json();
    assert_eq!(summary["nodes"]["killed"], 0);
    assert!(check(&summary, "failed_steps")["detail"].as_str().unwrap().contains("still sends heartbeats"));
    sandbox.ok("killrun -n t");

    sandbox.write("workload.def", "SUBMIT 0 1 0 0");
    sandbox.ok("execute-workload-test -n later -p plan.yaml");
    let read = |file: &str| serde_json::from_str::<Value>(&sandbox.read(&format!("home/runs/later/{file}"))).unwrap();
    let launched: jiff::Timestamp = read("run.json")["created"].as_str().unwrap().parse().unwrap();
    let launched_s =
        (launched.as_microsecond() - read("replays/1/replay.json")["origin"].as_i64().unwrap()) as f64 / 1e6;
    let started_s: f64 = sandbox.ok("export -n later --table nodes").csv()[0]["started_s"].parse().unwrap();
    assert!((started_s - launched_s).abs() < 0.01, "{started_s} {launched_s}");
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn an_outside_scaler_is_never_left_switched_off() {
    for signal in [Signal::INT, Signal::KILL] {
        let commands = "controller: {restart_after: 1h, kill: 'touch off; sleep 30', restart: rm off, ";
        let (sandbox, _) = on_broker(&OBSERVER.replace("controller: {", commands), "KILL_CONTROLLER 0 1");
        let _leftovers = OutsideScaler(&sandbox);
        let driver = sandbox.start("execute-workload-test -n t -p plan.yaml");
        wait_until("the kill command", || sandbox.path("off").exists());
        driver.signal(signal);
        driver.finish();
        sandbox.ok("killrun -n t");
        assert!(!sandbox.path("off").exists(), "{signal:?}");
    }
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_mistyped_command_fails_the_launch() {
    let (sandbox, _) = on_broker(OBSERVER, "");
    sandbox.write("not-executable", "");
    for (setting, message) in [
        ("pool.list=kubeclt get pods", "pool.list failed"),
        ("pool.kill=kubeclt delete pod", "pool.kill cannot work: kubeclt is not a program"),
        ("controller.kill=./not-executable stop", "controller.kill cannot work: ./not-executable is not"),
        ("controller.restart=touch ran; if true", "controller.restart cannot work"),
    ] {
        sandbox.run(&format!("launch -n t -p plan.yaml --set '{setting}'")).exits(2).warns(message);
        assert!(!sandbox.run_dir("t").exists());
    }
    sandbox.ok("launch -n t -p plan.yaml --set 'pool.kill=for n in 1; do touch ran; done'");
    sandbox.ok("killrun -n t");
    assert!(!sandbox.path("ran").exists());
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn what_does_not_fit_the_plan_is_pointed_out_and_a_worker_that_beats_lives() {
    let plan = OBSERVER.replace("external}}", "external, min: 1}}").replace("pool: {", "pool: {list: echo other, ");
    let (sandbox, queue) = on_broker(&plan, "SUBMIT 0 2 0 0");
    let driver = sandbox.start("run -n t -p plan.yaml -f workload.def --json");
    let awaits = |text: &str| wait_until(text, || driver.stderr().contains(text));
    awaits("0 of 1 workers are ready");
    // As a scaler does that wants no zombies.
    let mut worker = sandbox.prepare(std::process::Command::new("bash"));
    worker.args(["-c", "trap '' CHLD; exec \"$@\"", "bash", BINARY, "worker", "--queue", &queue, "--slots", "2"]);
    worker.args(["--name", "mine", "--command", "until [ -e gate ]; do sleep 0.05; done"]);
    let _worker = crate::sandbox::Running::start(worker);
    awaits("pool.list names none of the workers that report, such as `mine`");
    awaits("more jobs at once than pool.slots");
    as_outsider(async |channel| {
        let (options, arguments) = Default::default();
        let _consumer = channel.basic_consume(queue.as_str().into(), "".into(), options, arguments).await?;
        awaits("sends no heartbeats");
        Ok(())
    })
    .unwrap();
    sandbox.write("gate", "");
    let summary = driver.finish().exits(0).warns(&format!("epumgmt worker --queue {queue}")).json();
    assert_eq!([&summary["jobs"]["completed"], &summary["jobs"]["attempts"]], [2, 2]);
    assert_eq!(sandbox.events("t", "node_ended"), [Value::Null; 0]);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_slow_kill_is_dated_by_the_death() {
    let kill = "pool: {kill: 'sleep 4; kill -s KILL $EPUMGMT_WORKER_PID', ";
    let plan = OBSERVER.replace("external}}", "external, min: 1}}").replace("pool: {", kill);
    let (sandbox, queue) = on_broker(&plan, "KILL 0 1");
    let _worker = sandbox.start(&format!("worker --queue {queue}"));
    sandbox.ok("run -n t -p plan.yaml -f workload.def").prints("pool.kill took about");
    let node = &sandbox.ok("export -n t --table nodes").csv()[0];
    assert!(node["cause"] == "killed" && node["ended_s"].parse::<f64>().unwrap() > 2.0, "{node:?}");
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_workers_clock_is_corrected_by_its_fastest_heartbeat() {
    const MINUTE: i64 = 60_000_000;
    let (sandbox, queue) = on_broker(&OBSERVER.replace("external}}", "external, min: 1}}"), "SUBMIT 0 1 0 0");
    let driver = sandbox.start("run -n t -p plan.yaml -f workload.def --json");
    wait_until("the queues", || driver.stderr().contains("epumgmt worker --queue"));
    // A worker on another host, whose clock is an hour ahead.
    let now = || jiff::Timestamp::now().as_microsecond() + 60 * MINUTE;
    as_outsider(async |channel| {
        let send = async |exchange: &str, suffix: &str, message: Value| {
            let (key, body) = (format!("{queue}.{suffix}"), message.to_string());
            let (options, properties) = Default::default();
            channel.basic_publish(exchange.into(), key.into(), options, body.as_bytes(), properties).await?.await
        };
        let started = now();
        while sandbox.events("t", "replay_ended").is_empty() {
            for delay in [20 * MINUTE, 0, 20 * MINUTE] {
                let beat = json!({"node": "far", "name": "far", "host": "far.example.org", "pid": 1,
                                  "started": started, "sent": now() - delay, "busy": 0, "draining": false});
                send("amq.direct", "watchers", json!({"format": 1, "beat": beat})).await?;
            }
            // Teardown may have removed the queue.
            let Ok(job) = channel.basic_get(queue.as_str().into(), BasicGetOptions { no_ack: true }).await else {
                break;
            };
            let attempt = json!({"job": 0, "node": "far", "serial": 1});
            let events = [
                json!({"job_started": {"attempt": attempt}}),
                json!({"job_ended": {"attempt": attempt, "outcome": "completed"}}),
            ];
            for (seq, event) in events.iter().enumerate().filter(|_| job.is_some()) {
                let record =
                    json!({"format": 1, "source": "far", "seq": seq, "at": now(), "replay": 1, "event": event});
                send("", "events", record).await?;
            }
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
        Ok(())
    })
    .unwrap();
    let summary = driver.finish().exits(0).json();
    assert_eq!(summary["jobs"]["completed"], 1);
    // Uncorrected it would be an hour, and by a slow heartbeat 20 minutes.
    assert!((0.0..300.0).contains(&summary["wait_s"]["max"].as_f64().unwrap()), "{summary}");
}

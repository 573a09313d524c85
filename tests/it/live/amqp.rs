mod others;
mod take_backs;

use std::io::{Read, Write};
use std::net::TcpStream;

use lapin::options::{QueueDeclareOptions, QueueDeleteOptions, QueuePurgeOptions};
use lapin::types::FieldTable;
use lapin::{Channel, Connection, ConnectionProperties};
use rustix::process::Signal;

use super::*;
use crate::sandbox::{Running, provided, shipped, wait_until};

/// A sandbox on the shared broker. `QUEUE` in the plan becomes a name that no other test has.
pub fn on_broker(plan: &str, workload: &str) -> (Sandbox, String) {
    let queue = format!("test-{}", uuid::Uuid::new_v4());
    (scenario(&plan.replace("QUEUE", &queue), workload).with_env("AMQP_URL", provided("EPUMGMT_TEST_AMQP_URL")), queue)
}

/// Acts on the shared broker as another of its clients would.
pub fn as_outsider<T>(act: impl AsyncFnOnce(Channel) -> lapin::Result<T>) -> lapin::Result<T> {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let connection =
            Connection::connect(&provided("EPUMGMT_TEST_AMQP_URL"), ConnectionProperties::default()).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        act(channel).await
    })
}

/// `None` if there is no such queue.
fn waiting_in(queue: &str) -> Option<u32> {
    let options = QueueDeclareOptions::default().passive();
    let found = as_outsider(async |channel| channel.queue_declare(queue.into(), options, FieldTable::default()).await);
    found.ok().map(|queue| queue.message_count())
}

/// The suffixes of those of a run's queues that exist.
pub fn queues_of(queue: &str) -> Vec<&'static str> {
    let suffixes = ["", ".events", ".rejected", ".epumgmt-claim", ".epumgmt-gate"];
    suffixes.into_iter().filter(|suffix| waiting_in(&format!("{queue}{suffix}")).is_some()).collect()
}

fn delete(queue: &str) {
    as_outsider(async |channel| channel.queue_delete(queue.into(), QueueDeleteOptions::default()).await).unwrap();
}

const NAMED: &str = "queue: {type: amqp, name: QUEUE}\n";

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn the_original_example_runs_through_the_broker() {
    main_job::replay_the_original_example(&on_broker("", "").0, "-w amqp");
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn the_shipped_plan_works_with_quorum_queues_and_killrun_deletes_them() {
    let plan = std::fs::read_to_string(shipped("plans/amqp.yaml"))
        .unwrap()
        .replace("kind: classic", "name: QUEUE\n  kind: quorum");
    let (sandbox, queue) = on_broker(&plan, "SUBMIT 0 20 0.1 0\nKILL 0.2 1");
    assert_eq!(sandbox.ok("execute-workload-test -n t -p plan.yaml --json").json()["jobs"]["completed"], 20);
    let as_classic = as_outsider(async |channel| {
        channel.queue_declare(queue.as_str().into(), QueueDeclareOptions::durable(), FieldTable::default()).await
    });
    assert!(as_classic.unwrap_err().to_string().contains("quorum"));
    sandbox.ok("killrun -n t");
    assert_eq!(queues_of(&queue), [""; 0]);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn prefetch_equals_slots_and_purged_jobs_are_lost_and_listed() {
    let (sandbox, queue) = on_broker(&(workers(1) + NAMED + GATED_JOBS + "pool: {slots: 2}"), "SUBMIT 0 7 0 0");
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml --json");
    sandbox.wait_for_events("t", "job_started", 2);
    sandbox.wait_for_events("t", "step_done", 1);
    assert_eq!(
        as_outsider(async |channel| channel.queue_purge(queue.as_str().into(), QueuePurgeOptions::default()).await),
        Ok(5)
    );
    sandbox.write("gate", "");
    let summary = driver.finish().exits(6).json();
    assert_eq!([&summary["jobs"]["completed"], &summary["jobs"]["lost"]], [2, 5]);
    assert_eq!((&summary["verdict"], &check(&summary, "max_lost")["detail"]), (&"fail".into(), &"jobs 2-6".into()));
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_queue_that_is_deleted_is_made_again_and_its_jobs_are_lost() {
    let (sandbox, queue) = on_broker(&(workers(1) + NAMED + GATED_JOBS), "SUBMIT 0 3 0 0");
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml --json");
    sandbox.wait_for_events("t", "job_started", 1);
    sandbox.wait_for_events("t", "step_done", 1);
    delete(&queue);
    sandbox.write("gate", "");
    assert_eq!(check(&driver.finish().exits(6).json(), "max_lost")["detail"], "jobs 1-2");
    assert_eq!(sandbox.ok("execute-workload-test -n t --json").json()["jobs"]["completed"], 3);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_job_ten_times_longer_than_the_heartbeat_has_one_attempt() {
    let (sandbox, _) = on_broker(&(workers(1) + "queue: {type: amqp, heartbeat: 1s}"), "SUBMIT 0 1 10 0");
    sandbox.ok("execute-workload-test -n t -p plan.yaml");
    assert_eq!(outcomes(&sandbox), ["completed"]);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn resume_sends_jobs_in_doubt_again_and_reports_those_that_ran_twice() {
    let (sandbox, _) = on_broker(&(workers(1) + NAMED + GATED_JOBS), "SUBMIT 0 3 0 0");
    let driver = sandbox.start("execute-workload-test -n t -p plan.yaml");
    sandbox.wait_for_events("t", "step_done", 1);
    sandbox.wait_for_events("t", "job_started", 1);
    driver.signal(Signal::KILL);
    driver.finish();
    recovery::forget_that_steps_were_done(&sandbox);
    let driver = sandbox.start("execute-workload-test -n t --resume --json");
    sandbox.wait_for_events("t", "step_done", 1);
    sandbox.write("gate", "");
    let summary = driver.finish().exits(0).prints("2 jobs were in doubt").json();
    assert_eq!(
        [&summary["jobs"]["completed"], &summary["jobs"]["duplicated"], &summary["jobs"]["attempts"]],
        [3, 2, 5]
    );
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_wrong_password_or_virtual_host_is_named() {
    let url = provided("EPUMGMT_TEST_AMQP_URL");
    for (url, cause) in [
        (url.replace(":guest@", ":hunter2@"), "user name or password"),
        (url.replace("%2f", "nowhere"), "virtual host"),
    ] {
        let sandbox = scenario("", "SUBMIT 0 1 0 0").with_env("AMQP_URL", url);
        for line in ["execute-workload-test -n t -w amqp", "worker --queue q", "work-producer --listen 127.0.0.1:0"] {
            assert!(!sandbox.run(line).exits(3).warns(cause).stderr.contains("hunter2"));
        }
        assert!(!sandbox.run_dir("t").exists());
    }
}

#[test]
fn a_missing_broker_or_producer_is_named_without_the_password() {
    let port = crate::services::free_ports();
    for (queue, cause) in [
        (format!("{{type: amqp, url: 'amqp://u:hunter2@127.0.0.1:{port}'}}"), "is a broker running"),
        ("{type: amqp, url: 'amqp://u:hunter2#x/y@127.0.0.1:1'}".to_owned(), "percent-encode"),
        (format!("{{type: http, url: 'http://u:hunter2@127.0.0.1:{port}'}}"), "epumgmt work-producer"),
        ("amqp://u:hunter2@127.0.0.1".to_owned(), "unknown choice"),
    ] {
        let sandbox = scenario(&format!("queue: {queue}"), "SUBMIT 0 1 0 0");
        let ran = sandbox.run("execute-workload-test -n t -p plan.yaml").warns(cause);
        assert!(ran.code != Some(0) && !ran.stderr.contains("hunter2"), "{ran:?}");
        assert_nothing_runs(&sandbox);
    }
}

#[test]
fn a_broker_that_hangs_up_is_named() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("amqp://{}", server.local_addr().unwrap());
    // Closing with the client's greeting unread resets the connection.
    let hanging_up = std::thread::spawn(move || server.accept().unwrap().0.peek(&mut [0]).unwrap());
    let sandbox = Sandbox::new().with_env("AMQP_URL", &url);
    sandbox.run("launch -n t -w amqp").exits(3).warns(&format!("the broker at {url}: it closed the connection"));
    hanging_up.join().unwrap();
}

/// Returns the producer and its address.
pub fn start_producer(sandbox: &Sandbox) -> (Running, String) {
    let producer = sandbox.start("work-producer --listen 127.0.0.1:0");
    let address =
        wait_for("the producer", || Some(producer.stdout().strip_prefix("http://")?.strip_suffix('\n')?.to_owned()));
    (producer, address)
}

fn get(address: &str, path: &str, headers: &str) -> u16 {
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nHost: x\r\n{headers}Connection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply[9..12].parse().unwrap()
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn the_producer_serves_the_original_route_and_adds_no_job_twice() {
    let (sandbox, queue) = on_broker("", "");
    let (_producer, address) = start_producer(&sandbox);
    assert_eq!(get(&address, &format!("/{queue}/0/5/30"), ""), 404);
    as_outsider(async |channel| {
        channel.queue_declare(queue.as_str().into(), QueueDeclareOptions::durable(), FieldTable::default()).await
    })
    .unwrap();
    for (path, status, waiting) in [
        ("0/5/30", 200, 5),
        ("0/5/30", 200, 5),
        ("5/2/0.5", 200, 7),
        ("x/1/1", 400, 7),
        ("0/1", 400, 7),
        ("0/99999999999/1", 400, 7),
    ] {
        assert_eq!(
            (get(&address, &format!("/{queue}/{path}"), ""), waiting_in(&queue)),
            (status, Some(waiting)),
            "{path}"
        );
    }
    assert_eq!(get(&address, &format!("/{queue}/9/1/1"), "Sec-Fetch-Site: cross-site\r\n"), 403);
    delete(&queue);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn the_http_queue_retries_a_request_whose_reply_was_lost() {
    let (sandbox, queue) = on_broker("", "SUBMIT 0 6 0 0");
    let (_producer, address) = start_producer(&sandbox);
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let plan = std::fs::read_to_string(shipped("plans/http.yaml")).unwrap();
    sandbox.write(
        "plan.yaml",
        plan.replace("127.0.0.1:8001", &format!("{}\n  name: {queue}", proxy.local_addr().unwrap())),
    );
    // The launch's probe, a submit whose reply is dropped, and its retry.
    let relay = std::thread::spawn(move || {
        [true, false, true].map(|answered| {
            let mut client = proxy.accept().unwrap().0;
            let lines = std::io::BufRead::lines(std::io::BufReader::new(&client)).map(Result::unwrap);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap().to_owned();
            let status = get(&address, &path, "");
            if answered {
                write!(client, "HTTP/1.1 {status} Relayed\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").unwrap();
            }
            path
        })
    });
    let summary = sandbox.ok("execute-workload-test -n t -p plan.yaml --json").json();
    assert_eq!([&summary["jobs"]["completed"], &summary["jobs"]["attempts"]], [6, 6]);
    let [_, first, retry] = relay.join().unwrap();
    assert!(first == retry && first.starts_with(&format!("/{queue}/0/6/0?")), "{first} {retry}");
    wait_until("an empty queue", || waiting_in(&queue) == Some(0));
}

//! Other people's queues, messages, consumers and runs.

use base64::Engine;
use lapin::BasicProperties;
use lapin::options::BasicGetOptions;
use lapin::types::AMQPValue;
use serde_json::json;

use super::*;

const OUTSIDE: &str = "pool: {type: external}\ncontroller: {policy: {type: external}}\n";

fn declare(queue: &str, kind: &str) {
    let mut arguments = FieldTable::default();
    arguments.insert("x-queue-type".into(), AMQPValue::LongString(kind.into()));
    as_outsider(async |channel| channel.queue_declare(queue.into(), QueueDeclareOptions::durable(), arguments).await)
        .unwrap();
}

fn publish(queue: &str, bodies: &[impl AsRef<[u8]>], properties: &BasicProperties) {
    as_outsider(async |channel| {
        let mut confirms = Vec::new();
        for body in bodies {
            let (body, properties) = (body.as_ref(), properties.clone());
            confirms.push(channel.basic_publish("".into(), queue.into(), Default::default(), body, properties).await?);
        }
        futures_util::future::try_join_all(confirms).await
    })
    .unwrap();
}

/// Each message's body and properties, and whether it had been delivered before. The queue is deleted.
fn take_all(queue: &str) -> Vec<(Vec<u8>, BasicProperties, bool)> {
    let taken = as_outsider(async |channel| {
        let mut all = Vec::new();
        while let Some(got) = channel.basic_get(queue.into(), BasicGetOptions { no_ack: true }).await? {
            all.push((got.delivery.data, got.delivery.properties, got.delivery.redelivered));
        }
        Ok(all)
    });
    delete(queue);
    taken.unwrap()
}

fn orders(count: usize) -> Vec<Vec<u8>> {
    (0..count).map(|number| format!("order {number}").into_bytes()).collect()
}

fn labelled() -> BasicProperties {
    let mut headers = FieldTable::default();
    headers.insert("tenant".into(), AMQPValue::LongString("acme".into()));
    headers.insert("tries".into(), AMQPValue::ShortInt(3));
    headers.insert("raw".into(), AMQPValue::LongString(vec![0xff].into()));
    let properties = BasicProperties::default().with_headers(headers).with_message_id("m-1".into()).with_priority(4);
    properties.with_type("order".into()).with_user_id("guest".into()).with_expiration("3600000".into())
}

/// The bodies in the run's folder of rejects, each with its description.
fn saved(sandbox: &Sandbox) -> Vec<(Vec<u8>, Value)> {
    let files = std::fs::read_dir(sandbox.run_dir("t").join("rejected")).into_iter().flatten();
    let mut bodies: Vec<_> = files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_none()).collect();
    bodies.sort();
    let read = |path: &std::path::Path| std::fs::read(path).unwrap();
    bodies
        .iter()
        .map(|body| (read(body), serde_json::from_slice(&read(&body.with_extension("json"))).unwrap()))
        .collect()
}

#[track_caller]
fn assert_saved_whole(sandbox: &Sandbox, queue: &str, bodies: &[Vec<u8>]) {
    let saved = saved(sandbox);
    assert_eq!(saved.iter().map(|(body, _)| body.clone()).collect::<Vec<_>>(), bodies);
    for (_, description) in saved {
        let headers = json!({"tenant": "acme", "tries": 3, "raw": {"base64": "/w=="}});
        let expected = json!({"headers": headers, "message_id": "m-1", "priority": 4, "type": "order",
                              "user_id": "guest", "expiration": "3600000"});
        assert_eq!((&description["properties"], &description["routing_key"]), (&expected, &json!(queue)));
        let wire = base64::prelude::BASE64_STANDARD.decode(description["properties_base64"].as_str().unwrap()).unwrap();
        assert_eq!(lapin::protocol::basic::parse_properties(&wire[..]).unwrap().1, labelled());
    }
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_queue_that_holds_messages_is_refused_untouched() {
    for (pool, suffix) in
        [(workers(2), ""), (OUTSIDE.to_owned(), ""), (workers(1), ".events"), (workers(1), ".rejected")]
    {
        let (sandbox, queue) = on_broker(&(pool + NAMED), "SUBMIT 0 2 0 0");
        let theirs = format!("{queue}{suffix}");
        declare(&theirs, "classic");
        publish(&theirs, &orders(50), &labelled());
        let worker = sandbox.start(&format!("worker --queue {queue}"));
        wait_until("the worker", || worker.stderr().contains("waiting for a run"));
        let (_producer, address) = start_producer(&sandbox);
        for flags in [String::new(), format!("--set queue.type=http --set queue.url=http://{address}")] {
            let ran = sandbox.run(&format!("run -n t -p plan.yaml -f workload.def {flags}")).exits(3);
            assert!(
                ran.stderr.contains(&format!("queue `{theirs}`")) && ran.stderr.contains("holds 50 messages"),
                "{ran:?}"
            );
            assert!(!sandbox.run_dir("t").exists());
        }
        assert_eq!(queues_of(&queue), [suffix]);
        assert_eq!(take_all(&theirs), orders(50).into_iter().map(|body| (body, labelled(), false)).collect::<Vec<_>>());
    }
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_queue_that_has_a_consumer_is_refused_and_one_that_gets_one_is_not_deleted() {
    for pool in [workers(1), OUTSIDE.to_owned()] {
        let (sandbox, queue) = on_broker(&(pool + NAMED), "");
        let beside_a_consumer = |line: &str| {
            as_outsider(async |channel| {
                let (options, arguments) = Default::default();
                let _consumer = channel.basic_consume(queue.as_str().into(), "".into(), options, arguments).await?;
                Ok(sandbox.run(line))
            })
        };
        declare(&queue, "classic");
        let ran = beside_a_consumer("launch -n t -p plan.yaml").unwrap().exits(3);
        assert!(ran.stderr.contains("has 1 consumer that is not this run's"), "{ran:?}");
        delete(&queue);

        sandbox.ok("launch -n t -p plan.yaml");
        let ran = beside_a_consumer("killrun -n t").unwrap().exits(4);
        assert!(ran.stderr.contains("which still has 1 consumer"), "{ran:?}");
        assert_eq!(waiting_in(&queue), Some(0));
        sandbox.ok("killrun -n t");
        assert_eq!(queues_of(&queue), [""; 0]);
    }
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_second_run_on_a_queue_is_refused_until_the_first_is_down_or_expired() {
    let (first, queue) = on_broker(&format!("{OUTSIDE}{NAMED}"), "SUBMIT 0 2 0 0");
    let (second, _) = on_broker(&first.read("plan.yaml"), "SUBMIT 0 2 0 0");
    first.ok("launch -n one -p plan.yaml");
    for _ in 0..2 {
        let ran = second.run("launch -n t -p plan.yaml").exits(3);
        assert!(ran.stderr.contains("is in use by run `one`") && !second.run_dir("t").exists(), "{ran:?}");
    }
    let worker = first.start(&format!("worker --queue {queue}"));
    first.ok("execute-workload-test -n one");
    first.ok("killrun -n one");

    // The same worker serves the next run, whose events the first no longer reads.
    second.ok("launch -n t -p plan.yaml");
    first.ok("killrun -n one");
    assert_eq!(second.ok("execute-workload-test -n t --json").json()["jobs"]["completed"], 2);
    second.ok("killrun -n t");

    drop(worker);
    first.ok("launch -n brief -p plan.yaml --set pool.max_lifetime=3s");
    wait_until("the claim to expire", || second.run("launch -n heir -p plan.yaml").code == Some(0));
    assert!(first.run("killrun -n brief").exits(4).stderr.contains("which another run now uses"));
    let _worker = second.start(&format!("worker --queue {queue}"));
    second.ok("execute-workload-test -n heir");
    second.ok("killrun -n heir");
    first.ok("killrun -n brief");
    assert_eq!(queues_of(&queue), [""; 0]);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn of_runs_launched_at_once_one_gets_the_queue() {
    let (sandbox, _) = on_broker(&format!("{OUTSIDE}{NAMED}"), "");
    let launches = ["a", "b", "c", "d"].map(|name| (name, sandbox.start(&format!("launch -n {name} -p plan.yaml"))));
    let mut codes = launches.map(|(name, launch)| (launch.finish().code.unwrap(), name));
    codes.sort_unstable();
    assert_eq!(codes.map(|(code, _)| code), [0, 3, 3, 3]);
    sandbox.ok(&format!("killrun -n {}", codes[0].1));
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn messages_that_reach_a_worker_are_kept_whole() {
    let job = |format, run| format!(r#"{{"format":{format},"run":"{run}","replay":1,"job":1,"sleep":0,"work":0}}"#);
    let bodies = [b"\xff\x00".to_vec(), Vec::new(), job(9, "").into(), job(1, "another").into()];
    for (pool, bodies) in [(workers(1), &bodies[..]), (OUTSIDE.to_owned(), &bodies[..3])] {
        let (sandbox, queue) = on_broker(&format!("{pool}{NAMED}"), "SUBMIT 0 2 0 0");
        let _worker = (pool == OUTSIDE).then(|| sandbox.start(&format!("worker --queue {queue}")));
        sandbox.ok("launch -n t -p plan.yaml");
        publish(&queue, bodies, &labelled());
        let ran = sandbox.ok("execute-workload-test -n t --json");
        assert!(ran.stdout.contains(&format!("set aside in queue `{queue}.rejected`")), "{ran:?}");
        assert_eq!([&ran.json()["jobs"]["completed"], &ran.json()["jobs"]["attempts"]], [2, 2]);
        let ran = sandbox.ok("killrun -n t");
        assert!(ran.stderr.contains(&sandbox.run_dir("t").join("rejected").display().to_string()), "{ran:?}");
        assert_saved_whole(&sandbox, &queue, bodies);
        assert_eq!(queues_of(&queue), [""; 0]);
    }
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn messages_of_a_later_format_are_called_that_and_kept() {
    let (sandbox, queue) = on_broker(&(workers(1) + NAMED + GATED_JOBS), "SUBMIT 0 1 0 0");
    let later = br#"{"format":99,"shape":"unknown"}"#;
    sandbox.ok("launch -n t -p plan.yaml");
    publish(&queue, &[later], &BasicProperties::default());
    let driver = sandbox.start("execute-workload-test -n t");
    sandbox.wait_for_events("t", "job_started", 1);
    publish(&format!("{queue}.events"), &[later], &BasicProperties::default());
    as_outsider(async |channel| {
        let (key, properties) = (format!("{queue}.watchers"), BasicProperties::default());
        channel.basic_publish("amq.direct".into(), key.into(), Default::default(), later, properties).await?.await
    })
    .unwrap();
    let notices = || json!(sandbox.events("t", "notice")).to_string();
    for what in ["a job's message", "a worker's event", "a worker's heartbeat"] {
        wait_until(what, || notices().contains(&format!("{what} has format 99, and this epumgmt reads formats up to")));
    }
    sandbox.write("gate", "");
    driver.finish().exits(6).prints("Verdict: unknown");
    sandbox.ok("killrun -n t").warns("a job's message has format 99");
    assert!(["unreadable", "not a job", "not the run's"].iter().all(|text| !notices().contains(text)), "{}", notices());
    let saved = std::fs::read_dir(sandbox.run_dir("t").join("rejected")).unwrap();
    assert_eq!(saved.filter(|file| std::fs::read(file.as_ref().unwrap().path()).unwrap() == later).count(), 2);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_message_is_set_aside_without_being_copied_or_left_to_expire_and_only_into_a_queue() {
    let (sandbox, queue) = on_broker(&format!("{OUTSIDE}{NAMED}"), "");
    let (rejects, copied) = (format!("{queue}.rejected"), format!("{queue}-copied"));
    sandbox.ok("launch -n t -p plan.yaml");
    declare(&copied, "classic");
    delete(&rejects);
    let mut headers = labelled().headers().clone().unwrap();
    headers.insert("CC".into(), AMQPValue::FieldArray(vec![AMQPValue::LongString(copied.as_str().into())].into()));
    publish(&queue, &orders(1), &labelled().with_headers(headers));
    let worker = sandbox.start(&format!("worker --queue {queue}"));
    wait_until("the first try", || worker.stderr().contains("cannot be set aside"));
    declare(&rejects, "classic");
    wait_until("the message", || waiting_in(&rejects) == Some(1));
    let [(body, properties, _)] = &take_all(&rejects)[..] else { panic!() };
    assert_eq!(
        (body, properties.message_id(), properties.expiration()),
        (&orders(1)[0], labelled().message_id(), &None)
    );
    assert!(properties.headers().as_ref().unwrap().contains_key("tenant"));
    assert_eq!(take_all(&copied).len(), 1);
    sandbox.ok("killrun -n t");
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn messages_that_no_worker_took_are_saved_before_the_queue_is_deleted() {
    for (kind, suffix) in [("classic", ""), ("quorum", ""), ("classic", ".events")] {
        let (sandbox, queue) = on_broker(&format!("{OUTSIDE}{NAMED}"), "");
        sandbox.ok(&format!("launch -n t -p plan.yaml --set queue.kind={kind}"));
        let target = format!("{queue}{suffix}");
        publish(&target, &orders(12), &labelled());
        assert!(sandbox.ok("killrun -n t").stderr.contains("runs/t/rejected"));
        assert_saved_whole(&sandbox, &target, &orders(12));
        assert_eq!(queues_of(&queue), [""; 0]);
    }
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn teardown_takes_its_jobs_out_of_a_queue_that_existed_and_leaves_the_rest_in_order() {
    // More than a quorum queue lets one consumer hold.
    for (kind, pool, count) in
        [("classic", workers(1), 5), ("quorum", workers(1), 2100), ("classic", OUTSIDE.to_owned(), 5)]
    {
        let (sandbox, queue) = on_broker(&format!("{pool}{NAMED}"), "SUBMIT 0 100 1h 0");
        declare(&queue, kind);
        let gated = format!("worker --queue {queue} --command 'until [ -e gate ]; do sleep 0.05; done'");
        let worker = (pool == OUTSIDE).then(|| sandbox.start(&gated));
        let driver = sandbox.start("run -n t -p plan.yaml -f workload.def");
        sandbox.wait_for_events("t", "step_done", 1);
        sandbox.wait_for_events("t", "job_started", 1);
        publish(&queue, &orders(count), &labelled());
        driver.signal(Signal::INT);
        driver.finish().exits(5);
        sandbox.write("gate", "");
        if let Some(worker) = worker {
            worker.signal(Signal::TERM);
            worker.finish().exits(0);
        }
        assert_eq!((queues_of(&queue), saved(&sandbox).len()), (vec![""], 0));
        let left = take_all(&queue);
        assert!(left.iter().all(|(_, properties, _)| properties.message_id() == labelled().message_id()));
        assert!(left.into_iter().map(|(body, ..)| body).eq(orders(count)), "{kind}");
    }
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_message_that_its_queue_drops_for_being_looked_at_is_saved() {
    let (sandbox, queue) = on_broker(&format!("{OUTSIDE}{NAMED}"), "");
    let mut arguments = FieldTable::default();
    arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
    arguments.insert("x-delivery-limit".into(), AMQPValue::LongInt(0));
    let options = QueueDeclareOptions::durable();
    as_outsider(async |channel| channel.queue_declare(queue.as_str().into(), options, arguments).await).unwrap();
    sandbox.ok("launch -n t -p plan.yaml");
    publish(&queue, &orders(2), &labelled());
    assert!(sandbox.ok("killrun -n t").stderr.contains("runs/t/rejected"));
    assert_eq!(saved(&sandbox).into_iter().map(|(body, _)| body).collect::<Vec<_>>(), orders(2));
    delete(&queue);
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_message_that_cannot_be_read_is_not_redelivered_until_it_is_dropped() {
    let (sandbox, queue) = on_broker(&(workers(3) + NAMED), "");
    sandbox.ok("launch -n t -p plan.yaml --set queue.kind=quorum");
    // The client library sends only text as a correlation id, so a relay changes it on the way.
    let url = take_backs::through_relay(
        |mut broker, mut client| _ = std::io::copy(&mut broker, &mut client),
        |bytes| {
            if let Some(at) = bytes.windows(6).position(|window| window == b"binary") {
                bytes[at] = 0xff;
            }
        },
    );
    let published = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let connection = Connection::connect(&url, ConnectionProperties::default()).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        let properties = BasicProperties::default().with_correlation_id("binary".into());
        channel.basic_publish("".into(), queue.as_str().into(), Default::default(), b"order", properties).await?.await
    });
    published.unwrap();
    assert!(sandbox.wait_for_events("t", "notice", 1)[0].as_str().unwrap().contains("have stopped taking jobs"));
    assert!(sandbox.run("killrun -n t").exits(4).stderr.contains("with another client"));
    wait_until("the message", || waiting_in(&queue) == Some(1));
    delete(&queue);
    sandbox.ok("killrun -n t");
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn another_runs_job_on_an_outside_worker_is_not_counted() {
    let (sandbox, queue) = on_broker(&format!("{OUTSIDE}{NAMED}"), "SUBMIT 0 2 0 0");
    sandbox.ok("launch -n t -p plan.yaml");
    publish(&queue, &[r#"{"format":1,"run":"other","replay":1,"job":1,"sleep":0,"work":0}"#], &Default::default());
    let _worker = sandbox.start(&format!("worker --queue {queue}"));
    let summary = sandbox.ok("execute-workload-test -n t --json").prints("left out").json();
    assert_eq!([&summary["jobs"]["attempts"], &summary["jobs"]["duplicated"]], [2, 0]);
    sandbox.ok("killrun -n t");
}

//! Jobs that the broker takes back, or drops.

use std::net::{Shutdown, TcpListener};

use super::*;

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_job_that_a_quorum_queue_drops_is_lost_with_that_cause() {
    let plan = "queue: {type: amqp, name: QUEUE, kind: quorum}\npool: {type: external}\n\
                controller: {policy: {type: external}}\nchecks: {max_killed_without_fault: 99}";
    for (setting, deliveries) in [("", 21), ("--set queue.delivery_limit=2", 3)] {
        let (sandbox, queue) = on_broker(plan, "SUBMIT 0 1 1h 0");
        let driver = sandbox.start(&format!("run -n t -p plan.yaml -f workload.def --json {setting}"));
        for delivery in 1..=deliveries {
            let _killed_when_dropped = sandbox.start(&format!("worker --queue {queue}"));
            sandbox.wait_for_events("t", "job_started", delivery);
        }
        let summary = driver.finish().exits(6).json();
        let detail = check(&summary, "max_lost")["detail"].as_str().unwrap();
        assert!(detail.contains(&format!("the quorum queue dropped it after {deliveries} deliveries")), "{detail}");
    }
}

/// A URL of the shared broker on which `answer` passes on what the broker sends, and `change` sees what the client does.
pub fn through_relay(answer: impl Fn(TcpStream, TcpStream) + Clone + Send + 'static, change: fn(&mut [u8])) -> String {
    let (url, relay) = (provided("EPUMGMT_TEST_AMQP_URL"), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = url.split(['@', '/']).nth(3).unwrap().to_owned();
    let relayed = url.replace(&address, &relay.local_addr().unwrap().to_string());
    std::thread::spawn(move || {
        for client in relay.incoming().map(Result::unwrap) {
            let (broker, answer) = (TcpStream::connect(&address).unwrap(), answer.clone());
            let (mut from, mut to) = (client.try_clone().unwrap(), broker.try_clone().unwrap());
            std::thread::spawn(move || {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(length @ 1..) = from.read(&mut buffer) {
                    change(&mut buffer[..length]);
                    _ = to.write_all(&buffer[..length]);
                }
                _ = to.shutdown(Shutdown::Both);
            });
            std::thread::spawn(move || answer(broker, client));
        }
    });
    relayed
}

/// Relays one connection's frames to the client, and cancels a worker's consumer of jobs once the
/// file `due` appears. That is what RabbitMQ 4.3 sends on a consumer's timeout (`rabbit_channel.erl`, `released`),
/// where earlier releases close the channel.
fn relay_with_timeouts(mut broker: TcpStream, mut client: TcpStream, due: std::path::PathBuf) -> std::io::Result<()> {
    const TAG: &[u8] = b"\x0eepumgmt-worker";
    let (method, deliver, cancel, no_wait, end) = (1, [0, 60, 0, 60], [0, 60, 0, 30], 1, 0xce);
    let mut delivered_on = None;
    broker.set_read_timeout(Some(std::time::Duration::from_millis(50)))?;
    loop {
        if broker.peek(&mut [0]).is_err() {
            if let Some(channel) = delivered_on.take_if(|_| std::fs::remove_file(&due).is_ok()) {
                let payload = [&cancel, TAG, &[no_wait]].concat();
                let channel: [u8; 2] = channel;
                client.write_all(
                    &[&[method], &channel[..], &(payload.len() as u32).to_be_bytes(), &payload, &[end]].concat(),
                )?;
            }
            continue;
        }
        let mut head = [0; 7];
        broker.read_exact(&mut head)?;
        let mut rest = vec![0; u32::from_be_bytes(head[3..].try_into().unwrap()) as usize + 1];
        broker.read_exact(&mut rest)?;
        if head[0] == method && rest.starts_with(&[&deliver, TAG].concat()) {
            delivered_on = Some([head[1], head[2]]);
        }
        client.write_all(&[&head, &rest[..]].concat())?;
    }
}

#[test]
#[ignore = "needs RabbitMQ; run scripts/test"]
fn a_consumer_that_is_cancelled_on_a_queue_that_exists_has_timed_out() {
    let plan = "queue: {type: amqp, name: QUEUE, kind: quorum}\npool: {type: external}\ncontroller: {policy: {type: external}}";
    let (sandbox, queue) = on_broker(plan, "SUBMIT 0 1 1h 0");
    let due = sandbox.path("due");
    let through_proxy =
        through_relay(move |broker, client| _ = relay_with_timeouts(broker, client, due.clone()), |_| {});
    let _worker = sandbox.start(&format!("worker --queue {queue} --url {through_proxy}"));
    let driver = sandbox.start("run -n t -p plan.yaml -f workload.def --json");
    for attempt in 1..=2 {
        sandbox.wait_for_events("t", "job_started", attempt);
        sandbox.write("due", "");
    }
    let summary = driver.finish().exits(6).json();
    assert!(check(&summary, "max_failed")["detail"].as_str().unwrap().contains("consumer_timeout"), "{summary}");
    assert_eq!(outcomes(&sandbox), ["timeout", "timeout"]);
}

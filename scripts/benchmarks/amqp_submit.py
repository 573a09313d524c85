"""Confirmed, persistent submits to RabbitMQ, beside pika with 500 in flight on the same broker."""

import os
import time
from pathlib import Path
from typing import Any

from benchmarks.harness import PYTHON, ROOT, Bench

JOBS = 100_000
ROUNDS = 3
PIKA_IN_FLIGHT = 500


def publish_with_pika() -> None:
    """Prints how many seconds the messages took from the first publish to the last confirm."""
    import pika

    unconfirmed: dict[int, None] = {}
    sent, start = 0, 0.0
    persistent = pika.BasicProperties(delivery_mode=2)

    def fill(channel: Any) -> None:
        nonlocal sent, start
        start = start or time.perf_counter()
        while sent < JOBS and len(unconfirmed) < PIKA_IN_FLIGHT:
            body = f'{{"format":1,"run":"0123456789ab","replay":1,"job":{sent},"sleep":0.0,"work":0.0}}'
            channel.basic_publish("", "pika", body, persistent, mandatory=True)
            sent += 1
            unconfirmed[sent] = None
        if not unconfirmed:
            print(time.perf_counter() - start)
            channel.queue_delete("pika", callback=lambda _: connection.ioloop.stop())

    def confirmed(channel: Any, ack: Any) -> None:
        for tag in [tag for tag in unconfirmed if tag <= ack.delivery_tag] if ack.multiple else [ack.delivery_tag]:
            del unconfirmed[tag]
        fill(channel)

    def prepare(channel: Any) -> None:
        channel.confirm_delivery(lambda frame: confirmed(channel, frame.method))
        channel.queue_declare("pika", durable=True, callback=lambda _: fill(channel))

    def open_channel(opened: Any) -> None:
        opened.channel(on_open_callback=prepare)

    connection: Any = pika.SelectConnection(pika.URLParameters(os.environ["AMQP_URL"]), open_channel)
    connection.ioloop.start()


def cpu_seconds(pid: int | str) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def broker_cpu_seconds(broker: Path) -> float:
    return cpu_seconds((broker / "rabbit.pid").read_text().strip())


def submit_with_pika(bench: Bench, broker: Path) -> dict[str, float]:
    broker_before = broker_cpu_seconds(broker)
    pika = bench.measure([str(PYTHON), "-m", __name__])
    return {
        "rate": JOBS / float(pika.stdout),
        "client_cpu_s": pika.cpu_s,
        "broker_cpu_s": broker_cpu_seconds(broker) - broker_before,
    }


def submit(bench: Bench, broker: Path, name: str, jobs: int) -> dict[str, float]:
    """One SUBMIT to a pool without workers, stopped as soon as it is confirmed."""
    (bench.folder / "workload.def").write_text(f"SUBMIT 0 {jobs} 0 0\n")
    broker_before = broker_cpu_seconds(broker)
    with bench.first_step(name, "-p plan.yaml") as (seconds, driver):
        peak_kib = Path(f"/proc/{driver}/status").read_text().split("VmHWM:")[1].split()[0]
        return {
            "rate": jobs / seconds,
            "client_cpu_s": cpu_seconds(driver),
            "broker_cpu_s": broker_cpu_seconds(broker) - broker_before,
            "peak_mb": int(peak_kib) * 1024 / 1e6,
        }


def compare(bench: Bench, broker: Path) -> None:
    rounds = [(submit_with_pika(bench, broker), submit(bench, broker, f"r{n}", JOBS)) for n in range(ROUNDS)]
    theirs, ours = (sorted(side, key=lambda run: run["rate"])[ROUNDS // 2] for side in zip(*rounds, strict=True))
    for client, figures in [("pika", theirs), ("epumgmt", ours)]:
        bench.report(client, figures["rate"], "messages/s")
        bench.report("  its CPU", figures["client_cpu_s"], "s")
        bench.report("  the broker's CPU", figures["broker_cpu_s"], "s")
    bench.report("epumgmt against pika", ours["rate"] / theirs["rate"], "times", at_least=1.5)


def run(bench: Bench) -> None:
    (bench.folder / "plan.yaml").write_text("queue: {type: amqp}\ncontroller: {policy: {n: 0}}\n")
    with bench.service("rabbit", 25800) as broker:
        bench.env["PYTHONPATH"] = str(ROOT / "scripts")
        compare(bench, broker)
        bench.report("a million jobs, driver", submit(bench, broker, "m", 1_000_000)["peak_mb"], "MB", at_most=300)


if __name__ == "__main__":
    publish_with_pika()

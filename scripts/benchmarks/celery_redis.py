"""Submits to Redis beside a loop of Celery's apply_async, and follows a flood of Celery's task events."""

import base64
import json
import os
import subprocess
import sys
import time
from typing import Any

from benchmarks.harness import PYTHON, ROOT, Bench, step_times

JOBS = 100_000
JOBS_BY_CELERY = 10_000
ROUNDS = 3
EVENTS_A_SECOND = 5_000
PLAN = """
queue: {{type: redis, url: '{url}'}}
pool: {{type: external}}
controller: {{policy: {{type: external}}}}
job: {{task: app.nap, args: ['${{job.id}}', '${{job.seconds}}']}}
"""


def submit_with_celery() -> None:
    """Prints how many seconds it took, once connected."""
    import celery

    def body(job: int, seconds: float) -> None:
        """No worker runs it."""

    nap = celery.Celery(broker=os.environ["REDIS_URL"]).task(name="app.nap")(body)
    nap.apply_async((0, 0), queue="theirs")
    start = time.perf_counter()
    for job in range(JOBS_BY_CELERY):
        nap.apply_async((job, 0), queue="theirs")
    print(time.perf_counter() - start)


def stand_in_for_workers() -> None:
    """Two cores cannot run enough real ones. Each event is a message of its own, where Celery would group them.

    Prints when it sent the first and the last."""
    import redis

    server: Any = redis.Redis.from_url(os.environ["REDIS_URL"])
    outbox = server.pipeline(transaction=False)

    def send(kind: str, **fields: object) -> None:
        event = {"type": kind, "hostname": "celery@bench", "pid": 1, "timestamp": time.time(), "clock": 0, **fields}
        key, body = ("task.multi", [event]) if kind.startswith("task") else (kind.replace("-", "."), event)
        outbox.publish(f"/0.celeryev/{key}", json.dumps({"body": base64.b64encode(json.dumps(body).encode()).decode()}))

    while server.llen("celery") < JOBS:
        time.sleep(0.1)
    send("worker-online", active=0, processed=0)
    start, done = time.time(), 0
    while messages := server.rpop("celery", 20):
        for task in (json.loads(message)["headers"]["id"] for message in messages):
            send("task-received", uuid=task, name="app.nap", args="[1, 0]", kwargs="{}", retries=0, eta=None)
            send("task-started", uuid=task)
            send("task-succeeded", uuid=task, result="None", runtime=0.0)
        done += len(messages)
        if done % 2000 == 0:
            send("worker-heartbeat", active=0, processed=done)
        time.sleep(max(0, start + 3 * done / EVENTS_A_SECOND - time.time()))
        outbox.execute()
    print(start, time.time())


def compare_submits(bench: Bench) -> None:
    theirs, ours = [], []
    for number in range(ROUNDS):
        theirs.append(JOBS_BY_CELERY / float(bench.measure([str(PYTHON), "-m", __name__, "submit"]).stdout))
        with bench.first_step(f"r{number}", "-p plan.yaml") as (seconds, _):
            ours.append(JOBS / seconds)
    by_celery, by_us = (sorted(rates)[ROUNDS // 2] for rates in (theirs, ours))
    bench.report("apply_async", by_celery, "tasks/s")
    bench.report("epumgmt", by_us, "tasks/s")
    bench.report("epumgmt against apply_async", by_us / by_celery, "times", at_least=10)


def follow_events(bench: Bench) -> None:
    workers = subprocess.Popen([PYTHON, "-m", __name__, "workers"], env=bench.env, stdout=subprocess.PIPE, text=True)
    try:
        driver = bench.epumgmt("execute-workload-test -n flood -p plan.yaml --json")
        first, last = map(float, workers.communicate()[0].split())
    finally:
        workers.kill()
        bench.epumgmt("killrun -n flood")
    ended = step_times(bench.folder / "home/runs/flood/events")["replay_ended"]
    bench.report("events sent", 3 * JOBS / (last - first), "a second", at_least=0.99 * EVENTS_A_SECOND)
    bench.report("jobs seen to complete", driver.json()["jobs"]["completed"], at_least=JOBS)
    bench.report("from the last event to the end of the replay", ended - last, "s", at_most=1)
    bench.report("the driver's CPU", driver.cpu_s / (last - first), "cores")
    bench.report("the driver's memory", driver.peak_mb, "MB", at_most=100)


def run(bench: Bench) -> None:
    with bench.service("redis", 25380):
        bench.env["PYTHONPATH"] = str(ROOT / "scripts")
        (bench.folder / "plan.yaml").write_text(PLAN.format(url=bench.env["REDIS_URL"]))
        (bench.folder / "workload.def").write_text(f"SUBMIT 0 {JOBS} 0 0\n")
        compare_submits(bench)
        follow_events(bench)


if __name__ == "__main__":
    {"submit": submit_with_celery, "workers": stand_in_for_workers}[sys.argv[1]]()

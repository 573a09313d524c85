"""Imports and graphs a run of 100,000 jobs in the original epumgmt's layout."""

import json
import random
import uuid
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

from .harness import Bench

JOBS = 100_000
WORKERS = 100
START = datetime(2011, 7, 7, 18, tzinfo=UTC)
TIME_FIELDS = ("year", "month", "day", "hour", "minute", "second", "microsecond")


def write_run(folder: Path) -> None:
    draw = random.Random(1)
    logs: dict[str, list[str]] = defaultdict(list)

    def log(place: str, second: float, name: str, source: str, extra: dict[str, object]) -> None:
        at = START + timedelta(seconds=second)
        event = {
            "eventname": name,
            "timestamp": {field: getattr(at, field) for field in TIME_FIELDS},
            "uniquekey": str(uuid.UUID(int=draw.getrandbits(128))),
            "eventsource": source,
            "extra": extra,
        }
        prefix = f"{at:%Y-%m-%d %H:%M:%S},000 [cei_events     : 32] WARNING"
        logs[place].append(f"{prefix}:CLOUDYVENT_JSON: {json.dumps(event)}\n")

    for worker in range(WORKERS):
        ids: dict[str, object] = {"iaas_id": f"i-{worker:08x}", "node_id": f"node-{worker}"}
        log("i-base1/logs/provisioner-container", 0, "new_node", "provisioner", ids)
        log("i-base1/logs/provisioner-container", 40, "node_started", "provisioner", ids)
    free = [100.0] * WORKERS
    for job in range(JOBS):
        worker, sent, work = job % WORKERS, 100 + job * 0.6, draw.randint(30, 85)
        begin = max(sent, free[worker]) + draw.random()
        free[worker] = begin + work
        extra: dict[str, object] = {"batchid": "old-jobs", "jobid": job, "work_amount": work}
        log("i-base2/logs/producer1-container", sent, "job_sent", "workproducer", extra)
        log(f"i-{worker:08x}/logs/epuworker_container", begin, "job_begin", "worker", extra)
        log(f"i-{worker:08x}/logs/epuworker_container", begin + work, "job_end", "worker", extra)
    for place, lines in logs.items():
        (folder / place).mkdir(parents=True)
        (folder / place / "ioncontainer.log").write_text("".join(lines))


def run(bench: Bench) -> None:
    write_run(bench.folder / "var/runlogs/old")
    rounds = []
    for name in ("first", "second", "third"):
        imported = bench.epumgmt(f"import -n {name} --legacy var --legacy-name old --json")
        if imported.json()["jobs"]["completed"] != JOBS:
            raise RuntimeError(f"the import is wrong: {imported.stdout}")
        graph = bench.epumgmt(f"generate-graph -n {name} -r stacked-vms -t png")
        every_graph = bench.epumgmt(f"generate-graph -n {name} -t png")
        rounds.append((imported.cpu_s + graph.cpu_s, imported.cpu_s + every_graph.cpu_s, imported.peak_mb))
    one, every, peak_mb = (min(figures) for figures in zip(*rounds, strict=True))
    bench.report("100,000 jobs, import and one graph", one, "CPU s", at_most=1.5)
    bench.report("100,000 jobs, import and every graph", every, "CPU s")
    bench.report("100,000 jobs, import's peak memory", peak_mb, "MB")

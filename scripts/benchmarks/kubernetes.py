"""Five scenarios on a real control plane, each against its simulation from the same plan and manifest.

The HPA, the Deployment and the ReplicaSet are real, with their default timers. The kubelet is a stand-in, and there is
no KEDA. Nothing is calibrated. The five run side by side in real time, for about seven minutes.

A ReplicaSet picks at random among pods of like age. No scenario hangs on that, as no simulation could foretell it.
"""

import json
import subprocess
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .harness import Bench

BOOT_S = 5
SCRAPE_S = 0.1


@dataclass
class Scenario:
    name: str
    workload: str
    # What each metric counts, and its target.
    metrics: dict[str, dict[str, Any]]
    hpa: dict[str, Any] = field(default_factory=dict)
    grace_s: int = 30


def average(value: int) -> dict[str, Any]:
    return {"type": "AverageValue", "averageValue": value}


def steady(jobs: int, seconds: int, start: int, end: int, every: int, first_id: int = 0) -> str:
    times = enumerate(range(start, end, every))
    return "".join(f"SUBMIT {at} {jobs} {seconds} {first_id + jobs * number}\n" for number, at in times)


SLOW_DOWN = {"stabilizationWindowSeconds": 30, "policies": [{"type": "Pods", "value": 2, "periodSeconds": 30}]}
SLOW_UP = {"policies": [{"type": "Pods", "value": 2, "periodSeconds": 15}]}
SCENARIOS = [
    Scenario("bursts", "SUBMIT 3 60 4 0\nSUBMIT 153 60 4 100\nSUBMIT 363 10 4 200\n", {"jobs": average(5)}),
    Scenario(
        "behavior",
        "SUBMIT 3 50 7 0\nSUBMIT 213 50 7 100\n",
        {"jobs": average(3)},
        {"behavior": {"scaleDown": SLOW_DOWN}},
    ),
    Scenario(
        "short-grace",
        "SUBMIT 3 5 50 0\n",
        {"waiting": average(1)},
        {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}}},
        grace_s=7,
    ),
    Scenario(
        "faults",
        steady(4, 11, 2, 240, 8) + "KILL 63 2\nRECLAIM 123 2 20\nPAUSE 183 1 20\n",
        {"jobs": average(2)},
        {"minReplicas": 2},
    ),
    Scenario(
        "two-metrics",
        steady(3, 9, 2, 120, 10) + steady(8, 9, 122, 240, 10, 100),
        {"jobs": average(3), "waiting": {"type": "Value", "value": 4}},
        {"behavior": {"scaleUp": SLOW_UP, "scaleDown": {"stabilizationWindowSeconds": 60}}},
    ),
]


class Exporter:
    """Keeps a run's metrics up to date from its event logs. The HPA's period starts when a sync ends, so an adapter
    that took time to answer would put every later sync back."""

    def __init__(self, bench: Bench, name: str) -> None:
        self.events, self.metrics = bench.folder / "home/runs" / name / "events", Path(bench.env["KUBE_METRICS"]) / name
        self.read: dict[Path, int] = {}
        self.jobs = 0
        self.attempts: Counter[str] = Counter()
        self.dead: set[str] = set()

    def take(self, kind: str, event: Any) -> None:
        if kind == "jobs_submitted":
            self.jobs += event["count"]
        elif kind in ("job_started", "job_ended"):
            self.attempts[event["attempt"]["node"]] += 1 if kind == "job_started" else -1
            self.jobs -= event.get("outcome") == "completed"
        elif kind == "node_ended":
            self.dead.add(event["node"])

    def scrape(self) -> None:
        for log in self.events.glob("*.jsonl"):
            with log.open("rb") as file:
                file.seek(self.read.get(log, 0))
                lines = [line for line in file if line.endswith(b"\n")]
            self.read[log] = self.read.get(log, 0) + sum(map(len, lines))
            for event in (json.loads(line).get("event") for line in lines):
                if isinstance(event, dict):
                    self.take(*event.popitem())
        running = sum(count for worker, count in self.attempts.items() if worker not in self.dead)
        for counts, value in [("jobs", self.jobs), ("waiting", max(0, self.jobs - running))]:
            self.metrics.write_text(str(value))
            self.metrics.rename(f"{self.metrics}.{counts}")


def export(exporters: list[Exporter], stop: threading.Event) -> None:
    while not stop.wait(SCRAPE_S):
        for exporter in exporters:
            exporter.scrape()


def manifest(bench: Bench, scenario: Scenario) -> list[Any]:
    labels, env = {"app": "worker"}, [{"name": "AMQP_URL", "value": bench.env["AMQP_URL"]}]
    command = [str(bench.binary), "worker", "--queue", scenario.name]
    pod = {
        "metadata": {"labels": labels, "annotations": {"stand-in/start-after": str(BOOT_S)}},
        "spec": {
            "terminationGracePeriodSeconds": scenario.grace_s,
            "shareProcessNamespace": True,
            "containers": [{"name": "worker", "image": "none", "command": command, "env": env}],
        },
    }
    replicas = scenario.hpa.get("minReplicas", 1)
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment"}
    metrics = [
        {"type": "External", "external": {"metric": {"name": counts}, "target": target}}
        for counts, target in scenario.metrics.items()
    ]
    hpa = {"scaleTargetRef": {**deployment, "name": "worker"}, "maxReplicas": 12, "metrics": metrics, **scenario.hpa}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": pod}
    named = {"metadata": {"name": "worker"}}
    return [
        {**deployment, **named, "spec": spec},
        {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", **named, "spec": hpa},
    ]


def prepare(bench: Bench, scenario: Scenario) -> list[str]:
    """Returns the flags that `run` and `simulate` share."""
    name = scenario.name
    plan = {
        "queue": {"type": "amqp", "name": name},
        "pool": {"type": "kubernetes", "context": "local", "namespace": name, "manifest": f"{name}.yaml"}
        | {"boot": BOOT_S},
        "controller": {"policy": {"type": "kubernetes", "metrics": {it: it for it in scenario.metrics}}},
    }
    (bench.folder / f"{name}.yaml").write_text("\n---\n".join(map(json.dumps, manifest(bench, scenario))))
    (bench.folder / f"{name}-plan.yaml").write_text(json.dumps(plan))
    (bench.folder / f"{name}.def").write_text(scenario.workload)
    bench.measure(["kubectl", "create", "namespace", name])
    return ["-p", f"{name}-plan.yaml", "-f", f"{name}.def", "--json"]


def compare(bench: Bench, name: str, live: Any, simulated: Any) -> None:
    for section, key, allowed in [("nodes", "node_seconds", 5), ("wait_s", "p95", 10)]:
        real, predicted = live[section][key], simulated[section][key]
        what = f"{name}, {section}.{key} live {real:.1f}, simulated {predicted:.1f}"
        bench.report(what, 100 * abs(predicted - real) / real, "% off", at_most=allowed)
    what = f"{name}, verdict live {live['verdict']}, simulated {simulated['verdict']}"
    bench.report(what, live["verdict"] != simulated["verdict"], "differences", at_most=0)


def run(bench: Bench) -> None:
    with bench.service("rabbit", 26670), bench.service("kube", 26680):
        flags = {scenario.name: prepare(bench, scenario) for scenario in SCENARIOS}
        drivers, stop = {}, threading.Event()
        exporting = threading.Thread(target=export, args=([Exporter(bench, name) for name in flags], stop))
        exporting.start()
        try:
            for name, shared in flags.items():
                # One launch at a time, so that none is slowed by another.
                command = [str(bench.binary), "run", "-n", name, *shared]
                log = bench.folder / f"{name}.log"
                with log.open("w") as stderr:
                    drivers[name] = subprocess.Popen(
                        command, cwd=bench.folder, env=bench.env, stdout=subprocess.PIPE, stderr=stderr
                    )
                while drivers[name].poll() is None and " ready." not in log.read_text():
                    time.sleep(0.1)
            for name, driver in drivers.items():
                summary, _ = driver.communicate()
                if driver.returncode not in (0, 6):
                    raise RuntimeError((bench.folder / f"{name}.log").read_text())
                simulated = bench.measure([str(bench.binary), "simulate", *flags[name]], codes=(0, 6))
                compare(bench, name, json.loads(summary), simulated.json())
        finally:
            for driver in drivers.values():
                driver.terminate()
                driver.wait()
            stop.set()
            exporting.join()

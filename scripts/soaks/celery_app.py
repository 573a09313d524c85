"""A seeded scenario with real Celery workers, whose history is held to the account that the example app keeps."""

import csv
import json
import os
import random
import shutil
import socket
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.harness import PYTHON, ROOT
from soaks.processes import processes_with

PATIENCE_S = 600
# The task and Celery each tell of a start or an end, one after the other, and a kill can come between them.
EDGE_S = 0.1
ENDS = {"completed": "end", "failed": "fail", "retried": "fail"}

# The times of each job's starts, ends and failures.
Account = defaultdict[str, defaultdict[str, list[float]]]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


class CeleryScenario:
    def __init__(self, binary: Path, folder: Path, seed: str, amqp_url: str) -> None:
        self.binary, self.folder, self.amqp_url, self.rng = binary, folder, amqp_url, random.Random(f"celery/{seed}")
        self.env = {**os.environ, "EPUMGMT_HOME": str(folder / "home"), "VISIBILITY_TIMEOUT": "1"}
        self.env["PATH"] = f"{PYTHON.parent}:{os.environ['PATH']}"

    def write_inputs(self, queue: dict[str, object]) -> None:
        rng, lines, jobs = self.rng, [], 0
        for _ in range(rng.randint(1, 4)):
            count = rng.randint(2, 6)
            lines.append(f"SUBMIT {rng.uniform(0, 2):.3f} {count} {rng.uniform(0.3, 1.5):.3f} {jobs}")
            jobs += count
        faults = [
            "KILL {} 1",
            "KILL {} 2",
            "RECLAIM {} 1 0.5",
            "RECLAIM {} 1 5",
            "PAUSE {} 1 1",
            "KILL_CONTROLLER {} 1",
            "PARTITION {} 1 2",
            "SLOW {} 1 2 0.1",
            "BROKER_DOWN {} 1",
        ]
        lines += [fault.format(f"{rng.uniform(0.5, 4):.3f}") for fault in rng.choices(faults, k=rng.randint(1, 3))]
        slots, ack = rng.randint(1, 2), rng.choice(["early", "late"])
        if ack == "late":
            self.env["ACKS_LATE"] = "1"
        plan = {
            "queue": queue,
            "pool": {"slots": slots},
            "controller": {"interval": 0.2, "restart_after": 1, "policy": {"n": rng.randint(1, 3)}},
            "worker": {"command": f"celery -A app worker -c {slots}", "ack": ack, "grace": rng.choice([0.3, 30])},
            "job": {"task": "app.nap", "args": ["${job.id}", "${job.seconds}", "${job.fails}"], "retries": 2}
            | {"retry_delay": 1, "failure_rate": rng.choice([0, 0, 0.4])},
        }
        (self.folder / "plan.yaml").write_text(json.dumps(plan))
        (self.folder / "workload.def").write_text("\n".join(lines))

    def epumgmt(self, line: str) -> str:
        command = [str(self.binary), *line.split()]
        ran = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=PATIENCE_S)
        if ran.returncode not in (0, 6):
            raise RuntimeError(f"{line} exited with {ran.returncode}: {ran.stderr}")
        return ran.stdout

    def table(self, name: str) -> list[dict[str, str]]:
        return list(csv.DictReader(self.epumgmt(f"export -n t --table {name}").splitlines()))

    def verdict(self) -> str:
        return str(json.loads(self.epumgmt("summary -n t --json"))["verdict"])

    def accounts(self) -> tuple[Account, Account]:
        """The run's and the app's, both in seconds of the replay."""
        ours: Account = defaultdict(lambda: defaultdict(list))
        theirs: Account = defaultdict(lambda: defaultdict(list))
        for attempt in self.table("attempts"):
            ours[attempt["job"]]["start"].append(float(attempt["start_s"]))
            if attempt["outcome"] in ENDS:
                ours[attempt["job"]][ENDS[attempt["outcome"]]].append(float(attempt["end_s"]))
        origin = json.loads((self.folder / "home/runs/t/replays/1/replay.json").read_text())["origin"] / 1e6
        for what, job, time in map(str.split, (self.folder / "naps.log").read_text().splitlines()):
            theirs[job][what].append(float(time) - origin)
        return ours, theirs

    def compare(self) -> Counter[str]:
        (ours, theirs), tally = self.accounts(), Counter[str]()
        deaths = [float(worker["ended_s"]) for worker in self.table("nodes") if worker["ended_s"]]
        for job in self.table("jobs"):
            we, they = ours[job["job"]], theirs[job["job"]]
            odd = [what for what in ("start", "end", "fail") if len(we[what]) != len(they[what])]
            gaps = [[abs(death - time) for death in deaths for time in we[what] + they[what]] for what in odd]
            # A job that is redelivered after its last failure can fail more than three times.
            states = {"completed"} if they["end"] else {"lost"} | ({"failed"} if len(they["fail"]) >= 3 else set())
            # A worker that dies or loses its connection just as Redis hands it a task leaves no trace of it.
            if job["state"] == "unfinished" and not we["start"] and not they["start"] and self.verdict() != "pass":
                tally["celery_never_seen"] += 1
            elif odd and all(min(gap) < EDGE_S for gap in gaps):
                tally["celery_killed_on_the_edge"] += 1
            elif odd or job["state"] not in states:
                raise RuntimeError(f"job {job['job']} is {job['state']} with {dict(we)}; the app has {dict(they)}")
            tally += Counter({"celery_jobs": 1, "celery_lost": job["state"] == "lost"})
            tally += Counter(celery_run_again=len(they["start"]) > 1)
        return tally

    def play(self) -> Counter[str]:
        shutil.copytree(ROOT / "examples/celery", self.folder)
        redis, port = ROOT / "scripts/services/redis-up.sh", free_port()
        queue: dict[str, object] = {"type": "amqp", "url": self.amqp_url, "name": self.folder.name}
        try:
            if self.rng.random() < 0.5:
                queue = {"type": "redis", "url": f"redis://127.0.0.1:{port}/0", "visibility_timeout": 1}
                up = [redis, self.folder / "redis"]
                subprocess.run(up, env={**os.environ, "BASE_PORT": str(port)}, check=True, stdout=subprocess.DEVNULL)
            self.write_inputs(queue)
            self.epumgmt(f"execute-workload-test -n t -p plan.yaml --seed {self.rng.randrange(1000)}")
            self.epumgmt("killrun -n t")
        finally:
            subprocess.run([redis, "down", self.folder / "redis"], check=True)
        if left := processes_with("EPUMGMT_HOME", self.folder / "home"):
            raise RuntimeError(f"processes are left: {left}")
        return self.compare()

"""What a run says of itself, beside what its jobs say. All times are seconds since the epoch."""

import csv
import json
import subprocess
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from soaks.scenario import Scenario
from soaks.stage import Stage
from soaks.workers import SIDE_FILE

ENDS = {"completed": "end", "failed": "fail", "retried": "fail"}

# For each job, the times of its every `start`, `end` and `fail`.
Account = defaultdict[int, defaultdict[str, list[float]]]
Event = tuple[str, float, Any]


def read_events(stage: Stage) -> list[Event]:
    events = []
    for log in stage.run_folder.glob("events/*.jsonl"):
        for line in log.read_text(errors="replace").splitlines():
            # A kill or a full disk tears a line.
            with suppress(ValueError):
                entry = json.loads(line)
                event = {entry["event"]: None} if isinstance(entry["event"], str) else entry["event"]
                events += [(kind, entry["at"] / 1e6, fields) for kind, fields in event.items()]
    return events


@dataclass
class Record:
    scenario: Scenario
    acks_late: bool
    blur_s: float
    summary: dict[str, Any]
    events: list[Event]
    states: dict[int, str]
    # It also has the times at which attempts were `cut` short.
    run: Account
    side: Account
    kills: list[tuple[str, float]]

    @classmethod
    def read(cls, stage: Stage, kills: list[tuple[str, float]]) -> Self:
        def ask(line: str) -> str:
            command = [str(stage.binary), *line.split(), "-n", "t"]
            return subprocess.run(command, env=stage.env, stdout=subprocess.PIPE, text=True, check=True).stdout

        def table(name: str) -> list[dict[str, str]]:
            return list(csv.DictReader(ask(f"export --table {name}").splitlines()))

        origin = json.loads((stage.run_folder / "replays/1/replay.json").read_text())["origin"] / 1e6
        run: Account = defaultdict(lambda: defaultdict(list))
        side: Account = defaultdict(lambda: defaultdict(list))
        for attempt in table("attempts"):
            # An attempt may be known by its end alone.
            start, end = attempt["start_s"] or attempt["end_s"], attempt["end_s"]
            for what, second in [("start", start), (ENDS.get(attempt["outcome"], "cut"), end)]:
                if second:
                    run[int(attempt["job"])][what].append(origin + float(second) / stage.scenario.speed)
        (stage.folder / SIDE_FILE).touch()
        for what, job, *time in map(str.split, (stage.folder / SIDE_FILE).read_text().splitlines()):
            # A KILL_JOB may strike the job's `date`.
            side[int(job)][what].append(float(time[0]) if time else origin)
        states = {int(job["job"]): job["state"] for job in table("jobs")}
        summary = json.loads(ask("summary --json"))
        return cls(stage.scenario, stage.acks_late, stage.blur_s, summary, read_events(stage), states, run, side, kills)

    def all(self, kind: str) -> list[Any]:
        return [fields for its_kind, _, fields in self.events if its_kind == kind]

    def verdict_of(self, name: str) -> str | None:
        return next((check["verdict"] for check in self.summary["checks"] if check["name"] == name), None)

    def was_killed(self, *targets: str) -> bool:
        return any(target in targets for target, _ in self.kills)

    def faults_that_struck(self) -> set[str]:
        missed = {choice["step"] for choice in self.all("victims_chosen") if not choice["nodes"]}
        done = {step["step"] for step in self.all("step_done")} - missed
        kinds = {step["kind"].upper() for step in self.all("step_issued") if step["step"] in done} - {"SUBMIT"}
        return kinds if self.all("job_killed") else kinds - {"KILL_JOB"}

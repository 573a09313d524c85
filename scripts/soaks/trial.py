"""Plays one scenario as a user would: drives it, resumes it, tears it down, and has it judged."""

import json
import os
import shutil
import subprocess
import time
import traceback
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from soaks import oracle
from soaks.oracle import Complaint
from soaks.pools import POOLS
from soaks.processes import kill as kill_process
from soaks.processes import kill_all_with
from soaks.queues import QUEUES
from soaks.record import Record
from soaks.scenario import Kill, Scenario
from soaks.servers import Servers, wait_until
from soaks.stage import RUN_MARK, Stage
from soaks.workers import WORKERS

# Celery on Redis looks for a dead worker's tasks only every 100 s.
DEADLINE_S = 400
PATIENCE_S = DEADLINE_S + 200
MOST_RESUMES = 8
VERDICTS = (0, 6)
ROLES = {"controller": ["controller", "watch-pods"], "proxy": ["proxy"], "worker": ["worker", "keep-worker"]}
LOG = "commands.log"
SHARE_WITH_SERVICES = 0.1


def service(name: str) -> dict[str, str]:
    """Its `terminate` removes its file, and leaves its process for teardown to find."""
    boot = f"touch {name}.service; setsid -f sleep 900 >/dev/null 2>&1"
    return {"boot": boot, "ready": f"test -e {name}.service", "terminate": f"rm -f {name}.service"}


@dataclass
class Outcome:
    scenario: Scenario
    folder: Path
    complaints: list[Complaint] = field(default_factory=list)
    tally: Counter[tuple[str, str]] = field(default_factory=Counter)

    def __str__(self) -> str:
        return "\n  ".join([f"scenario {self.scenario}, kept in {self.folder}", *map(str, self.complaints[:5])])


class Unsupported(Exception):
    """The binary was built without what the scenario needs."""


class Trial:
    def __init__(self, scenario: Scenario, binary: Path, folder: Path, servers: Servers) -> None:
        self.scenario, self.stage = scenario, Stage(scenario, binary, folder, servers)
        self.outcome = Outcome(scenario, folder)
        self.driver: subprocess.Popen[bytes] | None = None
        self.errors = 0
        # The kills that found their target, and when.
        self.struck: list[tuple[str, float]] = []

    def play(self) -> Outcome:
        scenario, stage, outcome = self.scenario, self.stage, self.outcome
        stage.home.mkdir(parents=True)
        try:
            with stage.stack:
                stage.stack.callback(kill_all_with, RUN_MARK, stage.folder)
                self.set_up()
                try:
                    self.replay()
                finally:
                    self.tear_down()
                self.judge()
        except Unsupported:
            shutil.rmtree(stage.folder)
            return Outcome(scenario, stage.folder, tally=Counter([("scenarios", "not built in")]))
        except Exception:
            outcome.complaints.append(Complaint("not played to its end", traceback.format_exc(limit=-2)))
        outcome.tally.update([("queues", scenario.queue), ("pools", scenario.pool), ("workers", scenario.worker)])
        outcome.tally.update({("kills that struck", target) for target, _ in self.struck})
        outcome.tally.update({("complaints", complaint.kind) for complaint in outcome.complaints})
        outcome.tally["scenarios", "failed" if outcome.complaints else "passed"] += 1
        if not outcome.complaints:
            shutil.rmtree(stage.folder)
        return outcome

    def set_up(self) -> None:
        scenario, stage, plan = self.scenario, self.stage, self.stage.plan
        plan["queue"] = {"type": scenario.queue} | QUEUES[scenario.queue](stage)
        WORKERS[scenario.worker](stage)
        plan["pool"] = {"type": scenario.pool, "slots": scenario.slots} | POOLS[scenario.pool](stage)
        plan["controller"]["restart_after"] = stage.workload_time(0.5)
        plan["faults"] = {"mess": {"command": "touch mess", "undo": "rm -f mess"}}
        stage.searches.append(lambda: [f"the FAULT's {file.name}" for file in stage.folder.glob("mess")])
        more: dict[str, object] = {"checks": {"max_duplicated": 0}, "deadline": stage.workload_time(DEADLINE_S)}
        if stage.rng.random() < SHARE_WITH_SERVICES:
            more["services"] = [{name: service(name)} for name in ("first", "second")]
            stage.searches.append(lambda: [f"the service's {file.name}" for file in stage.folder.glob("*.service")])
            self.outcome.tally["plans", "with services"] += 1
        (stage.folder / "plan.yaml").write_text(json.dumps(plan | more, indent=1))
        (stage.folder / "workload.def").write_text(scenario.workload())
        if scenario.has("disk") and "EPUMGMT_SOAK_MOUNTS" in os.environ:
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "soak", stage.home], check=True)
            stage.stack.callback(self.unmount)

    def unmount(self) -> None:
        home, copy = self.stage.home, self.stage.folder / "copy"
        shutil.copytree(home, copy, ignore=shutil.ignore_patterns("*.bell"))
        subprocess.run(["umount", "--lazy", home], check=True)
        copy.replace(home)

    def note(self, text: str) -> None:
        with (self.stage.folder / LOG).open("a") as log:
            log.write(f"[{time.time():.3f}] {text}\n")

    def start(self, line: str) -> subprocess.Popen[bytes]:
        self.note(f"epumgmt {line}")
        return self.stage.spawn(LOG, self.stage.binary, *line.split(), **{RUN_MARK: str(self.stage.folder)})

    def keep_driving(self) -> subprocess.Popen[bytes]:
        """Starts a driver unless one runs or has ended the replay."""
        run = self.stage.run_folder
        if self.driver and self.driver.poll() in (None, *VERDICTS):
            return self.driver
        if self.driver and self.driver.returncode > 0:
            self.errors += 1
            said = (self.stage.folder / LOG).read_text()
            if "was built without" in said:
                raise Unsupported
            if self.errors > MOST_RESUMES:
                raise RuntimeError(f"the driver fails every time: {said[-500:]}")
            if not self.struck and not self.scenario.has("BROKER_DOWN") and self.errors == 1:
                self.outcome.complaints.append(Complaint("the driver failed by itself", said[-500:]))
        if (run / "ended.json").exists() and not (run / "replays/1/replay.json").exists():
            # The launch failed, and was rolled back before any job was submitted.
            for command in ("killrun", "remove"):
                self.start(f"{command} -n t").wait(PATIENCE_S)
        launch = f"--speed {self.scenario.speed} --seed {self.scenario.seed}"
        self.driver = self.start(f"execute-workload-test -n t -p plan.yaml {launch}{' --resume' * run.exists()}")
        return self.driver

    def replay(self) -> None:
        for prepare in self.stage.before_launch:
            prepare()
        began, second_0 = time.time(), self.stage.run_folder / "replays/1/replay.json"
        for kill in sorted(self.scenario.kills, key=lambda kill: (kill.at >= 0, abs(kill.at))):
            self.keep_driving()
            if kill.at >= 0:
                wait_until("second 0", lambda: second_0.exists() or not self.keep_driving(), PATIENCE_S)
                began = json.loads(second_0.read_text())["origin"] / 1e6
            time.sleep(max(0, began + abs(kill.at) - time.time()))
            if kill.target != "killrun" and self.keep_driving().poll() is None:
                self.strike(kill, self.keep_driving())
        while self.keep_driving().wait(PATIENCE_S) not in VERDICTS:
            pass

    def strike(self, kill: Kill, command: subprocess.Popen[bytes]) -> None:
        stage, at = self.stage, time.time()
        self.note(f"a kill of the {kill.target}")
        if kill.target in stage.strikes:
            has_struck = stage.strikes[kill.target](kill)
        elif kill.target == "disk":
            has_struck = self.fill_disk(kill.outage)
        elif kill.target in ROLES:
            processes = stage.processes().items()
            found = [pid for pid, words in processes if words[1:2] and words[1] in ROLES[kill.target]]
            has_struck = bool(found) and kill_process(kill.among(found))
        else:
            command.kill()
            has_struck = command.wait() < 0
            time.sleep(kill.outage)
        self.struck += [(kill.target, at)] * has_struck

    def fill_disk(self, length_s: float) -> bool:
        if not os.path.ismount(self.stage.home):
            return False
        with suppress(OSError), (self.stage.home / "filler").open("wb", buffering=0) as filler:
            while filler.write(bytes(1 << 16)):
                pass
        time.sleep(length_s)
        (self.stage.home / "filler").unlink(missing_ok=True)
        return True

    def tear_down(self) -> None:
        stage, complaints = self.stage, self.outcome.complaints
        try:
            if not stage.run_folder.exists():
                return
            for kill in (kill for kill in self.scenario.kills if kill.target == "killrun"):
                command = self.start("killrun -n t")
                time.sleep(kill.choice**2 * 0.3)
                self.strike(kill, command)
            if self.start("killrun -n t").wait(PATIENCE_S) != 0:
                complaints.append(Complaint("killrun failed", (stage.folder / LOG).read_text()[-500:]))
        finally:
            for finish in stage.after_teardown:
                finish()
        # A port that is listened on is some process's.
        left = [f"process {pid}, {' '.join(words)}" for pid, words in stage.processes().items()]
        if left := left + [thing for search in stage.searches for thing in search()]:
            complaints.append(Complaint("leak", "; ".join(left)))

    def judge(self) -> None:
        record = Record.read(self.stage, self.struck)
        complaints, tally = oracle.judge(record)
        logs = [self.stage.folder / LOG, *self.stage.run_folder.glob("logs/*.log")]
        complaints += [Complaint("panic", str(log)) for log in logs if b"panicked" in log.read_bytes()]
        self.outcome.complaints += complaints
        self.outcome.tally += tally + (Counter() if complaints else oracle.catch_forgeries(record))

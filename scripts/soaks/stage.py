"""Where one scenario is played. Its queue, pool and worker each add their part."""

import os
import random
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from soaks.processes import SOAK_MARK, kill, processes_with
from soaks.scenario import Kill, Scenario
from soaks.servers import Servers

# On every process that the run has started, wherever it is, and on none of ours.
RUN_MARK = "EPUMGMT_SOAK_RUN"
NO_AWS = {
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_REGION": "us-east-1",
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_CONFIG_FILE": "/dev/null",
    "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
    "NO_PROXY": "127.0.0.1",
}


class Stage:
    def __init__(self, scenario: Scenario, binary: Path, folder: Path, servers: Servers) -> None:
        self.scenario, self.binary, self.folder, self.servers = scenario, binary, folder, servers
        self.name, self.home, self.rng = f"soak-{folder.name}", folder / "home", random.Random(scenario.seed)
        self.run_folder = self.home / "runs/t"
        # Nothing else is inherited, so that no setting of the user's can lead to a real broker or cluster.
        self.env = NO_AWS | {
            "PATH": f"{Path(sys.executable).parent}:/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": str(folder),
            "EPUMGMT_HOME": str(self.home),
            "EPUMGMT_OWNER": self.name,
            SOAK_MARK: os.environ[SOAK_MARK],
        }
        self.plan: dict[str, dict[str, Any]] = {"queue": {}, "pool": {}, "controller": {}, "job": {}, "worker": {}}
        self.before_launch: list[Callable[[], None]] = []
        self.after_teardown: list[Callable[[], None]] = []
        # Undoes the setting up.
        self.stack = ExitStack()
        # Each names what is left after teardown.
        self.searches: list[Callable[[], list[str]]] = []
        # Each returns whether there was something to strike.
        self.strikes: dict[str, Callable[[Kill], bool]] = {}
        # How far the run's time of a worker's death may be from the true one.
        self.blur_s = 0.0
        # Whether the queue keeps a job until it has ended.
        self.acks_late = True

    def workload_time(self, real_s: float) -> float:
        return real_s * self.scenario.speed

    def spawn(self, log: str, *command: object, **env: str) -> subprocess.Popen[bytes]:
        """In a group of its own, which ends with the scenario."""
        with (self.folder / log).open("ab") as output:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=self.env | env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.stack.callback(end, process)
        return process

    def processes(self) -> dict[int, list[str]]:
        return processes_with(RUN_MARK, self.folder)


def end(process: subprocess.Popen[bytes]) -> bool:
    """Returns whether it was still running."""
    was_running = process.poll() is None and kill(-process.pid)
    process.wait()
    return was_running

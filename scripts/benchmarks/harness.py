"""What every benchmark needs. A benchmark is a module here with a function `run(bench: Bench) -> None`."""

import json
import math
import os
import shlex
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
# It has the clients that epumgmt is measured against.
PYTHON = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "epumgmt/moto/bin/python"


class Skipped(Exception):
    """The benchmark needs something that is not here."""


@dataclass
class Measured:
    cpu_s: float
    wall_s: float
    peak_mb: float
    stdout: str
    code: int

    def json(self) -> Any:
        return json.loads(self.stdout)


def step_times(events: Path) -> dict[str, float]:
    """When the driver last logged each kind of event."""
    lines = (line for log in events.glob("driver-*") for line in log.read_text().split("\n")[:-1])
    return {kind: record["at"] / 1e6 for record in map(json.loads, lines) for kind in record["event"]}


class Bench:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary = binary
        self.folder = folder
        self.misses = 0
        self.env = {**os.environ, "EPUMGMT_HOME": str(folder / "home"), "AWS_EC2_METADATA_DISABLED": "true"}

    def measure(
        self, command: list[str], codes: tuple[int, ...] = (0,), keep_output: bool = True, cap_mb: int | None = None
    ) -> Measured:
        """Runs a command in the benchmark's folder. Its peak memory comes from GNU time, since a child of this
        process would start with this process's own peak. The cap is that of `ulimit -d`, which also counts what is
        asked for and never used."""
        cap = [] if cap_mb is None else ["prlimit", f"--data={cap_mb * 10**6}"]
        out, err, peak = (self.folder / name for name in (".stdout", ".stderr", ".peak"))
        with open(out if keep_output else os.devnull, "wb") as stdout, err.open("wb") as stderr:
            start = time.perf_counter()
            timed = ["time", "-q", "-f", "%M", "-o", str(peak), *cap, *command]
            child = subprocess.Popen(timed, cwd=self.folder, env=self.env, stdout=stdout, stderr=stderr)
            _, status, usage = os.wait4(child.pid, 0)
            wall_s = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in codes:
            raise RuntimeError(f"{shlex.join(command)} exited with {child.returncode}:\n{err.read_text()}")
        peak_mb = int(peak.read_text()) * 1024 / 1e6
        output = out.read_text() if keep_output else ""
        return Measured(usage.ru_utime + usage.ru_stime, wall_s, peak_mb, output, child.returncode)

    def epumgmt(self, line: str, codes: tuple[int, ...] = (0,)) -> Measured:
        return self.measure([str(self.binary), *shlex.split(line)], codes)

    def capped(self, line: str, cap_mb: int, keep_output: bool = False) -> Measured | None:
        """None if the command wanted more memory. Its verdict may be any."""
        ran = self.measure([str(self.binary), *shlex.split(line)], (0, 3, 6), keep_output, cap_mb)
        complaint = (self.folder / ".stderr").read_text()
        if ran.code == 3 and "allow more memory" in complaint:
            return None
        if ran.code == 3 or "unreadable" in complaint:
            raise RuntimeError(f"{line}: {complaint}")
        return ran

    def report_peak(self, what: str, ran: Measured | None, cap_mb: int) -> None:
        """Of a command that was `capped`."""
        self.report(what, ran.peak_mb if ran else math.inf, "MB", at_most=cap_mb)

    @contextmanager
    def first_step(self, run: str, flags: str) -> Iterator[tuple[float, int]]:
        """Starts a replay of workload.def. Once its step is confirmed, gives the seconds since that was issued and
        the driver's process id, and then ends the run."""
        command = [str(self.binary), "execute-workload-test", "-n", run, *shlex.split(flags)]
        driver = subprocess.Popen(command, cwd=self.folder, env=self.env, stderr=subprocess.DEVNULL)
        try:
            while "step_done" not in (times := step_times(self.folder / "home/runs" / run / "events")):
                if driver.poll() is not None:
                    raise RuntimeError(f"the driver exited with {driver.returncode}")
                time.sleep(0.2)
            yield times["step_done"] - times["step_issued"], driver.pid
        finally:
            driver.kill()
            driver.wait()
            self.epumgmt(f"killrun --no-fetch -n {run}")

    def report(
        self, what: str, value: float, unit: str = "", at_most: float | None = None, at_least: float | None = None
    ) -> None:
        verdict = ""
        if at_most is not None or at_least is not None:
            met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
            self.misses += not met
            target = f"at most {at_most:g}" if at_most is not None else f"at least {at_least:g}"
            verdict = f"  ({target}: {'met' if met else 'MISSED'})"
        print(f"  {what}: {value:.4g} {unit}".rstrip() + verdict, flush=True)

    def public_data(self) -> Path:
        if folder := os.environ.get("EPUMGMT_PUBLIC_DATA"):
            return Path(folder).resolve()
        raise Skipped("EPUMGMT_PUBLIC_DATA is not set")

    @contextmanager
    def service(self, name: str, port: int) -> Iterator[Path]:
        """Starts scripts/services/NAME-up.sh, and gives later commands its environment."""
        scripts, folder, before = ROOT / "scripts/services", self.folder / name, self.env
        self.folder.chmod(0o755)
        down = [scripts / "slurm-down.sh"] if name == "slurm" else [scripts / f"{name}-up.sh", "down"]
        try:
            up = [scripts / f"{name}-up.sh", folder]
            subprocess.run(up, env={**self.env, "BASE_PORT": str(port)}, check=True, stdout=subprocess.DEVNULL)
            dump = ["bash", "-c", '. "$0/env"; env -0', str(folder)]
            variables = subprocess.run(dump, env=self.env, check=True, stdout=subprocess.PIPE, text=True).stdout
            self.env = dict(variable.split("=", 1) for variable in variables.split("\0") if variable)
            yield folder
        finally:
            self.env = before
            subprocess.run([*down, folder], check=False, stdout=subprocess.DEVNULL)

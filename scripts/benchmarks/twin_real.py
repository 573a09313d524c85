"""The twin of Slurm against the real one: the same jobs with and without a changed setting, on a throw-away cluster.
The what-if is answered from the first run's files alone. Both runs take about a quarter of an hour, side by side."""

import random
import shlex
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .harness import Bench

JOBS = 150
SEEDS = 20
SHARES = {"alpha": 6, "beta": 3, "gamma": 1}
CHANGE = "PriorityFavorSmall=YES"
CONFIGURATION = """\
PriorityType=priority/multifactor
PriorityCalcPeriod=1
PriorityDecayHalfLife=10
PriorityMaxAge=15
PriorityWeightAge=2000
PriorityWeightFairshare=3000
PriorityWeightJobSize=20000
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=500
SlurmdTimeout=300
SchedulerParameters=bf_interval=10,bf_resolution=10
AccountingStorageEnforce=limits
PartitionName=work Nodes=n[1-3] MaxTime=10"""
SHAPES = ["-N1 -n1"] * 4 + ["-N1 -n2", "-N1 -n2 --mem=5000", "-N1 -n4", "-N1 -n4", "-N1 -n8", "-n6", "-N2 -n16"]


def workload() -> list[tuple[float, str]]:
    """Each job's second and flags. The offered load is about 1.5."""
    rng, second, jobs = random.Random(1), 0.0, []
    for _ in range(JOBS):
        second += rng.expovariate(1 / 3.5)
        run_s, minutes = rng.randint(5, 55), rng.choice([1, 1, 2, 3])
        flags = f"-A {rng.choice(list(SHARES))} {rng.choice(SHAPES)} -t {minutes} --wrap 'sleep {run_s}'"
        jobs.append((second, flags))
    return jobs


def record(outer: Bench, name: str, port: int, setting: str) -> str:
    """Runs the workload, and gives the command that replays it."""
    bench = Bench(outer.binary, outer.folder / name)
    bench.folder.mkdir()
    bench.env |= {"NODE_SIZE": "CPUs=8 RealMemory=8000", "MORE_CONF": f"{CONFIGURATION}\n{setting}"}

    def slurm(line: str) -> str:
        return subprocess.check_output(shlex.split(line), env=bench.env, cwd=bench.folder, text=True)

    with bench.service("slurm", port):
        for account, shares in SHARES.items():
            slurm(f"sacctmgr -i add account {account} fairshare={shares}")
            slurm(f"sacctmgr -i add user {slurm('id -un').strip()} account={account}")
        # New associations have no fair-share factor until the next period.
        time.sleep(65)
        start = time.monotonic()
        for second, flags in workload():
            time.sleep(max(0.0, start + second - time.monotonic()))
            slurm(f"sbatch -p work -o /dev/null {flags}")
        while slurm("sacct -nXP -S now-1days -o State").split() != ["COMPLETED"] * JOBS:
            if time.monotonic() > start + 3600:
                raise RuntimeError("the jobs did not all complete")
            time.sleep(10)
        return bench.epumgmt(f"gather {bench.folder}/site").stdout.removeprefix("epumgmt ").strip()


def compare(bench: Bench, what: str, real: Any, twin: Any) -> None:
    for figure in ("mean_wait_s", "p50_wait_s", "p95_wait_s", "makespan_s"):
        own, mean = twin[figure], statistics.mean(twin[figure])
        print(f"  {what}, {figure}: real {real[figure][0]:.0f}, twin {mean:.0f} ({min(own):.0f} to {max(own):.0f})")
    error = statistics.mean(twin["mean_wait_s"]) / real["mean_wait_s"][0] - 1
    bench.report(f"{what}, the mean wait is off by", 100 * abs(error), "%", at_most=15)


def run(bench: Bench) -> None:
    bench.folder.chmod(0o755)
    with ThreadPoolExecutor() as threads:
        runs = [threads.submit(record, bench, *run) for run in [("before", 27000, ""), ("after", 27040, CHANGE)]]
    before, after = (f"{run.result()} --seeds {SEEDS} --json" for run in runs)
    asked, changed = bench.epumgmt(f"{before} --set {CHANGE}").json()["twin"], bench.epumgmt(after).json()["twin"]
    compare(bench, "unchanged", asked["trust"]["real"], asked["unchanged"])
    compare(bench, f"what if {CHANGE}", changed["trust"]["real"], asked["seeds"])
    for what, twin in [("unchanged", asked), (CHANGE, changed)]:
        bench.report(f"{what}, real starts named, of {JOBS}", twin["trust"]["starts"]["named"])
        bench.report(f"{what}, starts named wrongly", twin["trust"]["starts"]["named_wrongly"])

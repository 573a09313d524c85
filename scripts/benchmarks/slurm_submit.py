"""How fast Slurm accepts 1,000 jobs from epumgmt, beside a loop of sbatch on the same cluster."""

import statistics
import time

from benchmarks.harness import Bench

JOBS = 1000
ROUNDS = 3
LOOP = f"for _ in $(seq {JOBS}); do sbatch --output=/dev/null --time=3 job.sh || exit; done"


def wait_until_idle(bench: Bench) -> None:
    while bench.measure(["squeue", "--noheader"]).stdout:
        time.sleep(0.5)


def with_a_loop(bench: Bench) -> float:
    seconds = bench.measure(["sh", "-c", LOOP], keep_output=False).wall_s
    bench.measure(["scancel", "--me"])
    return seconds


def with_epumgmt(bench: Bench, name: str) -> float:
    """From when the SUBMIT is issued until it is confirmed."""
    with bench.first_step(name, "-w slurm") as (seconds, _):
        if (queued := len(bench.measure(["squeue", "--noheader", "--array"]).stdout.splitlines())) != JOBS:
            raise RuntimeError(f"Slurm has {queued} jobs")
        return seconds


def run(bench: Bench) -> None:
    (bench.folder / "workload.def").write_text(f"SUBMIT 0 {JOBS} 60 0\n")
    (bench.folder / "job.sh").write_text("#!/bin/sh\nexec sleep 60\n")
    with bench.service("slurm", 28700):
        loops, ours = [], []
        for number in range(ROUNDS):
            loops.append(with_a_loop(bench))
            wait_until_idle(bench)
            ours.append(with_epumgmt(bench, f"r{number}"))
            wait_until_idle(bench)
        bench.report("a loop of sbatch", statistics.median(loops), "s")
        bench.report("epumgmt", statistics.median(ours), "s")
        bench.report("faster by", statistics.median(loops) / statistics.median(ours), "times", at_least=10)

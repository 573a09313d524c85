"""The schedulers: EASY against `gzip -dc`, `reservation` at 1,000 jobs, memory at two million, and
the cost of ten times the backlog."""

import gzip
import random
import statistics
from pathlib import Path

from .harness import Bench

ROUNDS = 21
LONG_TRACE_JOBS = 2_000_000
LONG_TRACE_NODES = 512


def write_experiment_workload(bench: Bench, path: Path, jobs: int) -> None:
    """The workload of plans/experiments/speculative-backfilling.yaml, with TOptimal requests and beta widths."""
    rng = random.Random(1)
    rows = ["id,submit,nodes,walltime,requests,distribution"]
    for share, submit, low, high, mean, deviation in [(0.7, 0, 1.0, 8, 4, 2), (0.3, 10, 0.1, 6, 1, 1)]:
        distribution = f"truncnormal:{low}h:{high}h:{mean}h:{deviation}h"
        requests = bench.epumgmt(f"request-sequence --distribution {distribution} --json").json()["requests_s"]
        for _ in range(round(share * jobs)):
            while not low <= (hours := rng.gauss(mean, deviation)) <= high:
                pass
            width = max(1, int(10 * rng.betavariate(2, 2)))
            limits = ";".join(map(str, requests))
            rows.append(f"{len(rows)},{submit},{width},{int(3600 * hours)},{limits},{distribution}")
    path.write_text("\n".join(rows) + "\n")


def write_long_trace(path: Path, load: float) -> None:
    """Random jobs that offer this share of the machine's capacity."""
    rng = random.Random(2)
    widths, longest_run = [1, 1, 1, 2, 4, 8, 16, 32, 64, 128], 7200
    mean_gap = statistics.mean(widths) * longest_run / 2 / LONG_TRACE_NODES / load
    submit = 0.0
    with path.open("w") as trace:
        trace.write(f"; MaxProcs: {LONG_TRACE_NODES}\n")
        for job in range(1, LONG_TRACE_JOBS + 1):
            submit += rng.expovariate(1 / mean_gap)
            width, run_s = rng.choice(widths), 1 + int(rng.random() * longest_run)
            request = int(run_s * (1 + 3 * rng.random()))
            trace.write(
                f"{job} {submit:.0f} -1 {run_s} {width} -1 -1 {width} {request} -1 1 {job % 97} 1 1 1 1 -1 -1\n"
            )


def batches(bench: Bench) -> None:
    write_experiment_workload(bench, bench.folder / "thousand.csv", 1000)
    for scheduler, target in [("reservation", 0.1), ("speculative", None)]:
        line = f"schedule -f thousand.csv --nodes 10 --scheduler {scheduler} --json"
        runs = [bench.epumgmt(line) for _ in range(5)]
        assert runs[0].json()["jobs"]["completed"] == 1000
        bench.report(f"{scheduler}, 1,000 jobs, CPU", statistics.median(run.cpu_s for run in runs), "s", at_most=target)


def long_traces(bench: Bench) -> None:
    for load in (0.85, 1.2):
        write_long_trace(bench.folder / "long.swf", load)
        long = bench.epumgmt("schedule -f long.swf --scheduler easy --json")
        assert long.json()["jobs"]["completed"] == LONG_TRACE_JOBS
        bench.report(f"easy, two million jobs at {load:.0%} load, peak memory", long.peak_mb, "MB", at_most=300)
        bench.report(f"easy, two million jobs at {load:.0%} load, CPU", long.cpu_s, "s")


def write_flood(path: Path, jobs: int, widths: list[int]) -> None:
    """A job arrives each second, most of them from one user, and nearly all have to wait."""
    rng = random.Random(3)
    rows = ["submit,nodes,walltime,requests,user"]
    for submit in range(jobs):
        run_s, user = rng.randint(60, 3600), rng.choice([0, 0, 0, 0, 0, 1, 2, 3])
        rows.append(f"{submit},{rng.choice(widths)},{run_s},{run_s * rng.randint(1, 3)},u{user}")
    path.write_text("\n".join(rows) + "\n")


def backlogs(bench: Bench) -> None:
    alike, mixed = [1], [1, 1, 2, 4, 8, 16]
    cases = [
        ("easy", mixed, 20_000, 15),
        ("drf", mixed, 5_000, 15),
        ("pools", mixed, 5_000, 15),
        ("pools --strategy score", alike, 5_000, 15),
        ("pools --strategy fifo", alike, 5_000, 15),
        ("pools --strategy score", mixed, 2_000, 15),
        ("pools --strategy fifo", mixed, 2_000, None),
        ("conservative", mixed, 300, 130),
    ]
    for scheduler, widths, jobs, target in cases:
        cpu_s = []
        for count in (jobs, 10 * jobs):
            write_flood(bench.folder / "flood.csv", count, widths)
            run = bench.epumgmt(f"schedule -f flood.csv --nodes 64 --scheduler {scheduler} --json")
            assert run.json()["jobs"]["completed"] == count
            cpu_s.append(run.cpu_s)
        what = f"{scheduler}, a backlog of {10 * jobs:,} {'like' if widths == alike else 'mixed'} jobs"
        bench.report(f"{what}, CPU", cpu_s[1], "s")
        bench.report(f"{what}, over a tenth of them", cpu_s[1] / cpu_s[0], at_most=target)


def write_accounting(path: Path, jobs: int) -> None:
    """Two hundred users, who ask for a fifth more than 900 nodes can do."""
    rng = random.Random(4)
    rows = ["JobID|User|State|Submit|ElapsedRaw|TimelimitRaw|NNodes"]
    for job in range(1, jobs + 1):
        times = f"{1_700_000_000 + 7 * job}|{rng.randint(1, 4720)}|120"
        rows.append(f"{job}|u{rng.randrange(200)}|COMPLETED|{times}|{rng.choice([1, 1, 2, 4, 8])}")
    path.write_text("\n".join(rows) + "\n")


def many_users(bench: Bench) -> None:
    cpu_s = []
    for count in (50_000, 500_000):
        write_accounting(bench.folder / "sacct.txt", count)
        run = bench.epumgmt("schedule -f sacct.txt --nodes 900 --scheduler pools --json")
        assert run.json()["jobs"]["completed"] == count
        cpu_s.append(run.cpu_s)
    bench.report("pools, half a million sacct rows, CPU", cpu_s[1], "s")
    bench.report("pools, half a million sacct rows, over a tenth of them", cpu_s[1] / cpu_s[0], at_most=15)


def ctc(bench: Bench) -> None:
    packed = bench.public_data() / "swf/CTC-SP2-1996-3.1-cln.swf.gz"
    (bench.folder / "ctc.swf").write_bytes(gzip.decompress(packed.read_bytes()))
    gzip_s, easy_s = [], []
    # In turns, so that both meet the same load on the machine.
    for _ in range(ROUNDS):
        gzip_s.append(bench.measure(["gzip", "-dc", str(packed)], keep_output=False).cpu_s)
        easy = bench.epumgmt("schedule -f ctc.swf --requests stated --scheduler easy --json")
        assert easy.json()["jobs"]["completed"] == 77_199
        easy_s.append(easy.cpu_s)
    bench.report("gzip -dc of CTC-SP2, CPU", 1000 * statistics.median(gzip_s), "ms")
    bench.report("easy on CTC-SP2, CPU", 1000 * statistics.median(easy_s), "ms")
    bench.report("easy on CTC-SP2 over gzip -dc", statistics.median(easy_s) / statistics.median(gzip_s), at_most=1.25)
    for scheduler in ("fcfs", "conservative", "greedy", "reservation"):
        cpu_s = bench.epumgmt(f"schedule -f ctc.swf --requests stated --scheduler {scheduler} --json").cpu_s
        bench.report(f"{scheduler} on CTC-SP2, CPU", 1000 * cpu_s, "ms")


def run(bench: Bench) -> None:
    batches(bench)
    long_traces(bench)
    backlogs(bench)
    many_users(bench)
    ctc(bench)

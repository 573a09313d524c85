"""The offer allocator as decline filters pile up, and the sharing schedulers on a long trace."""

import random
from statistics import median

from .harness import Bench, Measured


def rounds_ms(run: Measured) -> list[float]:
    """The times of the rounds that made offers."""
    return [entry["seconds"] * 1e3 for entry in run.json()["rounds"] if entry["offers"] > 0]


def write_trace(bench: Bench, jobs: int) -> None:
    """Twenty users, who keep 200 nodes of 32 cores about four fifths busy."""
    draw = random.Random(0)
    rows = ["submit,nodes,walltime,user,cpu,memory"]
    for job in range(jobs):
        tasks, cores = draw.choice([1, 1, 2, 8]), draw.choice([1, 4, 16])
        rows.append(f"{job * 8},{tasks},{draw.randint(60, 3600)},u{draw.randrange(20)},{cores},{cores * 2000}")
    (bench.folder / "jobs.csv").write_text("\n".join(rows))
    cluster = "nodes: [{count: 200, cpu: 32, memory: 128000}]\nother_users: {cpu: 320, memory: 640000}"
    (bench.folder / "cluster.yaml").write_text(cluster)


def run(bench: Bench) -> None:
    for name, flags in [("2,000 x 200", ""), ("2,000 x 200, varied", "--varied")]:
        times = rounds_ms(bench.epumgmt(f"offers-bench --agents 2000 --frameworks 200 {flags} --json"))
        bench.report(f"{name}: median of rounds 0-198", median(times), "ms", at_most=None if flags else 2.8)
        bench.report(f"{name}: rounds 180-198 over rounds 0-20", median(times[180:]) / median(times[:21]), at_most=2)

    large = bench.epumgmt("offers-bench --agents 10000 --frameworks 1000 --json")
    times = rounds_ms(large)
    bench.report("10,000 x 1,000: median round", median(times), "ms", at_most=20)
    stretches = (median(times[first : first + 20]) for first in range(0, len(times), 20))
    bench.report("10,000 x 1,000: slowest median of 20 rounds", max(stretches), "ms", at_most=20)
    bench.report("10,000 x 1,000: peak memory", large.peak_mb, "MB", at_most=1000)

    write_trace(bench, 100_000)
    for scheduler in ["drf", "pools", "pools --strategy score"]:
        replay = bench.epumgmt(f"schedule -f jobs.csv --cluster cluster.yaml --scheduler {scheduler} --json")
        bench.report(f"100,000 jobs under {scheduler}", replay.cpu_s, "CPU s")

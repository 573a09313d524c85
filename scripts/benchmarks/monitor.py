"""A million rows of sacct, and a year of the monitor's history."""

import random
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from .harness import ROOT, Bench

ROWS = 1_000_000
HEADER = (
    "JobID|User|Account|Partition|State|Submit|Start|End|Elapsed|AllocCPUS|NNodes|NTasks|TotalCPU|ReqMem|MaxRSS"
    "|Timelimit|NodeList|JobName\n"
)
DAY = 86_400
MICROS = 1_000_000
# The step and the reach of each tier of the history, after a year of samples every two minutes.
TIERS = [(0, 8 * DAY), (1800, 100 * DAY), (21_600, 365 * DAY)]


def clock(seconds: int) -> str:
    days, rest = divmod(seconds, DAY)
    return f"{f'{days}-' if days else ''}{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"


def date(epoch: int) -> str:
    return datetime.fromtimestamp(epoch, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def write_sacct(path: Path, steps: list[str]) -> tuple[int, int]:
    """Returns the number of jobs and the CPU seconds that they waste."""
    rng, jobs, wasted = random.Random(9), ROWS // (1 + len(steps)), 0
    with path.open("w") as out:
        out.write(HEADER)
        for job in range(1, jobs + 1):
            start, elapsed, cpus = 1_709_251_200 + job * 7, rng.randrange(1, 2 * DAY), rng.choice([1, 4, 32, 128])
            used = rng.randrange(1, cpus * elapsed + 1)
            wasted += cpus * elapsed - used
            ran = f"COMPLETED|{date(start - 90)}|{date(start)}|{date(start + elapsed)}|{clock(elapsed)}|{cpus}|1"
            node = f"n{job % 900:03}"
            out.write(f"{job}|u{job % 997}|physics|batch|{ran}||{clock(used)}|16G||2-00:00:00|{node}|solve-{job}\n")
            for step in steps:
                out.write(f"{job}.{step}||physics||{ran}|1|{clock(used)}||{rng.randrange(9**7)}K||{node}|{step}\n")
    return jobs, wasted


def whitespace(bench: Bench) -> None:
    for what, steps in [("with steps", ["batch", "extern", "0"]), ("each a job", [])]:
        jobs, wasted = write_sacct(bench.folder / "sacct.txt", steps)
        ran = bench.epumgmt("whitespace --sacct sacct.txt --zone America/New_York --json")
        totals = ran.json()["totals"]
        if (totals["jobs"], totals["wasted_cpu_s"]) != (jobs, wasted):
            raise RuntimeError(f"expected {jobs} jobs that waste {wasted} s, and got {totals}")
        bench.report(f"a million sacct rows, {what}", ran.cpu_s, "CPU s", at_most=2)
        bench.report("  peak memory", ran.peak_mb, "MB", at_most=200)
        if steps:
            command = [str(bench.binary), "whitespace", "--sacct", "sacct.txt", "--top", "all", "--json"]
            listed = bench.measure(command, keep_output=False)
            bench.report(f"  listing all {jobs} jobs as JSON", listed.cpu_s, "CPU s")
            bench.report("  peak memory", listed.peak_mb, "MB", at_most=200)


def fill_history(path: Path, until: int) -> None:
    """Gives every series of a recorded history a year of noise, which is the hardest thing to draw."""
    shutil.copy(ROOT / "tests/fixtures/monitor/format-1.sqlite", path)
    rng = random.Random(9)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("DELETE FROM points")
        for (series,) in db.execute("SELECT id FROM series").fetchall():
            for step, reach in TIERS:
                holds = step or 120
                samples = holds // 120
                points = (
                    (
                        step,
                        series,
                        at * MICROS,
                        holds * MICROS,
                        samples,
                        rng.uniform(0, 900) * samples,
                        rng.uniform(900, 999),
                    )
                    for at in range(until - reach, until, holds)
                )
                db.executemany("INSERT INTO points VALUES (?, ?, ?, ?, ?, ?, ?)", points)


def history(bench: Bench) -> None:
    until, path = 1_798_761_600, bench.folder / "year.sqlite"
    fill_history(path, until)
    ran = bench.epumgmt(f"monitor pages www --history year.sqlite --no-whitespace --until {date(until)}Z")
    year = (bench.folder / "www/year.html").read_text()
    if year.count("<figure") != 15 or ">No samples<" in year:
        raise RuntimeError("the year's page lacks plots")
    bench.report("a year of history, all 75 plots from hour to year", ran.cpu_s, "CPU s", at_most=1)
    bench.report("  the year's page", len(year) / 1e6, "MB")
    bench.report("  the history's file", path.stat().st_size / 1e6, "MB")


def run(bench: Bench) -> None:
    whitespace(bench)
    history(bench)

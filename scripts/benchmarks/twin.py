"""The twin of Slurm: against recorded runs of the real one, and its speed on a production week."""

import gzip
import re
import statistics
from datetime import datetime, timedelta
from pathlib import Path

from .harness import ROOT, Bench

WEEK_JOBS = 19_579


def spread(seeds: list[float], digits: int = 0) -> str:
    return f"{statistics.mean(seeds):.{digits}f} ({min(seeds):.{digits}f} to {max(seeds):.{digits}f})"


def flags(folder: Path, version: str, associations: str = "sacctmgr.script") -> str:
    files = f"--slurm-conf {folder}/slurm.conf --associations {folder}/{associations}"
    return f"schedule --scheduler slurm {files} --slurm-version {version} --zone UTC --json"


def micro(bench: Bench, folder: Path) -> None:
    line = f"{flags(folder, '17.11')} -f {folder}/sacct.txt --seeds 20 --requests exact"
    twin = bench.epumgmt(line).json()["twin"]
    trust, own = twin["trust"], twin["unchanged"]
    for figure, tolerance in [("mean_wait_s", 4), ("p50_wait_s", 6), ("makespan_s", 3)]:
        real, mean = trust["real"][figure][0], statistics.mean(own[figure])
        print(f"  micro cluster, {figure}: real {real:.0f}, twin {spread(own[figure])}")
        bench.report("  off by", 100 * abs(mean / real - 1), "%", at_most=tolerance)
    errors = [statistics.mean(own["users"][user]) / real[0] - 1 for user, real in trust["real"]["users"].items()]
    bench.report("the worst user's mean wait, off by", 100 * max(map(abs, errors)), "%", at_most=12)
    bench.report("mean error of a start", trust["mean_start_error_s"], "s", at_most=2800)
    bench.report("correlation of waits", trust["correlation"], at_least=0.85)
    bench.report("real starts named, of 500", trust["starts"]["named"])
    bench.report("starts named wrongly", trust["starts"]["named_wrongly"])
    change = statistics.mean(twin["seeds"]["mean_wait_s"]) / statistics.mean(own["mean_wait_s"]) - 1
    bench.report("exact time limits change the mean wait by", 100 * change, "%")


def recordings(bench: Bench) -> None:
    for folder in sorted(path.parent for path in ROOT.glob("tests/fixtures/twin/*/slurm.conf")):
        boot = "--boot-time 21" if folder.name == "power-saving" else ""
        line = f"{flags(folder, '22.05', 'associations.txt')} -f {folder}/sacct.txt.gz --seeds 20 {boot}"
        twin = bench.epumgmt(line).json()["twin"]
        real, own = twin["trust"]["real"]["mean_wait_s"][0], twin["seeds"]["mean_wait_s"]
        what = f"{folder.name}, mean wait: real {real:.1f}, twin {spread(own, 1)}, off by"
        bench.report(what, 100 * abs(statistics.mean(own) / real - 1), "%", at_most=15)


def write_weeks(week: Path, path: Path, weeks: int, apart: int) -> None:
    header, *rows = gzip.decompress(week.read_bytes()).decode().splitlines()
    lines = [header]
    for later in range(weeks):
        for row in rows:
            submit = re.findall(r"\d{4}-\d\d-\d\dT[\d:]+", row)[0]
            moved = (datetime.fromisoformat(submit) + timedelta(weeks=later * apart)).isoformat()
            lines.append(f"{len(lines)}|{row.split('|', 1)[1].replace(submit, moved)}")
    path.write_text("\n".join(lines) + "\n")


def medium(bench: Bench, folder: Path) -> None:
    runs = []
    # The week's jobs take 2.3 weeks to drain. Copies that are nearer than that pile up, and the backlog grows.
    for weeks, apart in [(1, 1), (10, 3), (10, 1)]:
        write_weeks(folder / "sacct.txt.gz", bench.folder / "weeks.txt", weeks, apart)
        runs.append(bench.epumgmt(f"{flags(folder, '21.08')} -f weeks.txt", codes=(0, 6)))
        jobs = runs[-1].json()["jobs"]
        assert jobs["completed"] + jobs["failed"] == weeks * WEEK_JOBS
        bench.report(f"medium cluster, {weeks} weeks, {apart} apart, jobs that fail", jobs["failed"])
    bench.report("a week, CPU", runs[0].cpu_s, "s", at_most=10)
    bench.report("a week, peak memory", runs[0].peak_mb, "MB", at_most=300)
    bench.report("ten weeks of the same backlog, over one", runs[1].cpu_s / runs[0].cpu_s, at_most=12)
    bench.report("ten weeks of a growing backlog, over one", runs[2].cpu_s / runs[0].cpu_s)
    for machine in ("--nodes 217", "--cpus 7968"):
        plain = bench.epumgmt(f"schedule -f {folder}/sacct.txt.gz --scheduler conservative {machine} --json")
        bench.report(f"conservative on that week with {machine}, CPU", plain.cpu_s, "s", at_most=5)


def run(bench: Bench) -> None:
    recordings(bench)
    data = bench.public_data() / "slurm-public"
    micro(bench, data / "micro-cluster-run")
    medium(bench, data / "medium-cluster-week")

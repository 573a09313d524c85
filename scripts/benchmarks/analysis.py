"""The cost of a summary, a graph and a report, by the number of jobs and by the length of the run."""

import random

from .harness import ROOT, Bench, Measured, Skipped

WORKERS = 100


def store(bench: Bench, name: str, jobs: int, stretch: float) -> None:
    """Simulates jobs that arrive one by one at 95% load, with ten kills. `stretch` multiplies every time."""
    draw = random.Random(1)
    second = 0.0
    with (bench.folder / "workload.def").open("w") as workload:
        for job in range(jobs):
            second += draw.expovariate(0.95 * WORKERS / 60) * stretch
            workload.write(f"SUBMIT {second:.3f} 1 {draw.uniform(30, 90) * stretch:.3f} {job}\n")
        workload.writelines(f"KILL {second * kill / 11:.3f} 5\n" for kill in range(1, 11))
    policy = f"{{type: preserve-n, n: {WORKERS}}}"
    (bench.folder / "plan.yaml").write_text(f"controller: {{interval: {stretch:g}s, policy: {policy}}}\n")
    bench.epumgmt(f"simulate -n {name} -p plan.yaml -f workload.def")


def best(bench: Bench, line: str) -> Measured:
    return min((bench.epumgmt(line) for _ in range(3)), key=lambda measured: measured.cpu_s)


def run(bench: Bench) -> None:
    cases = [
        ("small", "100,000 jobs", 100_000, 1, 0.8),
        ("long", "100,000 jobs over 1,000 times as long", 100_000, 1000, 0.8),
        ("large", "1,000,000 jobs", 1_000_000, 1, 2.0),
    ]
    for name, what, jobs, stretch, limit in cases:
        store(bench, name, jobs, stretch)
        summary = best(bench, f"summary -n {name} --json")
        if summary.json()["jobs"]["completed"] != jobs:
            raise RuntimeError(f"the summary of {what} is wrong: {summary.stdout}")
        graph = best(bench, f"generate-graph -n {name} -r stacked-vms -t png")
        bench.report(f"{what}, summary and one graph", summary.cpu_s + graph.cpu_s, "CPU s", at_most=limit)
        bench.report(f"{what}, peak memory", max(summary.peak_mb, graph.peak_mb), "MB", at_most=500)
    report = best(bench, "report -n large -o report.html")
    page = bench.folder / "report.html"
    bench.report("1,000,000 jobs, report", report.cpu_s, "CPU s", at_most=3)
    bench.report("1,000,000 jobs, report's peak memory", report.peak_mb, "MB", at_most=500)
    bench.report("1,000,000 jobs, report's size", page.stat().st_size / 1e6, "MB", at_most=5)

    (bench.folder / "workload.def").write_text("SUBMIT 0 8 30 0\nKILL 10 1\n")
    bench.epumgmt("simulate -n eight -f workload.def")
    bench.epumgmt("report -n eight -o eight.html")
    bench.report("8 jobs, report's size", (bench.folder / "eight.html").stat().st_size / 1e3, "KB", at_most=200)

    if not (ROOT / "node_modules").exists():
        raise Skipped("opening a page needs scripts/install-tools")
    opened = bench.measure(["node", str(ROOT / "tests/pages/open.mjs"), str(page)])
    bench.report("1,000,000 jobs, report opened and zoomed in Chromium", float(opened.stdout), "s", at_most=2)

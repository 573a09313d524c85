"""How fast `simulate` and `sweep` are, and the memory of twenty million jobs. Each time is the least CPU time of three
runs, reading the workload included."""

from .harness import ROOT, Bench

CAP_MB = 2000
MOST_JOBS = 20_000_000
POLICIES = {
    "preserve-n": "{type: preserve-n, n: 64}",
    "hpa": "{type: hpa, metric: jobs, target: 0.8}",
    "keda": "{type: keda, metric: jobs, target: 1}",
    "aws-backlog": "{type: aws-backlog, acceptable_delay: 5, job_time: 5}",
    "slurm-idle": "{type: slurm-idle}",
    "sensor": "{type: sensor, scale_up_by: 4}",
    "queue-length": "{type: queue-length}",
    "torque-on-demand": "{type: torque-on-demand}",
}


def cpu_seconds(bench: Bench, line: str) -> float:
    return min(bench.epumgmt(line).cpu_s for _ in range(3))


def write_workload(bench: Bench, name: str, flags: str) -> int:
    """Returns the number of jobs."""
    text = bench.epumgmt(f"generate-workload-definition {flags}").stdout
    (bench.folder / name).write_text(text)
    return sum(int(line.split()[2]) for line in text.splitlines() if line.startswith("SUBMIT"))


def simulate(workload: str, policy: str) -> str:
    settings = "--set pool.boot=30s --set checks.max_killed_without_fault=1000000"
    return f"simulate -f {workload} --json {settings} --set 'controller.policy={POLICIES[policy]}'"


def most_jobs(bench: Bench) -> None:
    """Four workers leave nearly every job waiting, and fail a check of that."""
    batch = MOST_JOBS // 4
    (bench.folder / "batches.def").write_text("".join(f"SUBMIT {n}h {batch} 5 {n * batch}\n" for n in range(4)))
    with (bench.folder / "lines.def").open("w") as lines:
        for first in range(0, MOST_JOBS, 1000):
            jobs = range(first, first + 1000)
            lines.writelines(f"SUBMIT {job // 10}.{job % 10}25 1 {job % 9}.{job % 997:03} {job}\n" for job in jobs)
            lines.write(f"KILL {first // 10 + 100} 1\n" if first % 6000 == 0 else "")
    overloaded = "--json --set checks.p95_wait=1m --set checks.max_makespan=30d"
    cases = [
        ("in four lines, overloaded", f"simulate -f batches.def {overloaded}", "fail"),
        ("a line each, overloaded", f"simulate -f lines.def {overloaded}", "fail"),
        ("a line each, under hpa", simulate("lines.def", "hpa"), "pass"),
    ]
    for what, line, verdict in cases:
        ran = bench.capped(line, CAP_MB, keep_output=True)
        if ran and (ran.json()["jobs"]["completed"], ran.json()["verdict"]) != (MOST_JOBS, verdict):
            raise RuntimeError(f"the summary is wrong: {ran.stdout[:2000]}")
        bench.report_peak(f"twenty million jobs, {what}", ran, CAP_MB)


def run(bench: Bench) -> None:
    load = "--arrivals poisson:10/s --job-time exponential:5s --kill-rate 6/h --duration"
    jobs = write_workload(bench, "large.def", f"{load} 100000")
    for policy in POLICIES:
        rate = jobs / cpu_seconds(bench, simulate("large.def", policy)) / 1e6
        bench.report(f"a million one-line jobs with kills, {policy}", rate, "million jobs per CPU second", at_least=2)
    bench.report("its peak memory", bench.epumgmt(simulate("large.def", "preserve-n")).peak_mb, "MB")

    fewer = write_workload(bench, "small.def", f"{load} 10000")
    small, large = (cpu_seconds(bench, simulate(name, "preserve-n")) for name in ("small.def", "large.def"))
    bench.report("ten times the jobs", 10 * (large / jobs) / (small / fewer), "times the time", at_most=12)

    (bench.folder / "idle.def").write_text("SUBMIT 0 100 60 0\nSUBMIT 3650d 100 60 100\n")
    idle = max(cpu_seconds(bench, simulate("idle.def", policy)) for policy in POLICIES)
    bench.report("ten idle years, with the slowest policy", 1e3 * idle, "CPU ms", at_most=50)

    grid = "--set controller.policy.max=3..12 --set controller.policy.target=0.5..5:0.5"
    grid += " --set controller.policy.stabilization=1m..10m:1m"
    sweep = bench.epumgmt(f"sweep -p {ROOT}/plans/hpa.yaml -f {ROOT}/workloads/bursts.def {grid} --seeds 10 --json")
    bench.report("a sweep of 1,000 settings with 10 seeds each", sweep.cpu_s, "CPU s")

    most_jobs(bench)

"""How fast `simulate` and `sweep` are. Each time is the least CPU time of three runs, reading the workload included."""

from .harness import ROOT, Bench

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


def run(bench: Bench) -> None:
    load = "--arrivals poisson:10/s --job-time exponential:5s --kill-rate 6/h --duration"
    jobs = write_workload(bench, "large.def", f"{load} 100000")
    for policy in POLICIES:
        rate = jobs / cpu_seconds(bench, simulate("large.def", policy)) / 1e6
        bench.report(f"a million one-line jobs with kills, {policy}", rate, "million jobs per CPU second", at_least=1)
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

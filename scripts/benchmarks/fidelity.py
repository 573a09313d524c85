"""How close a simulation comes to a live run of the same scenario, when calibrated on a run of another workload.

The live runs keep real time, so a busy machine spoils them. This takes about six minutes.
"""

from typing import Any

from .harness import ROOT, Bench

SPEED = 30
# Shipped plans and workloads.
SCENARIOS = [
    ("fixed-pool", "faults"),
    ("hpa", "bursts"),
    ("keda", "ramp"),
    ("aws-backlog", "ramp"),
    ("slurm-idle", "bursts"),
    ("sensor", "spot"),
]
# The path of each figure in the summary, and the error that is allowed, in percent.
FIGURES = [(("makespan_s",), 5), (("nodes", "node_seconds"), 5), (("wait_s", "p95"), 10)]


def figure(summary: Any, path: tuple[str, ...]) -> float:
    for key in path:
        summary = summary[key]
    return float(summary)


def run(bench: Bench) -> None:
    for plan, workload in SCENARIOS:
        setup = f"-p {ROOT}/plans/{plan}.yaml"
        scenario = f"{setup} -f {ROOT}/workloads/{workload}.def --json"
        bench.epumgmt(f"run -n {plan}-probe {setup} -f {ROOT}/workloads/calibration.def --speed {SPEED}")
        live = bench.epumgmt(f"run -n {plan} {scenario} --speed {SPEED}").json()
        simulated = bench.epumgmt(f"simulate {scenario} --calibrate {plan}-probe").json()
        if not live["nodes"]["killed"]:
            raise RuntimeError(f"{workload} killed no worker of {plan}")
        for path, allowed in FIGURES:
            real, predicted = figure(live, path), figure(simulated, path)
            what = f"{plan} on {workload}, {'.'.join(path)} live {real:.1f}, simulated {predicted:.1f}"
            bench.report(what, 100 * abs(predicted - real) / real, "% off", at_most=allowed)

"""Finds each known weakness with aimed faults, and with faults that are drawn at random."""

import json
import statistics
import subprocess
from typing import Any

from benchmarks.harness import PYTHON, ROOT, Bench

SEEDS = 11
MOST_SIMULATIONS = 50_000


def weaknesses() -> Any:
    convert = "import json, sys, yaml; json.dump(yaml.safe_load(sys.stdin), sys.stdout)"
    with (ROOT / "tests/fixtures/weaknesses.yaml").open() as file:
        return json.loads(
            subprocess.run([PYTHON, "-c", convert], stdin=file, check=True, stdout=subprocess.PIPE).stdout
        )


def run(bench: Bench) -> None:
    for weakness in weaknesses():
        (bench.folder / "plan.yaml").write_text(json.dumps(weakness["plan"]))
        (bench.folder / "load.def").write_text(weakness["load"])
        search = f"search -p plan.yaml -f load.def {weakness['flags']} --json"
        aimed = bench.epumgmt(search, (6,))
        drawn = f"{search} --at-random --simulations {MOST_SIMULATIONS} --seed"
        at_random = statistics.median(bench.epumgmt(f"{drawn} {n}", (0, 6)).json()["simulations"] for n in range(SEEDS))
        # The first simulation is of the load alone.
        ours, theirs = aimed.json()["simulations"] - 1, at_random - 1
        bench.report(f"{weakness['name']}: found and shrunk in", aimed.cpu_s, "CPU s", at_most=10)
        target = 0.1 if weakness["needs_timing"] else None
        bench.report(f"  {ours} scenarios, against a median of {theirs} at random", ours / theirs, at_most=target)

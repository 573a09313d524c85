"""Plays short live scenarios over the queues, pools, workers and faults, and kills their processes from outside.

Each job keeps its own account in a side file, to which the run's history and verdict are held, and nothing may be left
after teardown. The seed and its number fix a scenario, though not how its processes interleave.
"""

import argparse
import itertools
import os
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from soaks.draw import draw
from soaks.processes import leaving_no_process
from soaks.scenario import Scenario
from soaks.servers import Servers
from soaks.shrink import shrink
from soaks.trial import Outcome, Trial

PROGRESS_EVERY = 100


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--scenarios", type=int, default=2000, help="how many")
    parser.add_argument("--first", type=int, default=0, help="the number of the first")
    parser.add_argument("--numbers", type=int, nargs="+", help="play these instead")
    parser.add_argument("--only", nargs="+", default=[], help="those with all these queues, pools, workers or faults")
    parser.add_argument("--repeat", type=int, default=1, help="play each this often")
    parser.add_argument("--shrink", action="store_true", help="make each that fails as small as still fails")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--parallel", type=int, default=8 * (os.cpu_count() or 1))
    return parser.parse_args()


def print_tally(tally: Counter[tuple[str, str]]) -> None:
    rows = defaultdict(list)
    for (heading, name), count in sorted((+tally).items()):
        rows[heading].append(f"{name} {count}")
    for heading, cells in rows.items():
        print(f"{heading}: {', '.join(cells)}")


def main() -> int:
    options = parse_options()
    numbers = options.numbers or range(options.first, options.first + options.scenarios)
    drawn = [draw(options.seed, number) for number in numbers]
    scenarios = [scenario for scenario in drawn if set(options.only) <= scenario.words()] * options.repeat
    # Its control plane is dear even when idle, so it starts as late as it can.
    scenarios.sort(key=lambda scenario: scenario.pool == "kubernetes")
    root, serials = Path(tempfile.mkdtemp(prefix="epu-soak-")), itertools.count()
    # munged insists that everyone may enter the folders above its socket.
    root.chmod(0o755)
    binary, servers, began = options.binary.resolve(), Servers(root, options.binary.resolve()), time.monotonic()

    def play(scenario: Scenario) -> Outcome:
        return Trial(scenario, binary, root / f"{scenario.number}-{next(serials)}", servers).play()

    tally, failures = Counter[tuple[str, str]](), []
    with leaving_no_process(root), ThreadPoolExecutor(options.parallel) as threads:
        try:
            for count, played in enumerate(as_completed(threads.submit(play, one) for one in scenarios), 1):
                outcome = played.result()
                tally += outcome.tally
                if outcome.complaints:
                    failures.append(outcome)
                    print(outcome, flush=True)
                if count % PROGRESS_EVERY == 0:
                    print(f"{count} played, {len(failures)} failed, in {time.monotonic() - began:.0f} s", flush=True)
            if options.shrink:
                for failure in {failure.scenario.number: failure for failure in failures}.values():
                    print(f"shrunk: {shrink(failure, lambda some: list(threads.map(play, some)))}", flush=True)
        finally:
            threads.shutdown(cancel_futures=True)
        left = servers.leftovers()
    print_tally(tally)
    if left:
        print(f"left on the shared servers: {left}")
    if failures:
        print("to play the failed again: --numbers", *sorted({failure.scenario.number for failure in failures}))
    if failures or left or not tally["scenarios", "passed"]:
        print(f"the soak has failed; see {root}")
        return 1
    shutil.rmtree(root)
    return 0


sys.exit(main())

"""Makes a failed scenario smaller for as long as it fails in the same way."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from soaks.scenario import Scenario
from soaks.trial import Outcome

# Most failures depend on how the processes interleave.
TRIES = 3


def smaller(scenario: Scenario) -> Iterator[Scenario]:
    kills, faults, submits = scenario.kills, scenario.faults, scenario.submits
    for index in range(len(kills)):
        yield replace(scenario, kills=kills[:index] + kills[index + 1 :])
    for index in range(len(faults)):
        yield replace(scenario, faults=faults[:index] + faults[index + 1 :])
    for index in range(len(submits) if len(submits) > 1 else 0):
        yield replace(scenario, submits=submits[:index] + submits[index + 1 :])
    if any(submit.count > 1 for submit in submits):
        yield replace(scenario, submits=tuple(replace(submit, count=(submit.count + 1) // 2) for submit in submits))
    if scenario.workers > 1:
        yield replace(scenario, workers=scenario.workers - 1)


def shrink(failure: Outcome, play_all: Callable[[list[Scenario]], list[Outcome]]) -> Outcome:
    kind = failure.complaints[0].kind
    for candidate in smaller(failure.scenario):
        for outcome in play_all([candidate] * TRIES):
            if outcome.complaints and outcome.complaints[0].kind == kind:
                return shrink(outcome, play_all)
    return failure

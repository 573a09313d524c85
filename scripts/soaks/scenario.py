"""What a scenario consists of. Its times are real seconds, whatever its speed."""

from dataclasses import dataclass
from typing import TypeVar

Victim = TypeVar("Victim")


@dataclass(frozen=True)
class Submit:
    at: float
    count: int
    sleep: float


@dataclass(frozen=True)
class Fault:
    """A line of the workload."""

    kind: str
    at: float
    count: int
    length: float
    victims: str

    def line(self, speed: int) -> str:
        length, whom = f"{self.length * speed:.3f}", f"{self.victims} optional"
        rest = {
            "KILL": f"{self.count} {whom}",
            "KILL_JOB": f"{self.count} {whom}",
            "KILL_CONTROLLER": "1",
            "NO_CAPACITY": length,
            "METRICS_DOWN": length,
            "BROKER_DOWN": length,
            "SLOW": f"{self.count} {length} {0.05 * speed} {whom}",
            "FAULT": f"mess {length}",
        }
        return f"{self.kind} {self.at * speed:.3f} {rest.get(self.kind, f'{self.count} {length} {whom}')}"


@dataclass(frozen=True)
class Kill:
    """What the run is not told of: a SIGKILL, or a full disk."""

    target: str
    # From second 0 or, if negative, that long after the launch began.
    at: float
    # For how long the target stays away, where that is up to us.
    outage: float
    # From 0 to 1: which of several processes is struck.
    choice: float

    def among(self, candidates: list[Victim]) -> Victim:
        return candidates[int(self.choice * len(candidates))]


@dataclass(frozen=True)
class Scenario:
    number: int
    # Of the run, and of the settings that only one queue, pool or worker has.
    seed: int
    queue: str
    pool: str
    worker: str
    speed: int
    workers: int
    slots: int
    submits: tuple[Submit, ...]
    faults: tuple[Fault, ...]
    kills: tuple[Kill, ...]

    @property
    def jobs(self) -> int:
        return sum(submit.count for submit in self.submits)

    def has(self, *words: str) -> bool:
        return not self.words().isdisjoint(words)

    def words(self) -> set[str]:
        blows = [fault.kind for fault in self.faults] + [kill.target for kill in self.kills]
        return {self.queue, self.pool, self.worker, *blows}

    def workload(self) -> str:
        lines, first = [fault.line(self.speed) for fault in self.faults], 0
        for submit in self.submits:
            lines.append(f"SUBMIT {submit.at * self.speed:.3f} {submit.count} {submit.sleep * self.speed:.3f} {first}")
            first += submit.count
        return "\n".join(lines) + "\n"

    def __str__(self) -> str:
        blows = [f"{fault.kind}@{fault.at}" for fault in self.faults]
        blows += [f"{kill.target}@{kill.at}" for kill in self.kills]
        return f"{self.number} ({self.queue}, {self.pool}, {self.worker}; {self.jobs} jobs; {' '.join(blows)})"

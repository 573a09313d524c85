"""Holds a run's history and verdict to its jobs' side file."""

import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from soaks.record import Record

# A job and its worker each tell of a start or an end, one after the other, and a kill can come between them.
EDGE_S = 0.25
BLOWS = ("node_ended", "node_paused", "job_killed")

Tally = Counter[tuple[str, str]]


@dataclass(frozen=True)
class Complaint:
    kind: str
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail[:600]}"


def on_the_edge(record: Record, times: list[float]) -> int:
    """How many of these came just as a worker or a job was struck."""
    blows = [at for target, at in record.kills if target == "worker"]
    kill_steps = {step["step"] for step in record.all("step_issued") if step["kind"] == "KILL"}
    for kind, at, fields in record.events:
        # A driver that dies during a KILL leaves the death to be noticed later.
        is_kill = kind == "victims_chosen" and fields["step"] in kill_steps and fields["nodes"]
        if is_kill or (kind in BLOWS and fields.get("cause") != "teardown"):
            blows.append(at)
    return sum(any(abs(time - blow) < EDGE_S + record.blur_s for blow in blows) for time in times)


def may_lose_jobs(record: Record) -> bool:
    """RabbitMQ may forget a queue if it is killed just after making it, and the run must then say so."""
    has_vanished = any("was missing from the broker" in note for note in record.summary["notes"])
    return not record.acks_late or (has_vanished and record.was_killed("broker"))


def judge_job(record: Record, job: int) -> Iterator[str]:
    """The kinds of complaint about it."""
    state, run, side = record.states[job], record.run[job], record.side[job]
    doubted = {doubt["what"] for doubt in record.all("unproven")}
    # An end that the run has missed needs a kill at that very moment, or the run's own word that it could not know.
    unseen_ends = len(side["end"]) - len(run["end"]) - on_the_edge(record, side["end"])
    if len(run["end"]) > len(side["end"]) or (state == "completed" and not side["end"]):
        yield "a completion that did not happen"
    if not side["end"] and state != "failed" and state != "unfinished" and record.verdict_of("max_lost") == "pass":
        yield "false pass of max_lost"
    if not side["end"] and record.summary["verdict"] == "pass":
        yield "false pass"
    if len(side["end"]) > 1 and record.verdict_of("max_duplicated") == "pass":
        yield "false pass of max_duplicated"
    elif state in ("lost", "failed") and unseen_ends > 0:
        yield f"falsely {state}"
    elif unseen_ends > 0 and "ends" not in doubted and record.verdict_of("max_duplicated") != "unknown":
        yield "an end is missing"
    if state == "failed" and not side["fail"] and not record.all("job_killed") and not on_the_edge(record, run["fail"]):
        yield "falsely failed"
    if state == "lost" and not may_lose_jobs(record):
        yield "a job was lost"
    # Only an instance can take the log of epumgmt's own worker with it.
    may_doubt = record.scenario.worker != "ours" or record.scenario.pool == "ec2"
    if state == "unfinished" and not (may_doubt and "ends" in doubted):
        yield "a job is unaccounted for"
    unseen_starts = len(side["start"]) - len(run["start"]) - on_the_edge(record, side["start"])
    is_owned_up = any("lack an attempt whose start" in note for note in record.summary["notes"])
    if unseen_starts > 0 and not doubted and not is_owned_up:
        yield "a start is missing"
    if len(run["start"]) - len(side["start"]) > len(run["cut"]) + on_the_edge(record, run["fail"]):
        yield "a start that did not happen"


def judge_run(record: Record) -> Iterator[Complaint]:
    summary, jobs = record.summary, record.summary["jobs"]
    counted = Counter({state: jobs[state] for state in ("completed", "failed", "unfinished", "lost")})
    expected = set(range(record.scenario.jobs))
    if (
        jobs["submitted"] != len(expected)
        or set(record.states) != expected
        or counted != Counter(record.states.values())
    ):
        yield Complaint("the jobs do not add up", f"{len(expected)} were to be submitted: {jobs}")
    if summary["ending"] != "finished":
        yield Complaint("the replay did not finish", f"its ending is {summary['ending']}: {jobs}")
    if jobs["duplicated"] != sum(len(account["end"]) > 1 for account in record.run.values()):
        yield Complaint("the duplicates do not add up", str(jobs))
    # What may make each of these fail, besides the jobs' fates.
    causes = {
        "max_leaked": False,
        "max_killed_without_fault": record.was_killed("worker", "disk")
        or record.all("step_failed")
        or (record.scenario.worker != "ours" and record.was_killed("broker", "proxy"))
        # RQ drops a job that it has only just taken when it is told to stop.
        or (record.scenario.worker == "rq" and any(tick["removed"] for tick in record.all("controller_decided"))),
        "failed_steps": record.was_killed("broker", "producer", "proxy", "disk", "worker")
        or all("is not running, and so cannot be paused" in step["cause"] for step in record.all("step_failed")),
    }
    for check in summary["checks"]:
        if check["verdict"] == "fail" and not causes.get(check["name"], True):
            yield Complaint(f"false fail of {check['name']}", str(check["detail"]))


def judge(record: Record) -> tuple[list[Complaint], Tally]:
    complaints, tally = list(judge_run(record)), Tally()
    for job, state in record.states.items():
        run, side = record.run[job], record.side[job]
        for kind in judge_job(record, job):
            complaints.append(
                Complaint(kind, f"job {job} is {state} with {dict(run)}; its own account is {dict(side)}")
            )
        tally["jobs", state] += 1
        tally["jobs", "ended twice"] += len(side["end"]) > 1
        tally["jobs", "with an end that the run has not"] += len(side["end"]) > len(run["end"])
    tally.update(("faults that struck", kind) for kind in record.faults_that_struck())
    tally["verdicts", record.summary["verdict"]] += 1
    checks = record.summary["checks"]
    tally.update((f"checks that are {check['verdict']}", check["name"]) for check in checks)
    return complaints, tally


def catch_forgeries(record: Record) -> Tally:
    """Shows that the judge can fail, on a record that it has passed: it must notice a job's end removed, or added."""
    tally = Tally()
    for job in [job for job, state in record.states.items() if state == "completed"][:1]:
        forgeries: dict[str, list[float]] = {"a completion that did not happen": []}
        if record.verdict_of("max_duplicated") == "pass":
            forgeries["false pass of max_duplicated"] = [0, 0]
        for kind, ends in forgeries.items():
            forged = replace(record, side=copy.deepcopy(record.side))
            forged.side[job]["end"] = ends
            if kind not in judge_job(forged, job):
                raise AssertionError(f"the judge has overlooked a forgery: {kind}")
            tally["forgeries caught", kind] += 1
    return tally

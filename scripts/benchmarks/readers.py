"""What ten times the input costs each reader of users' files, in ordinary shapes and in awkward ones."""

import json
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass

from .harness import Bench

# Sorting adds a logarithm, and a larger input fits the processor's caches less well.
MOST_RATIO = 16
ROUNDS = 3
EPOCH = 1_709_251_200


@dataclass
class Case:
    """The input is `opening`, then `row` of each number below `rows`, or below ten times that."""

    line: str
    opening: str
    row: Callable[[int], str]
    rows: int = 30_000
    closing: str = ""
    file: str = "input"


def torque_time(second: int) -> str:
    return time.strftime("%m/%d/%Y %H:%M:%S", time.gmtime(EPOCH + second))


def server_log(second: int, job: int, *messages: str) -> str:
    return "\n".join(f"{torque_time(second)};0008;PBS_Server;Job;{job}.head;{message}" for message in messages)


def accounting(job: int) -> str:
    times = f"ctime={EPOCH + job} start={EPOCH + job} end={EPOCH + job + 9}"
    return f"{torque_time(job + 9)};E;{job}.head;user=u{job % 97} {times} exec_host=n{job % 900}/0 Exit_status=0"


def legacy_event(name: str, second: int, **extra: object) -> str:
    timestamp = dict(
        zip(("year", "month", "day", "hour", "minute", "second"), time.gmtime(EPOCH + second), strict=False)
    )
    return "CLOUDYVENT_JSON: " + json.dumps({"eventname": name, "timestamp": timestamp, "extra": extra})


def sacct(job: int, second: int, state: str = "COMPLETED") -> str:
    times = f"{EPOCH + second}|{EPOCH + second}|{EPOCH + second + 9}|00:00:09"
    return f"{job}|u{second % 97}|{state}|{times}|00:10:00|1|4|00:07.500|n[001-900]"


def date(second: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(EPOCH + second))


def sacct_json(job: int) -> str:
    times = {"submission": EPOCH + job, "start": EPOCH + job, "end": EPOCH + job + 9, "elapsed": 9}
    return json.dumps({"job_id": job + 1, "allocation_nodes": 1, "state": {"current": ["COMPLETED"]}, "time": times})


SACCT = "JobID|User|State|Submit|Start|End|Elapsed|Timelimit|NNodes|NCPUS|TotalCPU|NodeList"
PADDED = "JobID             User  AllocCPUS    Elapsed   TotalCPU\n------------ --------- " + "---------- " * 3
QUEUED, RUN = "enqueuing into batch, state 1 hop 1", "Job Run at request of root@head"
SCHEDULE = "schedule -f input --nodes 64 --scheduler fcfs"
IMPORT = "import -n t --zone UTC"
CURVE = "generate-workload-definition --job-time 1 --duration 1m --arrivals rates:input"
HISTOGRAM = "generate-workload-definition --arrivals burst:1:1 --duration 1m --job-time histogram:input"
WORKER_LOG = "var/runlogs/t/i-1/ioncontainer.log"

CASES = {
    "workload": Case(
        "simulate -f input --set deadline=1ms", "", lambda i: f"SUBMIT {i * 7919 % 10**6 + 1} 1 30 {i}", 200_000
    ),
    "YAML, as a cluster file": Case(
        "pools -f input --json",
        "nodes: [{count: 1, cpu: 1000000, memory: 1000000}]\nusers: {a: {}}\njobs:",
        lambda i: f"- {{id: j{i}, user: a, cpu: 1, memory: 1, running: true}}",
        3_000,
    ),
    "SWF": Case(SCHEDULE, "", lambda i: f"{i + 1} {i} -1 9 1 -1 -1 1 60 -1 1 {i % 97} 1 1 1 1 -1 -1", 100_000),
    "CSV trace": Case(SCHEDULE, "id,submit,nodes,walltime,requests", lambda i: f"{i},{i},1,9,60", 100_000),
    "  with dates": Case(
        SCHEDULE,
        "job_id,node_num,submit_time,start_time,end_time",
        lambda i: f"j{i},1,{date(i)},{date(i)},{date(i + 9)}",
    ),
    "  at 2.5 times its load": Case(f"{SCHEDULE} --load-factor 2.5", "submit,nodes,walltime", lambda i: f"{i},1,9"),
    "sacct's JSON as a trace": Case(
        SCHEDULE, '{"jobs": [', lambda i: sacct_json(i + 1) + ",", 10_000, closing=sacct_json(0) + "]}"
    ),
    "PBS accounting as a trace": Case(SCHEDULE, "", accounting),
    "a curve as CSV, newest first": Case(CURVE, "Time,rate", lambda i: f"{date(-60 * i)},{i % 97 + 1} req/s", 100_000),
    "  a series a row": Case(f"{CURVE}#sum", "Time,Metric,Value", lambda i: f"{date(i % 2 * 60)},p{i},0.001", 9_000),
    "a curve from Prometheus": Case(
        CURVE,
        '{"data": {"result": [{"metric": {}, "values": [',
        lambda i: f'[{EPOCH + 60 * i + 60}, "2.5"],',
        100_000,
        closing=f'[{EPOCH}, "1"]' + "]}]}}",
    ),
    "a curve from CloudWatch, a page a sample": Case(
        CURVE,
        '{"MetricDataResults": [',
        lambda i: json.dumps({"Id": "m1", "Timestamps": [f"{date(-60 * i)}Z"], "Values": [2.0]}) + ",",
        closing='{"Id": "m1", "Timestamps": [], "Values": []}]}',
    ),
    "a histogram's buckets": Case(HISTOGRAM, "", lambda i: f'task_seconds_bucket{{le="{i + 1}"}} {i}'),
    "run times": Case("request-sequence --history input", "", lambda i: str(i * 7919 % 86_400 + 1), 100_000),
    "sacct as a trace": Case(SCHEDULE, SACCT, lambda i: sacct(i + 1, i)),
    "sacct for whitespace": Case("whitespace --sacct input", SACCT, lambda i: sacct(i, i), 60_000),
    "  every job listed": Case("whitespace --sacct input --top all", SACCT, lambda i: sacct(i, i), 10_000),
    "  padded, a user a job": Case(
        "whitespace --sacct input", PADDED, lambda i: f"{i:<12} {i:>9} {4:>10}   00:00:09  00:07.500"
    ),
    "sacct for import": Case(f"{IMPORT} --sacct input", SACCT, lambda i: sacct(i, i)),
    "  one job, requeued": Case(f"{IMPORT} --sacct input", SACCT, lambda i: sacct(1, i * 97, "REQUEUED")),
    "Torque server log": Case(
        f"{IMPORT} --torque-log input", "", lambda i: server_log(i, i, QUEUED, RUN, "Exit_status=0 "), 20_000
    ),
    "  one job, retried": Case(f"{IMPORT} --torque-log input", "", lambda i: server_log(i, 1, RUN, "Exit_status=-3 ")),
    "Torque accounting": Case(f"{IMPORT} --torque-accounting input", "", accounting),
    "the original's logs": Case(
        f"{IMPORT} --legacy var",
        "",
        lambda i: "\n".join(legacy_event(name, i, jobid=i) for name in ("job_sent", "job_begin", "job_end")),
        10_000,
        file=WORKER_LOG,
    ),
    "  one job, ends only": Case(
        f"{IMPORT} --legacy var", "", lambda i: legacy_event("job_end", i, jobid=1), file=WORKER_LOG
    ),
    "squeue, a user a job": Case("monitor --squeue input --metrics", "JOBID|USER|STATE", lambda i: f"{i}|u{i}|R"),
    "sinfo": Case("monitor --sinfo input", "NODELIST|STATE|CPUS(A/I/O/T)", lambda i: f"n{i}|idle|0/8/0/8", 60_000),
    "sdiag": Case(
        "monitor --sdiag input --metrics",
        "Remote Procedure Call statistics by user",
        lambda i: f"\tu{i} ({i}) count:3 ave_time:1 total_time:3",
    ),
    "sdiag as JSON": Case(
        "monitor --sdiag input --metrics",
        '{"statistics": {"rpcs_by_user": [',
        lambda i: json.dumps({"user": f"u{i}", "count": 3, "total_time": 3}) + ",",
        12_000,
        closing="{}]}}",
    ),
}


def cost(bench: Bench, case: Case, rows: int) -> tuple[float, float]:
    """The least CPU seconds of some rounds, and the peak memory."""
    path = bench.folder / case.file
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([case.opening, *map(case.row, range(rows)), case.closing]))
    rounds = []
    for _ in range(ROUNDS):
        shutil.rmtree(bench.folder / "home", ignore_errors=True)
        rounds.append(bench.measure([str(bench.binary), *case.line.split()], codes=(0, 6), keep_output=False))
    if "unreadable" in (complaint := (bench.folder / ".stderr").read_text()):
        raise RuntimeError(f"{case.line}: {complaint}")
    return min(ran.cpu_s for ran in rounds), rounds[0].peak_mb


def run(bench: Bench) -> None:
    for name, case in CASES.items():
        (small_s, _), (large_s, peak_mb) = cost(bench, case, case.rows), cost(bench, case, 10 * case.rows)
        what = f"{name}: {10 * case.rows} records in {large_s:.2f} CPU s and {peak_mb:.0f} MB, against a tenth"
        bench.report(what, large_s / small_s, "times", at_most=MOST_RATIO)

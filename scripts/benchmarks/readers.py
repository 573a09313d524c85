"""What ten times the usual input costs each reader of users' files and each command, in ordinary shapes and in awkward
ones, under a cap on memory."""

import json
import math
import re
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from .harness import ROOT, Bench, Measured

# Sorting adds a logarithm, and a larger input fits the processor's caches less well.
MOST_RATIO = 16
CAP_MB = 500
ROUNDS = 3
EPOCH = 1_709_251_200
# The last two take one message at a time, and `offers` measures offers-bench.
WITHOUT_INPUT = {"starter-plan", "completions", "man-pages", "offers-bench", "worker", "work-producer"}


@dataclass
class Case:
    """The input is `opening`, then `row` of each number below `rows`, or below ten times that."""

    line: str
    opening: str
    row: Callable[[int], str]
    rows: int = 30_000
    closing: str = ""
    file: str = "input"
    # The commands that follow `line`, and read what it stored.
    then: list[str] = field(default_factory=list)
    # Other files, which do not grow. Those in bin/ stand in for a cluster's commands.
    beside: dict[str, str] = field(default_factory=dict)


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


def submit(job: int) -> str:
    """Three and a half workers' worth, with a kill now and then."""
    return f"SUBMIT {job * 10} 1 {job % 70 + 1} {job}" + (f"\nKILL {job * 10} 1" if job % 1000 == 999 else "")


def swf(job: int) -> str:
    return f"{job + 1} {job} -1 9 1 -1 -1 1 60 -1 1 {job % 97} 1 1 1 1 -1 -1"


SACCT = "JobID|User|State|Submit|Start|End|Elapsed|Timelimit|NNodes|NCPUS|TotalCPU|NodeList"
PADDED = "JobID             User  AllocCPUS    Elapsed   TotalCPU\n------------ --------- " + "---------- " * 3
QUEUED, RUN = "enqueuing into batch, state 1 hop 1", "Job Run at request of root@head"
SCHEDULE = "schedule -f input --nodes 64 --scheduler fcfs"
IMPORT = "import -n t --zone UTC"
CURVE = "generate-workload-definition --job-time 1 --duration 1m --arrivals rates:input"
HISTOGRAM = "generate-workload-definition --arrivals burst:1:1 --duration 1m --job-time histogram:input"
WORKER_LOG = "var/runlogs/t/i-1/ioncontainer.log"
TWIN = "schedule --scheduler slurm -f input --slurm-conf slurm.conf --slurm-version 22.05 --zone UTC"
SLURM_CONF = "NodeName=n[1-64] CPUs=4\nPartitionName=batch Nodes=ALL Default=YES"
SLURM = {
    "bin/scontrol": "echo SLURM_VERSION = 24.05",
    "bin/sacctmgr": "",
    "bin/sshare": "",
    "bin/sacct": r"""[ "$1" = --helpformat ] || tr '|' '\037' <input""",
}
TORQUE = {
    "plan.yaml": "{queue: {type: torque, torque_home: spool}, pool: {type: external}, "
    "controller: {policy: {type: external}}}",
    "bin/qstat": "",
    "bin/qsub": "",
    "bin/qselect": "",
    "bin/pbsnodes": "",
}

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
    "SWF": Case(SCHEDULE, "", swf, 100_000),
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
    "a simulated run": Case(
        "simulate -n t -f input --set checks.p95_wait=1s",
        "",
        submit,
        100_000,
        then=[
            "summary",
            "report",
            "generate-graph -t png",
            *(f"export --table {table}" for table in ("jobs", "attempts", "series")),
            "compare t t",
            "schedule --from-run t --nodes 4 --scheduler easy",
            "generate-workload-definition --from-run t",
            "simulate --calibrate t --generate '--arrivals burst:1:1 --job-time 1 --duration 1'",
            "list",
            "remove -n t",
        ],
    ),
    "a scheduled run": Case(f"{SCHEDULE} -n t", "", swf, 100_000, then=["report", "compare t t -o page.html"]),
    "a live run": Case(
        "launch -n t",
        "",
        lambda i: f"SUBMIT 0 1 0 {i}",
        2_000,
        then=[
            "execute-workload-test -n t -f input",
            "status",
            "load",
            "find-workers",
            "reconfigure-n -n t --newn 2",
            "fetchkill -n t -k 1",
            "logfetch",
            "update-events",
            "find-versions",
            "killrun -n t",
        ],
    ),
    "  in one command": Case("run -n t -f input", "", lambda i: f"SUBMIT 0 1 0 {i}", 2_000),
    "  on Torque": Case(
        "launch -n t -p plan.yaml",
        "",
        accounting,
        file="spool/server_priv/accounting/20240301",
        then=["torque-logfetch --all", "killrun -n t"],
        beside=TORQUE,
    ),
    "a sweep": Case("sweep -f input --set controller.policy.n=4,5 --seeds 2 --threads 2", "", submit, 100_000),
    "a search": Case("search -f input --simulations 4 --threads 2", "", submit, 100_000),
    "a trace as a workload": Case("generate-workload-definition --trace input", "", swf, 100_000),
    "a curve for try-scaler": Case(
        f"try-scaler -f {ROOT}/plans/kubernetes/hpa.yaml --metric queue_messages=input --plot plot.png",
        "Time,messages",
        lambda i: f"{date(15 * i)},{i % 97}",
        100_000,
    ),
    "an experiment": Case(
        "experiment -p input -o plot.png",
        "nodes: 10\nseeds: 3\nwidths: [full]\nstrategies: [hpc]\nschedulers: [{scheduler: easy}]\njobs:",
        lambda i: f"- {{count: 100, submit: {i * 100}h, walltime: 'uniform:1m:1h'}}",
        300,
    ),
    "sacct for Slurm's twin": Case(
        TWIN, SACCT, lambda i: sacct(i + 1, i).replace("n[001-900]", "n1"), 20_000, beside={"slurm.conf": SLURM_CONF}
    ),
    "sacct for gather": Case("gather site --anonymize", SACCT, lambda i: sacct(i + 1, i), 100_000, beside=SLURM),
}


def write(bench: Bench, case: Case, rows: int) -> None:
    files = {case.file: "\n".join([case.opening, *map(case.row, range(rows)), case.closing]), **case.beside}
    for name, text in files.items():
        path, is_command = bench.folder / name, name.startswith("bin/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n" if is_command else text)
        path.chmod(0o755 if is_command else 0o644)


def play(bench: Bench, case: Case) -> list[Measured | None]:
    try:
        return [bench.capped(line, CAP_MB) for line in [case.line, *case.then]]
    finally:
        if case.line.startswith(("launch", "run")):
            bench.epumgmt("killrun -n t --no-fetch")
        for made in ("home", "site"):
            shutil.rmtree(bench.folder / made, ignore_errors=True)


def least_cpu_s(rounds: list[list[Measured | None]]) -> list[float]:
    """Of each command."""
    return [min(ran.cpu_s if ran else math.inf for ran in runs) for runs in zip(*rounds, strict=True)]


def measure(bench: Bench, name: str, case: Case) -> None:
    write(bench, case, case.rows)
    small_s = least_cpu_s([play(bench, case) for _ in range(ROUNDS)])
    write(bench, case, 10 * case.rows)
    rounds = []
    # A further round can only lower a time, so it is needed only after a miss.
    for _ in range(ROUNDS):
        rounds.append(play(bench, case))
        ratios = [large / small for large, small in zip(least_cpu_s(rounds), small_s, strict=True)]
        if max(ratios) <= MOST_RATIO or None in rounds[0]:
            break
    names = [f"{name}, {10 * case.rows} records", *(f"  then {line[:50]}" for line in case.then)]
    for what, ran, ratio in zip(names, rounds[0], ratios, strict=True):
        if ran:
            cost = f"{ran.cpu_s:.2f} CPU s and {ran.peak_mb:.0f} MB"
            bench.report(f"{what}: {cost}, against a tenth", ratio, "times", at_most=MOST_RATIO)
        else:
            bench.report_peak(what, ran, CAP_MB)


def run(bench: Bench) -> None:
    commands = set(re.findall(r"^  ([a-z][a-z-]*)  ", bench.epumgmt("--help").stdout, re.MULTILINE))
    covered = {line.split()[0] for case in CASES.values() for line in [case.line, *case.then]}
    left_out = sorted(commands - covered - WITHOUT_INPUT)
    bench.report(f"of {len(commands)} commands, without a case {left_out}", len(left_out), at_most=0)
    bench.env |= {"PATH": f"{bench.folder}/bin:{bench.env['PATH']}", "SLURM_CONF": f"{bench.folder}/slurm.conf"}
    for name, case in CASES.items():
        measure(bench, name, case)

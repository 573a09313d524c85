"""Sets up each kind of worker. All their jobs note `start`, and `end` or `fail`, with their id and time in naps.log."""

import shutil
from pathlib import Path

from benchmarks.harness import ROOT
from soaks.stage import Stage

SIDE_FILE = "naps.log"
HERE = Path(__file__).parent
ARGUMENTS = ["${job.id}", "${job.seconds}"]


def ours(stage: Stage) -> None:
    steps = [
        f"cd {stage.folder}",
        f'note() {{ echo "$1 $EPUMGMT_JOB_ID $(date +%s.%N)" >>{SIDE_FILE}; }}',
        "note start",
    ]
    nap = f'sleep "${{EPUMGMT_JOB_SECONDS}}e-{len(str(stage.scenario.speed)) - 1}"'
    if stage.rng.random() < 0.3 and not stage.scenario.has("slurm", "torque"):
        # It leaves its worker's process group, and a process of its own behind.
        steps += ["setsid -f sleep 900 >/dev/null 2>&1", f"timeout 600 {nap} || exit"]
    else:
        steps += [f"{nap} || exit"]
    if stage.rng.random() < 0.25:
        steps += ['[ $((EPUMGMT_JOB_ID % 4)) = 1 ] && mkdir "failed-$EPUMGMT_JOB_ID" && { note fail; exit 1; }']
    stage.plan["job"] = {"command": "; ".join([*steps, "note end"])}
    if not stage.scenario.has("slurm", "torque"):
        stage.plan["job"]["retries"] = stage.rng.choice([0, 1, 1])


def host(stage: Stage, command: str, ack: str) -> None:
    stage.plan["worker"] |= {"command": f"cd {stage.folder} && exec {command}", "ack": ack, "patience": 120}
    stage.plan["worker"]["grace"] = stage.rng.choice([0.3, 30])
    stage.acks_late = ack == "late"


def plain(stage: Stage) -> None:
    if stage.scenario.queue == "amqp":
        host(stage, f"python {HERE / 'amqp_consumer.py'}", "late")
    else:
        host(stage, f"bash {HERE / 'list_consumer.sh'}", "early")
    patterns = {"started": r"start (?<job>\d+)", "completed": r"end (?<job>\d+)", "failed": r"fail (?<job>\d+)"}
    stage.plan["worker"]["patterns"] = patterns | {"ready": "listening"}
    stage.plan["job"] = {"message": "${job.id} ${job.seconds}"}


def copy_example(stage: Stage, name: str) -> None:
    shutil.copytree(ROOT / "examples" / name, stage.folder, dirs_exist_ok=True)
    stage.plan["worker"]["framework"] = name


def celery(stage: Stage) -> None:
    copy_example(stage, "celery")
    ack = stage.rng.choice(["early", "late"])
    # The broker's other workers are other scenarios'.
    host(stage, f"celery -A app worker -c {stage.scenario.slots} --without-mingle --without-gossip", ack)
    stage.env["VISIBILITY_TIMEOUT"] = str(stage.plan["queue"].get("visibility_timeout", 3600))
    if ack == "late":
        stage.env["ACKS_LATE"] = "1"
    stage.plan["job"] = {"task": "app.nap", "args": [*ARGUMENTS, "${job.fails}"], "retries": 2, "retry_delay": 1}
    stage.plan["job"]["failure_rate"] = stage.rng.choice([0, 0, 0.4])


def rq(stage: Stage) -> None:
    copy_example(stage, "rq")
    host(stage, 'rq worker "$EPUMGMT_QUEUE"', "early")
    stage.plan["job"] = {"task": "app.nap", "args": ARGUMENTS}


def sidekiq(stage: Stage) -> None:
    copy_example(stage, "sidekiq")
    host(stage, 'sidekiq -r ./app.rb -c 1 -q "$EPUMGMT_QUEUE"', "early")
    stage.plan["job"] = {"task": "Nap", "args": ARGUMENTS}


WORKERS = {"ours": ours, "plain": plain, "celery": celery, "rq": rq, "sidekiq": sidekiq}

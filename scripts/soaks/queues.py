"""Sets up each kind of queue, and says how to kill its servers and how to find what a run has left on them."""

import sys
import time
import urllib.request
from collections.abc import Callable
from typing import Any

import pika
import redis
from benchmarks.harness import ROOT
from soaks.scenario import Kill
from soaks.servers import is_listening, reserved_ports, wait_until
from soaks.stage import Stage, end

ENQUEUE = """while read -r job; do
    until redis-cli -e -u "$EPUMGMT_BROKER_URL" lpush "$EPUMGMT_QUEUE" "$job"; do sleep 0.3; done
done"""


def own_server(stage: Stage, target: str, command: Callable[[int], list[object]]) -> int:
    """Starts a server that only this scenario uses, and that a kill of `target` crashes. Returns its port."""
    port, lives = stage.stack.enter_context(reserved_ports(1)), []

    def start() -> None:
        lives.append(stage.spawn(f"{target}.log", *command(port)))
        wait_until(f"the {target}", lambda: is_listening(port))

    def crash(kill: Kill) -> bool:
        end(lives[-1])
        time.sleep(kill.outage)
        start()
        return True

    start()
    stage.strikes[target] = crash
    return port


def embedded(stage: Stage) -> dict[str, Any]:
    return {"lease": stage.rng.choice([2, 30])}


def amqp(stage: Stage) -> dict[str, Any]:
    rabbit = stage.servers.rabbit(is_frail=stage.scenario.has("broker"))
    if stage.scenario.has("broker"):
        stage.stack.enter_context(rabbit.turn)

    def crash(_: Kill) -> bool:
        rabbit.crash()
        return True

    def queues_left() -> list[str]:
        left = []
        with pika.BlockingConnection(pika.URLParameters(rabbit.url)) as connection:
            for suffix in ("", ".events", ".rejected", ".epumgmt-claim", ".epumgmt-gate"):
                try:
                    connection.channel().queue_declare(stage.name + suffix, passive=True)
                except pika.exceptions.ChannelClosedByBroker as refusal:
                    if refusal.reply_code == pika.spec.NOT_FOUND:
                        continue
                left.append(f"the queue {stage.name}{suffix}")
        return left

    stage.env["AMQP_URL"], stage.strikes["broker"] = rabbit.url, crash
    stage.searches.append(queues_left)
    # If RabbitMQ 3.10 is killed just after making a quorum queue, that may never get a leader again.
    kind = "quorum" if stage.rng.random() < 0.1 and not stage.scenario.has("celery", "broker") else "classic"
    return {"name": stage.name, "kind": kind, "heartbeat": stage.rng.choice([1, 30, 30])}


def http(stage: Stage) -> dict[str, Any]:
    queue = amqp(stage)
    port = own_server(stage, "producer", lambda port: [stage.binary, "work-producer", "--listen", f"127.0.0.1:{port}"])
    return queue | {"url": f"http://127.0.0.1:{port}", "broker_url": stage.env["AMQP_URL"]}


def start_redis(stage: Stage) -> str:
    """It has written each command to its file before it answers, so a kill loses nothing."""
    flags = ["--bind", "127.0.0.1", "--save", "", "--appendonly", "yes", "--appendfsync", "no"]
    port = own_server(stage, "broker", lambda port: ["redis-server", "--port", port, *flags])
    return f"redis://127.0.0.1:{port}/0"


def redis_queue(stage: Stage) -> dict[str, Any]:
    url = start_redis(stage)

    def keys_left() -> list[str]:
        with redis.Redis.from_url(url) as server:
            return [f"the key {key!r}" for key in server.scan_iter()]

    # Workers that are not the run's go on using the server.
    if stage.scenario.pool != "external":
        stage.searches.append(keys_left)
    kind = stage.rng.choice(["list", "stream"]) if stage.scenario.worker == "ours" else "list"
    timeout = {"ours": stage.rng.choice([2, 10]), "celery": 2}.get(stage.scenario.worker)
    return {"url": url, "name": stage.name, "kind": kind} | ({"visibility_timeout": timeout} if timeout else {})


def command(stage: Stage) -> dict[str, Any]:
    """A run neither sees into this queue nor clears it, so it is not searched."""
    enqueue = {"rq": "python enqueue.py", "sidekiq": "ruby enqueue.rb"}.get(stage.scenario.worker, ENQUEUE)
    return {"url": start_redis(stage), "name": stage.name, "command": enqueue}


def sqs(stage: Stage) -> dict[str, Any]:
    url = stage.env["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{stage.servers.moto().port}"

    def queues_left() -> list[str]:
        signed = {"Authorization": "AWS4-HMAC-SHA256 Credential=testing/20200101/us-east-1/sqs/aws4_request"}
        listing = urllib.request.Request(url, b"Action=ListQueues", signed)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(listing) as answer:
            return ["the queue"] * (f"/{stage.name}<" in answer.read().decode())

    stage.searches.append(queues_left)
    return {"url": url, "region": "us-east-1", "name": stage.name, "visibility_timeout": 4}


def slurm(stage: Stage) -> dict[str, Any]:
    cluster, is_elastic = stage.servers.slurm(), stage.scenario.pool == "local"
    jobs = "squeue -h -t PD,R,S -o 'job %i in %Z'"
    stage.searches.append(lambda: [job for job in cluster.bash(jobs).splitlines() if job.endswith(str(stage.folder))])
    if is_elastic:
        stage.stack.enter_context(cluster.turn)
        stage.searches.append(lambda: cluster.bash("sinfo -h -N -p elastic -t idle,alloc,mix -o 'node:%N'").split())
    # Its times are whole seconds.
    stage.blur_s = 2
    nodes = {"name": "elastic", "nodes": "c[1-4]"} if is_elastic else {"name": "batch"}
    return {"env": cluster.variables("SLURM_CONF"), "poll": 1} | nodes


def torque(stage: Stage) -> dict[str, Any]:
    home = stage.folder / "torque"
    home.mkdir()
    for program in ("qsub", "qstat", "qdel", "qrerun", "pbsnodes", "qmgr", "pbs_mom"):
        (home / program).symlink_to(ROOT / "tests/fixtures/torque-stand-in/torque_commands.py")
    (home / "python3").symlink_to(sys.executable)
    env = {"PATH": f"{home}:{stage.env['PATH']}", "PBS_HOME": str(home), "PYTHONPYCACHEPREFIX": str(home)}
    env |= {"STAND_IN_USER": "u1", "STAND_IN_HOSTS": "c1 c2 c3 c4"}

    def left() -> list[str]:
        stage.spawn("left.log", "sh", "-c", "qstat -t -x; pbsnodes -a -x", **env).wait()
        listing = (stage.folder / "left.log").read_text()
        return [sign for sign in ("<job_state>Q", "<job_state>R", "<Node>") if sign in listing]

    stage.searches.append(left)
    stage.blur_s = 2
    return {"env": env, "torque_home": str(home), "nodes": "c[1-4]", "daemon": 'exec pbs_mom -D -A "$1"', "poll": 1}


QUEUES = {
    "embedded": embedded,
    "amqp": amqp,
    "http": http,
    "redis": redis_queue,
    "command": command,
    "sqs": sqs,
    "slurm": slurm,
    "torque": torque,
}

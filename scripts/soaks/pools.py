"""Sets up each kind of pool, and says how to kill one of its workers and how to find what a run has left in it."""

import json
import subprocess
import threading
from pathlib import Path
from typing import Any

from soaks.scenario import Kill
from soaks.servers import Service, reserved_ports
from soaks.stage import RUN_MARK, Stage, end

PROXY = {"listen": "127.0.0.1"}


def controller(stage: Stage) -> dict[str, Any]:
    workers, may_kill = stage.scenario.workers, stage.scenario.pool == "ec2-user-data"
    interval = stage.workload_time(0.1 if stage.scenario.pool == "local" and not stage.blur_s else 0.5)
    settings: dict[str, Any] = {"policy": {"n": workers}, "interval": interval, "missing_after": 30}
    # If its scale-in ended jobs, this policy would launch and kill the same job's worker for ever.
    if stage.rng.random() < 0.4 and not may_kill and stage.plan["worker"].get("grace", 30) == 30:
        settings["policy"] = {"type": "queue-length", "max": workers + 1, "high_water": 2}
        # On Redis only a living Celery worker brings a dead one's tasks back.
        settings["policy"]["min"] = int((stage.scenario.worker, stage.scenario.queue) == ("celery", "redis"))
    return settings | ({"scale_in": "kill"} if may_kill else {})


def local(stage: Stage) -> dict[str, Any]:
    stage.plan["controller"] |= controller(stage)
    return {}


def remote(stage: Stage) -> dict[str, Any]:
    def sockets_left() -> list[str]:
        run_id = json.loads((stage.run_folder / "run.json").read_text())["id"]
        return [str(folder) for folder in Path("/tmp").glob(f"epumgmt-{run_id}")]

    stage.searches.append(sockets_left)
    stage.plan["controller"] |= controller(stage)
    if stage.scenario.has("PARTITION", "SLOW", "BROKER_DOWN"):
        stage.plan["proxy"] = PROXY
    return {"binary": {"installed": str(stage.binary)}}


def hosts(stage: Stage) -> dict[str, Any]:
    env = " ".join(f"{name}={value}" for name, value in (stage.env | {RUN_MARK: str(stage.folder)}).items())
    port, far = stage.stack.enter_context(reserved_ports(1)), stage.folder / "far"
    sshd = Service("sshd", stage.folder / "sshd", port, EXTRA_CONF=f"KexAlgorithms curve25519-sha256\nSetEnv {env}")
    stage.stack.callback(sshd.stop, "sshd")
    # The files beside these folders are the host's seats, which all runs share.
    stage.searches.append(lambda: [str(folder) for folder in far.glob("*/*/")])
    ssh = {"config": str(sshd.folder / "ssh_config"), "dir": str(far)}
    return remote(stage) | {"hosts": ["node"], "workers_per_host": 4, "ssh": ssh}


def ec2(stage: Stage) -> dict[str, Any]:
    cloud = stage.servers.cloud()
    own = {"Filter.1.Name": "tag:epumgmt:owner", "Filter.1.Value.1": stage.name}
    living = {"Filter.2.Name": "instance-state-name", "Filter.2.Value.1": "pending", "Filter.2.Value.2": "running"}

    def instances() -> list[str]:
        return cloud.ask("instanceId", Action="DescribeInstances", **own, **living)

    def terminate(kill: Kill) -> bool:
        if found := instances():
            cloud.ask("instanceId", Action="TerminateInstances", **{"InstanceId.1": kill.among(found)})
        return bool(found)

    stage.env["AWS_ENDPOINT_URL"], stage.strikes["worker"], stage.blur_s = cloud.url, terminate, 1
    stage.searches += [instances, lambda: cloud.ask("volumeId", Action="DescribeVolumes", **own)]
    machine = {"region": "us-east-1", "image": "ami-1", "instance_type": "t3.small", "subnet": cloud.subnet, "poll": 1}
    return remote(stage) | machine | {"ssh": {"config": str(cloud.folder / "ssh_config")}}


def ec2_by_user_data(stage: Stage) -> dict[str, Any]:
    pool = ec2(stage) | {"type": "ec2", "start_by": "user-data"}
    del pool["ssh"]
    return pool


def standalone_worker(stage: Stage) -> list[str]:
    """Outside workers do not read the plan."""
    flags = ["--queue", stage.name, "--slots", stage.scenario.slots, "--retries", stage.plan["job"].pop("retries")]
    return list(map(str, [stage.binary, "worker", *flags, "--command", stage.plan["job"].pop("command")]))


def external(stage: Stage) -> dict[str, Any]:
    stage.plan["controller"]["policy"] = {"type": "external"}
    if stage.scenario.queue == "slurm":
        return {}
    is_ours = stage.scenario.worker == "ours"
    command = standalone_worker(stage) if is_ours else ["sh", "-c", stage.plan["worker"].pop("command")]
    env = {} if is_ours else {"CELERY_BROKER_URL": stage.plan["queue"]["url"], "CELERY_WORKER_QUEUES": stage.name}
    started: list[subprocess.Popen[bytes]] = []
    is_over = threading.Event()

    def living() -> list[subprocess.Popen[bytes]]:
        return [worker for worker in started if worker.poll() is None]

    def scale() -> None:
        while not is_over.wait(0.2):
            if len(living()) < stage.scenario.workers and not (stage.folder / "scaler-off").exists():
                names = dict.fromkeys(["EPUMGMT_WORKER_NAME", "CELERY_WORKER_HOSTNAME"], f"outside-{len(started)}")
                started.append(stage.spawn("workers.log", *command, **env, **names))

    scaler = threading.Thread(target=scale)
    stage.before_launch.append(scaler.start)
    stage.after_teardown += [is_over.set, scaler.join]
    stage.strikes["worker"] = lambda kill: any(end(kill.among(found)) for found in [living()] if found)
    stage.searches.append(lambda: [file.name for file in stage.folder.glob("scaler-off")])
    # A death is dated by the last heartbeat.
    stage.blur_s = 2
    stage.plan["controller"] |= {"kill": "touch scaler-off", "restart": "rm -f scaler-off"}
    stage.plan["controller"]["policy"]["min"] = stage.scenario.workers
    return {"kill": 'kill -s KILL -- "-$EPUMGMT_WORKER_PID" || true'}


def kubernetes(stage: Stage) -> dict[str, Any]:
    plane = stage.servers.kubernetes()
    plane.bash(f"kubectl create namespace {stage.name}")
    stage.stack.callback(plane.bash, f"kubectl delete namespace {stage.name} --wait=false")
    stage.env |= plane.variables("PATH", "KUBECONFIG", "KUBECACHEDIR")
    env = [{"name": name, "value": value} for name, value in (stage.env | {RUN_MARK: str(stage.folder)}).items()]
    container = {"name": "worker", "image": "none", "command": standalone_worker(stage), "env": env}
    labels, pod = {"app": "worker"}, {"shareProcessNamespace": True, "containers": [container]}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "worker"}, "spec": spec}
    (stage.folder / "worker.yaml").write_text(json.dumps(deployment))
    stage.searches.append(lambda: plane.bash(f"kubectl -n {stage.name} get deployments,rs,pods -o name").split())
    stage.blur_s = 2
    stage.plan["controller"] |= controller(stage)
    return {"context": "local", "namespace": stage.name, "manifest": "worker.yaml"}


POOLS = {
    "local": local,
    "hosts": hosts,
    "ec2": ec2,
    "ec2-user-data": ec2_by_user_data,
    "external": external,
    "kubernetes": kubernetes,
}

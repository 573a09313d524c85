"""The servers that scenarios share. Each starts when it is first needed, and ends with the soak."""

import json
import os
import random
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

from benchmarks.harness import ROOT
from soaks.processes import kill, kill_all_with

SERVICES = ROOT / "scripts/services"
# Above the tests' ports, and below the kernel's range for outgoing connections.
PORTS = range(27000, 32700)
PATIENCE_S = 300

Started = TypeVar("Started")


def wait_until(what: str, holds: Callable[[], object], patience_s: float = PATIENCE_S) -> None:
    limit = time.monotonic() + patience_s
    while not holds():
        if time.monotonic() > limit:
            raise TimeoutError(f"waited {patience_s} s for {what}")
        time.sleep(0.03)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def reserved_ports(count: int) -> Iterator[int]:
    """The first of so many. No other soak takes them, even while their server is down."""
    while True:
        first = random.choice(PORTS[:-count])
        with ExitStack() as claims:
            try:
                for port in range(first, first + count):
                    claims.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0epumgmt-soak-{port}")
                    socket.create_server(("127.0.0.1", port)).close()
            except OSError:
                continue
            yield first
            return


class Service:
    """One of scripts/services."""

    def __init__(self, name: str, folder: Path, port: int, **settings: str) -> None:
        self.folder, self.port = folder, port
        # For the scenarios that need it to themselves.
        self.turn = threading.Lock()
        env = {**os.environ, "BASE_PORT": str(port), **settings}
        subprocess.run([SERVICES / f"{name}-up.sh", folder], env=env, check=True, stdout=subprocess.DEVNULL)

    def bash(self, commands: str) -> str:
        """With the server's environment, `$D` for its folder and the functions of lib.sh."""
        script = f'set -e; D=$0; . "$1"; . "$D/env"; cd "$D"; {commands}'
        command = ["bash", "-c", script, str(self.folder), str(SERVICES / "lib.sh")]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def stop(self, name: str) -> None:
        kill(int((self.folder / f"{name}.pid").read_text()))

    def variables(self, *names: str) -> dict[str, str]:
        return dict(zip(names, self.bash(f"printenv {' '.join(names)}").splitlines(), strict=True))


class Rabbit(Service):
    @property
    def url(self) -> str:
        return f"amqp://guest:guest@127.0.0.1:{self.port}/%2f"

    def crash(self) -> None:
        kill_all_with("RABBITMQ_LOG_BASE", self.folder / "log", spare="epmd")
        wait_until("RabbitMQ's ports to close", lambda: not is_listening(self.port) and not is_listening(self.port + 1))
        self.bash("HOME=$D spawn rabbit rabbitmq-server")
        wait_until("RabbitMQ to start again", lambda: is_listening(self.port))

    def queues(self) -> list[str]:
        return self.bash("rmq rabbitmqctl -q list_queues name --no-table-headers").split()


class Cloud:
    """The tests' bench before moto, whose instances are SSH servers on loopback addresses."""

    def __init__(self, folder: Path, port: int, binary: Path, moto: Service) -> None:
        self.folder, self.url = folder, f"http://127.0.0.1:{port}"
        folder.mkdir()
        bench = [sys.executable, "-B", ROOT / "tests/it/machines/bench.py", folder, port, binary, moto.port]
        # It ends when its input does.
        self.process = subprocess.Popen(list(map(str, bench)), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        wait_until("the bench", lambda: is_listening(port))
        vpc = self.ask("vpcId", Action="CreateVpc", CidrBlock="127.7.0.0/16")[0]
        self.subnet = self.ask("subnetId", Action="CreateSubnet", VpcId=vpc, CidrBlock="127.7.0.0/20")[0]

    def ask(self, element: str, **query: str) -> list[str]:
        """The texts of these elements of moto's answer."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{self.url}/ec2", json.dumps(query).encode(), PATIENCE_S) as answer:
            return sorted({rest.split("<")[0] for rest in json.load(answer).split(f"<{element}>")[1:]})


class Servers:
    def __init__(self, root: Path, binary: Path) -> None:
        self.root, self.binary = root, binary
        self.started: dict[str, Any] = {}
        self.starting: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self.reservations = ExitStack()

    def once(self, name: str, ports: int, start: Callable[[Path, int], Started]) -> Started:
        with self.starting[name]:
            if name not in self.started:
                self.started[name] = start(self.root / name, self.reservations.enter_context(reserved_ports(ports)))
            return cast(Started, self.started[name])

    def rabbit(self, is_frail: bool) -> Rabbit:
        """Only the frail one is ever killed."""
        return self.once("frail-rabbit" if is_frail else "rabbit", 3, lambda *place: Rabbit("rabbit", *place))

    def moto(self) -> Service:
        return self.once("moto", 1, lambda *place: Service("moto", *place, MOTO_EC2_LOAD_DEFAULT_AMIS="false"))

    def cloud(self) -> Cloud:
        return self.once("cloud", 2, lambda folder, port: Cloud(folder, port, self.binary, self.moto()))

    def kubernetes(self) -> Service:
        return self.once("kube", 5, lambda *place: Service("kube", *place))

    def slurm(self) -> Service:
        def start(folder: Path, port: int) -> Service:
            slurm = Service("slurm", folder, port, SLURMD_TIMEOUT="60")
            slurm.bash("scontrol update partitionname=batch nodes=n[1-3]")
            slurm.bash("scontrol create partitionname=elastic nodes=c[1-4]")
            return slurm

        return self.once("slurm", 25, start)

    def leftovers(self) -> list[str]:
        """A scenario can only look for the queues whose names it knows."""
        return [queue for server in self.started.values() if isinstance(server, Rabbit) for queue in server.queues()]

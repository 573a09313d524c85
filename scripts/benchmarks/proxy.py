"""What the proxy adds to a round trip, and takes from the submit rate, while it serves 200 workers."""

import json
import socket
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from benchmarks.harness import Bench

WORKERS = 200
PINGS = 20_000
JOBS = 100_000
ROUNDS = 3


@contextmanager
def proxied(bench: Bench, kind: str, url: str) -> Iterator[str]:
    """Launches the workers behind a proxy, and gives the broker's URL at one more of its endpoints."""
    plan = {"queue": {"type": kind, "url": url}, "proxy": {}, "controller": {"policy": {"n": WORKERS}}}
    (bench.folder / "pool.yaml").write_text(json.dumps(plan))
    try:
        bench.epumgmt(f"launch -n {kind} -p pool.yaml")
        desk = json.loads((bench.folder / "home/runs" / kind / "proxy.json").read_text())["desk"]
        with socket.create_connection((desk["host"], desk["port"])) as lease:
            lease.sendall(f"{desk['token']} bench 0\n".encode())
            yield url.replace(f":{urlsplit(url).port}", f":{int(lease.recv(16))}")
    finally:
        bench.epumgmt(f"killrun --no-fetch -n {kind}")


def round_trips_ms(urls: list[str]) -> list[list[float]]:
    """The percentiles of Redis' PING at each, taken in turns so that both meet the same noise."""
    times: dict[socket.socket, list[float]] = {
        socket.create_connection(("127.0.0.1", urlsplit(url).port or 0)): [] for url in urls
    }
    for _ in range(PINGS):
        for connection, taken in times.items():
            start = time.perf_counter()
            connection.sendall(b"PING\r\n")
            connection.recv(16)
            taken.append((time.perf_counter() - start) * 1e3)
    for connection in times:
        connection.close()
    return [statistics.quantiles(taken, n=100) for taken in times.values()]


def submit_rate(bench: Bench, kind: str, url: str, run: str) -> float:
    plan = {"queue": {"type": kind, "url": url}, "controller": {"policy": {"n": 0}}}
    (bench.folder / "plan.yaml").write_text(json.dumps(plan))
    with bench.first_step(run, "-p plan.yaml") as (seconds, _):
        return JOBS / seconds


def run(bench: Bench) -> None:
    (bench.folder / "workload.def").write_text(f"SUBMIT 0 {JOBS} 0 0\n")
    for service, kind, variable in [("redis", "redis", "REDIS_URL"), ("rabbit", "amqp", "AMQP_URL")]:
        with bench.service(service, 25800), proxied(bench, kind, bench.env[variable]) as detour:
            urls = [bench.env[variable], detour]
            if kind == "redis":
                direct, through = round_trips_ms(urls)
                bench.report("added to a round trip, p50", through[49] - direct[49], "ms")
                bench.report("added to a round trip, p99", through[98] - direct[98], "ms", at_most=1)
            rounds = [
                [submit_rate(bench, kind, url, f"{kind}{n}-{way}") for way, url in enumerate(urls)]
                for n in range(ROUNDS)
            ]
            plain, proxy = (statistics.median(rates) for rates in zip(*rounds, strict=True))
            bench.report(
                f"{kind}: {proxy:.0f} jobs a second through it, against {plain:.0f}", proxy / plain, at_least=0.8
            )

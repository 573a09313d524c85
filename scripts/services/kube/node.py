"""A stand-in for the scheduler and the kubelet. Usage: python3 -m services.kube.node DIR API_PORT PORT

A pod is Pending for the seconds in its annotation stand-in/start-after, and then Running and Ready. Its first
container's command runs here, in DIR/pods/NAMESPACE.NAME, with PATH and those of its variables that have a value or a
fieldRef. Deletion sends it SIGTERM, and SIGKILL after the grace period. There are no images, probes, hooks or volumes.
"""

import http.client
import json
import math
import os
import signal
import ssl
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import streams
from .container import Container

DIR, API_PORT, PORT = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
TLS = ssl.create_default_context(cafile=DIR / "cert.pem")
TLS.load_cert_chain(DIR / "cert.pem", DIR / "key.pem")
API, API_LOCK = http.client.HTTPSConnection("127.0.0.1", API_PORT, context=TLS, timeout=30), threading.Lock()
FAILURES = (OSError, ValueError, http.client.HTTPException)


def call(method: str, path: str, body: Any = None) -> Any:
    kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
    while True:
        with API_LOCK:
            try:
                API.request(method, path, body and json.dumps(body), {"Content-Type": kind})
                response = API.getresponse()
                answer = json.load(response)
                if response.status != 429 and response.status < 500:
                    return answer
            except FAILURES as error:
                API.close()
                print(method, path, error, flush=True)
        time.sleep(1)


def stamp() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def path_of(pod: Any) -> str:
    return "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])


class Pod(threading.Thread):
    def __init__(self, pod: Any) -> None:
        super().__init__(daemon=True)
        self.pod, self.meta, self.spec = pod, pod["metadata"], pod["spec"]
        self.wake, self.kill_at, self.start_time = threading.Event(), math.inf, stamp()
        self.containers: list[Container] = []
        self.last_state: dict[str, Any] = {}

    def delete(self, grace: float) -> None:
        self.kill_at = min(self.kill_at, time.monotonic() + grace)
        self.wake.set()

    def is_deleted(self) -> bool:
        return self.kill_at < math.inf

    def wait(self, holds: Callable[[], bool], seconds: float = math.inf) -> None:
        """Until it holds, or for that long, or until the grace period is over."""
        limit = time.monotonic() + seconds
        while not holds() and (left := min(limit, self.kill_at) - time.monotonic()) > 0:
            self.wake.wait(min(left, 60))
            self.wake.clear()

    def report(self, phase: str, **state: Any) -> None:
        ready, restarts = "running" in state, max(0, len(self.containers) - 1)
        conditions = [{"type": "Ready", "status": str(ready), "lastTransitionTime": stamp()}]
        common = {"ready": ready, "restartCount": restarts, "state": state, "lastState": self.last_state}
        each = [{"name": c["name"], "image": c["image"], "imageID": "", **common} for c in self.spec["containers"]]
        status = {"phase": phase, "startTime": self.start_time, "conditions": conditions, "containerStatuses": each}
        call("PATCH", path_of(self.pod) + "/status", {"metadata": {"uid": self.meta["uid"]}, "status": status})

    def launch(self) -> Container:
        home, spec = DIR / "pods" / "{namespace}.{name}".format(**self.meta), self.spec["containers"][0]
        home.mkdir(exist_ok=True)
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "HOSTNAME": self.meta["name"]}
        for entry in spec.get("env", []):
            part, _, field = entry.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath", "").partition(".")
            env[entry["name"]] = self.pod[part][field] if part else entry.get("value", "")
        command = spec.get("command", ["sleep", "infinity"]) + spec.get("args", [])
        return Container(command, env, home, self.spec.get("shareProcessNamespace", False), self.wake.set)

    def run_container(self) -> dict[str, Any]:
        container, started = self.launch(), {"startedAt": stamp()}
        self.containers.append(container)
        self.report("Running", running=started)
        self.wait(lambda: container.exit_code is not None or self.is_deleted())
        container.terminate()
        self.wait(lambda: container.exit_code is not None)
        container.kill()
        container.process.wait()
        code = 137 if container.exit_code is None else container.exit_code
        return {**started, "finishedAt": stamp(), "exitCode": code, "reason": "Error" if code else "Completed"}

    def run(self) -> None:
        policy, back_off = self.spec["restartPolicy"], 0
        self.wait(self.is_deleted, float(self.meta.get("annotations", {}).get("stand-in/start-after", 0)))
        while not self.is_deleted():
            ended = self.run_container()
            if self.is_deleted() or policy == "Never" or (policy == "OnFailure" and not ended["exitCode"]):
                self.report("Failed" if ended["exitCode"] else "Succeeded", terminated=ended)
                break
            self.last_state = {"terminated": ended}
            if back_off:
                self.report("Running", waiting={"reason": "CrashLoopBackOff"})
            self.wait(self.is_deleted, back_off)
            back_off = min(max(10, 2 * back_off), 300)
        self.wait(self.is_deleted)
        call("DELETE", path_of(self.pod), {"gracePeriodSeconds": 0, "preconditions": {"uid": self.meta["uid"]}})


PODS: dict[str, Pod] = {}


def see(pod: Any, is_gone: bool = False) -> None:
    meta = pod["metadata"]
    if is_gone:
        if known := PODS.pop(meta["uid"], None):
            known.delete(0)
    elif pod["spec"].get("nodeName"):
        known = PODS.setdefault(meta["uid"], Pod(pod))
        if "deletionTimestamp" in meta:
            known.delete(meta["deletionGracePeriodSeconds"])
        if known.ident is None:
            known.start()
    else:
        call("POST", path_of(pod) + "/binding", {"metadata": {"name": meta["name"]}, "target": {"name": "stand-in"}})


def follow() -> None:
    listing = call("GET", "/api/v1/pods")
    for uid in PODS.keys() - {pod["metadata"]["uid"] for pod in listing["items"]}:
        see(PODS[uid].pod, is_gone=True)
    for pod in listing["items"]:
        see(pod)
    watch = http.client.HTTPSConnection("127.0.0.1", API_PORT, context=TLS)
    watch.request("GET", "/api/v1/pods?watch=1&resourceVersion=" + listing["metadata"]["resourceVersion"])
    for event in map(json.loads, watch.getresponse()):
        if event.get("type") not in ("ADDED", "MODIFIED", "DELETED"):
            return
        see(event["object"], is_gone=event["type"] == "DELETED")


def containers_of(namespace: str, name: str) -> list[Container]:
    pods = (pod for pod in list(PODS.values()) if (pod.meta["namespace"], pod.meta["name"]) == (namespace, name))
    return next((pod.containers for pod in pods), [])


signal.signal(signal.SIGTERM, lambda *_: sys.exit())
streams.serve(DIR, PORT, containers_of)
try:
    while True:
        try:
            follow()
        except FAILURES as error:
            print("watch:", error, flush=True)
        time.sleep(1)
finally:
    for running in PODS.values():
        running.delete(0)
        for container in running.containers:
            container.kill()

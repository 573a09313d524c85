"""A proxy before moto that adds what it lacks of EC2, injects faults, and boots what is launched.

It adds client tokens, partial grants, small pages, late visibility, the `shutting-down` state, throttling and lost
replies, and refuses actions outside the manual's IAM policy. Each instance is an sshd on a loopback address, in a
process namespace that runs the user data and ends with the instance. `cloud-init`, `sudo` and `shutdown` are stand-ins.

Usage: bench.py FOLDER PORT BINARY [MOTO_PORT]. SSH is on PORT + 1. It ends when its standard input closes.
Tests post JSON to /faults, /host, /unplug, /ec2 and /state.
"""

import base64
import contextlib
import http.client
import ipaddress
import json
import random
import re
import sys
import threading
import time
import urllib.parse
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from machine import Machine, Rack

Query = dict[str, str]
Answer = tuple[int, bytes]
NAMESPACE = "http://ec2.amazonaws.com/doc/2016-11-15"
RESERVATIONS_A_PAGE = 3
SHUTTING_DOWN_S = 1
MANUAL = Path(__file__).parents[3] / "docs/reference/ec2.md"
ElementTree.register_namespace("", NAMESPACE)


def refusal(status: int, code: str, message: str) -> Answer:
    error = f"<Errors><Error><Code>{code}</Code><Message>{message}</Message></Error></Errors>"
    return status, f"<Response>{error}<RequestID>0</RequestID></Response>".encode()


def allowed_actions() -> set[str]:
    """Those of the manual's IAM policy, which is thereby shown to name every call."""
    policy = json.loads(MANUAL.read_text().split("```json")[1].split("```")[0])
    return set(re.findall(r'"ec2:(\w+)"', json.dumps([statement["Action"] for statement in policy["Statement"]])))


def instances_in(document: ElementTree.Element) -> list[ElementTree.Element]:
    return document.findall(".//{*}instancesSet/{*}item")


def field(element: ElementTree.Element, name: str) -> str:
    return element.findtext(f".//{{*}}{name}") or ""


class Cloud:
    """Its faults are:

    throttle: refuse half of all calls          expired: refuse all credentials
    hidden_s: how long new instances are unknown   capacity: how many instances of each type may exist
    withhold: launch, and do not answer         drop: hang up on this many launches after carrying them out
    duds: this many instances never boot        skews: seconds by which the next instances' clocks are ahead
    throttled: refuse every call of this action
    mishap: why EC2 ends each new instance      repeats: the code with which a repeated launch is refused
    """

    def __init__(self, rack: Rack, moto_port: int) -> None:
        self.rack, self.moto_port = rack, moto_port
        self.lock = threading.RLock()
        self.faults: dict[str, Any] = {}
        self.dice = random.Random(0)
        self.counts: Counter[str] = Counter()
        self.tokens: dict[str, tuple[Query, Answer]] = {}
        self.launches: dict[str, tuple[float, Query]] = {}
        self.unplugged: dict[str, float] = {}
        self.types_alive: dict[str, str] = {}
        self.machines: dict[str, Machine] = {}
        self.mishaps: dict[str, str] = {}
        self.allowed = allowed_actions()

    def moto(self, query: Query, account: str = "123456789012") -> Answer:
        headers = {
            "Authorization": "AWS4-HMAC-SHA256 Credential=testing/20200101/us-east-1/ec2/aws4_request",
            "Content-Type": "application/x-www-form-urlencoded",
            "x-moto-account-id": account,
        }
        connection = http.client.HTTPConnection("127.0.0.1", self.moto_port)
        connection.request("POST", "/", urllib.parse.urlencode({"Version": "2016-11-15"} | query), headers)
        response = connection.getresponse()
        return response.status, response.read()

    def use_up(self, fault: str) -> bool:
        left: int = self.faults.get(fault, 0)
        self.faults[fault] = max(0, left - 1)
        return left > 0

    def is_hidden(self, instance: str) -> bool:
        hidden_s: float = self.faults.get("hidden_s", 0)
        return instance in self.launches and time.monotonic() - self.launches[instance][0] < hidden_s

    def answer(self, query: Query, key: str) -> Answer:
        action = query["Action"]
        self.counts[action] += 1
        if action not in self.allowed:
            return refusal(403, "UnauthorizedOperation", "You are not authorized to perform this operation.")
        if self.faults.get("expired"):
            return refusal(400, "RequestExpired", "Request has expired.")
        if self.faults.get("throttled") == action or (self.faults.get("throttle") and self.dice.random() < 0.5):
            self.counts["throttled"] += 1
            return refusal(503, "RequestLimitExceeded", "Request limit exceeded.")
        if key == "another-account":
            return self.moto(query, "222222222222")
        if action == "RunInstances":
            return self.run_instances(query)
        if action == "DescribeInstances":
            return self.describe_instances(query)
        named = [value for name, value in query.items() if name.startswith("InstanceId.")]
        if hidden := ", ".join(filter(self.is_hidden, named)):
            self.counts["not_found"] += 1
            return refusal(400, "InvalidInstanceID.NotFound", f"The instance IDs '{hidden}' do not exist")
        return self.carry_out(query)

    def carry_out(self, query: Query) -> Answer:
        status, body = self.moto(query)
        if status == 200 and query["Action"] in ("TerminateInstances", "StopInstances"):
            for instance in instances_in(ElementTree.fromstring(body)):
                self.unplug(field(instance, "instanceId"))
        return status, body

    def unplug(self, name: str) -> None:
        self.types_alive.pop(name, None)
        self.unplugged.setdefault(name, time.monotonic())
        if machine := self.machines.pop(name, None):
            machine.destroy()

    def describe_instances(self, query: Query) -> Answer:
        self.counts["later_pages"] += "NextToken" in query
        status, body = self.moto(query | {"MaxResults": str(RESERVATIONS_A_PAGE)})
        document = ElementTree.fromstring(body)
        for group in document.findall(".//{*}instancesSet"):
            group[:] = [item for item in group if not self.is_hidden(field(item, "instanceId"))]
        for item in instances_in(document):
            if time.monotonic() < self.unplugged.get(field(item, "instanceId"), 0) + SHUTTING_DOWN_S:
                for state in item.findall("{*}instanceState/{*}name"):
                    state.text = "shutting-down"
            if mishap := self.mishaps.get(field(item, "instanceId")):
                item.findall("{*}stateReason/{*}message")[0].text = mishap
        return status, self.only_loopback(document)

    @staticmethod
    def only_loopback(document: ElementTree.Element) -> bytes:
        for name in ("ipAddress", "privateIpAddress"):
            for address in document.findall(f".//{{*}}{name}"):
                assert not address.text or ipaddress.ip_address(address.text).is_loopback, address.text
        return bytes(ElementTree.tostring(document))

    def run_instances(self, query: Query) -> Answer:
        token, kind = query["ClientToken"], query["InstanceType"]
        if token in self.tokens:
            self.counts["repeated_tokens"] += 1
            if code := self.faults.get("repeats"):
                return refusal(400, code, "The token was used before.")
            first, answer = self.tokens[token]
            return answer if first == query else refusal(400, "IdempotentParameterMismatch", "The arguments differ.")
        user_data = base64.b64decode(query["UserData"])
        if len(user_data) > 16384 or len(token) > 64:
            return refusal(400, "InvalidParameterValue", "The user data or the client token is too long.")
        room = self.faults.get("capacity", {}).get(kind, 10**6) - list(self.types_alive.values()).count(kind)
        count = min(room, int(query["MaxCount"]))
        if count < int(query["MinCount"]):
            return refusal(500, "InsufficientInstanceCapacity", "Insufficient capacity.")
        status, body = self.moto(query | {"MinCount": str(count), "MaxCount": str(count)})
        if status != 200:
            return status, body
        document = ElementTree.fromstring(body)
        self.tokens[token] = query, (status, self.only_loopback(document))
        for instance in instances_in(document):
            name = field(instance, "instanceId")
            self.launches[name], self.types_alive[name] = (time.monotonic(), query), kind
            if mishap := self.faults.get("mishap"):
                self.mishaps[name] = mishap
                self.carry_out({"Action": "TerminateInstances", "InstanceId.1": name})
            elif not self.use_up("duds"):
                variables = {"SKEW": str(self.faults["skews"].pop(0))} if self.faults.get("skews") else {}
                self.machines[name] = Machine(
                    self.rack, name, field(instance, "privateIpAddress"), variables, user_data
                )
        return self.tokens[token][1]

    def obey_shutdowns(self) -> None:
        while True:
            time.sleep(0.1)
            with self.lock:
                for name in [name for name, machine in self.machines.items() if machine.wants_off()]:
                    ends = self.launches[name][1].get("InstanceInitiatedShutdownBehavior") == "terminate"
                    self.counts["shut_down"] += 1
                    self.carry_out({"Action": "TerminateInstances" if ends else "StopInstances", "InstanceId.1": name})

    def control(self, path: str, request: dict[str, Any]) -> Any:
        if path == "/faults":
            self.faults = request
        elif path == "/unplug":
            self.unplug(request["name"])
        elif path == "/host":
            address = request.pop("address")
            machine = self.machines[address] = Machine(self.rack, address, address, request)
            with (self.rack.folder / "known_hosts").open("a") as known_hosts:
                known_hosts.write(f"[{address}]:{self.rack.ssh_port} {machine.host_key}")
        elif path == "/ec2":
            status, body = self.carry_out(request)
            assert status == 200, body
            return body.decode()
        elif path == "/state":
            requests = [query for query, _ in self.tokens.values()]
            return {"counts": self.counts, "launched": len(self.launches), "requests": requests}
        return None


def serve(cloud: Cloud, port: int, binary: str) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_: Any) -> None:
            pass

        def reply(self, status: int, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            # Tests kill callers in mid-call.
            with contextlib.suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(body)

        def do_GET(self) -> None:
            self.reply(200, f'#!/bin/sh\nexec {binary} "$@"\n'.encode())

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            if self.path != "/":
                with cloud.lock:
                    return self.reply(200, json.dumps(cloud.control(self.path, json.loads(body))).encode())
            query = dict(urllib.parse.parse_qsl(body))
            key = re.findall("Credential=([^/]*)", self.headers["Authorization"])[0]
            is_launch = query["Action"] == "RunInstances"
            with cloud.lock:
                answer = cloud.answer(query, key)
                if is_launch and cloud.use_up("drop"):
                    return None
            if is_launch and cloud.faults.get("withhold"):
                self.rfile.read()
                return None
            return self.reply(*answer)

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)


def main() -> None:
    folder, port, binary, *moto_port = sys.argv[1:]
    # These stand for an instance profile.
    aws = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_EC2_METADATA_DISABLED": "true"}
    aws |= {"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing"}
    cloud = Cloud(Rack(Path(folder), int(port) + 1, aws), int(moto_port[0]) if moto_port else 0)
    for work in (serve(cloud, int(port), binary).serve_forever, cloud.obey_shutdowns):
        threading.Thread(target=work, daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()
    with cloud.lock:
        for name in list(cloud.machines):
            cloud.unplug(name)


if __name__ == "__main__":
    main()

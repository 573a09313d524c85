"""A stand-in for the external metrics API. Usage: metrics.py DIR PORT

A metric is the quantity in DIR/metrics/NAMESPACE.NAME, such as 40 or 1500m, or what that file prints if it is
executable. Without a value the metric fails, so replace a file by renaming.
"""

import json
import os
import re
import ssl
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

DIR = Path(sys.argv[1])
API = "external.metrics.k8s.io/v1beta1"


def read(path: Path) -> str:
    if os.access(path, os.X_OK):
        return subprocess.run([path], stdout=subprocess.PIPE, text=True, check=False).stdout.strip()
    return path.read_text().strip() if path.exists() else ""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == f"/apis/{API}":
            resource = {"name": "metrics", "namespaced": True, "kind": "ExternalMetricValueList", "verbs": ["get"]}
            self.reply(200, kind="APIResourceList", groupVersion=API, resources=[resource])
        elif not (match := re.fullmatch(rf"/apis/{API}/namespaces/([\w-]+)/(\w[\w.-]*)", path)):
            self.reply(404, kind="Status", status="Failure", code=404, reason="NotFound")
        elif value := read(DIR / "metrics" / f"{match[1]}.{match[2]}"):
            now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            item: Any = {"metricName": match[2], "metricLabels": {}, "timestamp": now, "value": value}
            self.reply(200, apiVersion=API, kind="ExternalMetricValueList", metadata={}, items=[item])
        else:
            self.reply(500, kind="Status", status="Failure", code=500, message=f"no value for {match[2]}")

    def reply(self, http_code: int, **fields: Any) -> None:
        body = json.dumps({"apiVersion": "v1", **fields}).encode()
        self.send_response(http_code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(DIR / "cert.pem", DIR / "key.pem")
server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler)
server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()

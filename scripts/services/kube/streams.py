"""What the API server asks of a kubelet for `kubectl logs` and `kubectl exec`."""

import base64
import hashlib
import json
import ssl
import threading
from collections.abc import Callable
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from .container import Container

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
Query = dict[str, list[str]]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    # A pod's containers so far, by its namespace and name.
    find: Callable[[str, str], list[Container]]

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        _, verb, namespace, pod, _ = url.path.split("/")
        query = parse_qs(url.query)
        containers = Handler.find(namespace, pod)[: -1 if "previous" in query else None]
        self.close_connection = True
        if not containers:
            self.send_error(400, "the container is waiting to start")
        elif verb == "exec":
            self.execute(containers[-1], query)
        else:
            self.send_log(containers[-1], query)

    def send_log(self, container: Container, query: Query) -> None:
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        since = datetime.fromisoformat(query.get("sinceTime", ["1970-01-01T00:00:00Z"])[0])
        for at, line in container.log("follow" in query):
            if at >= since:
                stamp = at.strftime("%Y-%m-%dT%H:%M:%S.%f000Z ").encode() if "timestamps" in query else b""
                self.wfile.write(b"%x\r\n%b\r\n" % (len(stamp + line), stamp + line))
        self.wfile.write(b"0\r\n\r\n")

    def execute(self, container: Container, query: Query) -> None:
        accept = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode()).digest()
        self.send_response(101)
        self.send_header("Connection", "Upgrade")
        self.send_header("Upgrade", "websocket")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(accept).decode())
        self.send_header("Sec-WebSocket-Protocol", "v5.channel.k8s.io")
        self.end_headers()
        ran = container.execute(query["command"])
        causes = [{"reason": "ExitCode", "message": str(ran.returncode)}]
        failure = {"status": "Failure", "reason": "NonZeroExitCode", "details": {"causes": causes}}
        status = json.dumps(failure if ran.returncode else {"status": "Success"}).encode()
        for channel, data in enumerate([ran.stdout, ran.stderr, status], 1):
            for start in range(0, len(data), 100):
                piece = data[start : start + 100]
                self.wfile.write(bytes([0x82, len(piece) + 1, channel]) + piece)
        self.wfile.write(b"\x88\x02\x03\xe8")
        self.rfile.read(1)


def serve(folder: Path, port: int, find: Callable[[str, str], list[Container]]) -> None:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "cert.pem")
    tls.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    tls.verify_mode = ssl.CERT_REQUIRED
    Handler.find = find
    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()

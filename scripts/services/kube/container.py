"""A command in namespaces of its own for processes and the host name, with this machine's files and network."""

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

AS_ROOT = ["--map-root-user"] if os.geteuid() else []
ALONE = 'hostname "$0" && exec "$@"'
BESIDE_INIT = 'hostname "$0" || exit; "$@" & wait $!'


def first_child(parent: int) -> int | None:
    for stat in sorted(Path("/proc").glob("[0-9]*/stat"), key=lambda path: int(path.parent.name)):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == parent:
                return int(stat.parent.name)
    return None


class Container:
    """As in a real one, the command is process 1 unless it `has_init`, and all ends with it."""

    def __init__(
        self, command: list[str], env: dict[str, str], home: Path, has_init: bool, on_exit: Callable[[], None]
    ) -> None:
        unshare = ["unshare", *AS_ROOT, "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        words = [*unshare, "sh", "-c", BESIDE_INIT if has_init else ALONE, env["HOSTNAME"], *command]
        self.env, self.has_init, self.on_exit = env, has_init, on_exit
        self.lines: list[tuple[datetime, bytes]] = []
        self.exit_code: int | None = None
        self.changed = threading.Condition()
        self.process = subprocess.Popen(
            words, env=env, cwd=home, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
        )
        threading.Thread(target=self.read, daemon=True).start()

    def read(self) -> None:
        for line in self.process.stdout or []:
            with self.changed:
                self.lines.append((datetime.now(UTC), line))
                self.changed.notify_all()
        code = self.process.wait()
        with self.changed:
            self.exit_code = code if code >= 0 else 128 - code
            self.changed.notify_all()
        self.on_exit()

    def log(self, follows: bool) -> Iterator[tuple[datetime, bytes]]:
        sent = 0
        while True:
            with self.changed:
                while follows and sent == len(self.lines) and self.exit_code is None:
                    self.changed.wait()
                new = self.lines[sent:]
            if not new:
                return
            sent += len(new)
            yield from new

    def init(self) -> int | None:
        return first_child(self.process.pid) if self.exit_code is None else None

    def terminate(self) -> None:
        init = self.init()
        if target := first_child(init) if init and self.has_init else init:
            with contextlib.suppress(ProcessLookupError):
                os.kill(target, signal.SIGTERM)

    def kill(self) -> None:
        self.process.kill()

    def execute(self, command: list[str]) -> subprocess.CompletedProcess[bytes]:
        if not (init := self.init()):
            return subprocess.CompletedProcess(command, 1, b"", b"the container is not running")
        user = ["--user", "--preserve-credentials"] if AS_ROOT else []
        enter = ["nsenter", "--target", str(init), *user, "--uts", "--pid", "--mount", "--"]
        return subprocess.run([*enter, *command], env=self.env, capture_output=True, check=False)

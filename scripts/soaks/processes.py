"""Finds and ends the processes that a soak has started, by a mark in their environment."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SOAK_MARK = "EPUMGMT_SOAK"


def processes_with(variable: str, value: Path) -> dict[int, list[str]]:
    """The arguments of the processes that have this in their environment, by their ids."""
    found, mark = {}, f"{variable}={value}\0".encode()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb", buffering=0) as environment:
            if mark in environment.readall():
                found[int(pid)] = Path(f"/proc/{pid}/cmdline").read_text().split("\0")[:-1]
    return found


def kill(pid: int) -> bool:
    """Returns whether it was still there. A negative id is a group's."""
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
        return True
    return False


def kill_all_with(variable: str, value: Path, spare: str | None = None) -> None:
    while doomed := [pid for pid, words in processes_with(variable, value).items() if words[:1] != [spare]]:
        for pid in doomed:
            kill(pid)
        time.sleep(0.05)


@contextmanager
def leaving_no_process(root: Path) -> Iterator[None]:
    """All that is started meanwhile inherits a mark, by which a guard ends it once this script ends or is killed."""
    alive, held = os.pipe()
    if (guard := os.fork()) == 0:
        try:
            os.setsid()
            os.close(held)
            os.read(alive, 1)
            kill_all_with(SOAK_MARK, root)
        finally:
            os._exit(0)
    os.environ[SOAK_MARK] = str(root)
    try:
        yield
    finally:
        os.close(held)
        os.waitpid(guard, 0)

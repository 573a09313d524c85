"""Finds and ends the processes that a soak has started, by a mark in their environment."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def processes_with(variable: str, value: Path) -> dict[int, str]:
    """The command lines of the processes that have this in their environment, by their ids."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"{variable}={value}".encode() in (process / "environ").read_bytes().split(b"\0"):
                found[int(process.name)] = (process / "cmdline").read_text().replace("\0", " ")
    return found


def kill_all_with(variable: str, value: Path, spare: str | None = None) -> None:
    while doomed := [pid for pid, line in processes_with(variable, value).items() if line.split(" ")[0] != spare]:
        for pid in doomed:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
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
            kill_all_with("EPUMGMT_SOAK", root)
        finally:
            os._exit(0)
    os.environ["EPUMGMT_SOAK"] = str(root)
    try:
        yield
    finally:
        os.close(held)
        os.waitpid(guard, 0)

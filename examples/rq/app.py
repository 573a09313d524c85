"""A job for RQ. It keeps its own account in naps.log."""

import time

from rq import get_current_job


def note(what: str, job: int) -> None:
    with open("naps.log", "a") as log:
        log.write(f"{what} {job} {time.time():.3f}\n")


def nap(job: int, seconds: float, fails: int = 0) -> None:
    """Sleeps. Its first `fails` attempts then fail."""
    note("start", job)
    time.sleep(seconds)
    current = get_current_job()
    if current and current.meta.get("failures", 0) < fails:
        current.meta["failures"] = current.meta.get("failures", 0) + 1
        current.save_meta()  # type: ignore[no-untyped-call]
        note("fail", job)
        raise RuntimeError("a bad dream")
    note("end", job)

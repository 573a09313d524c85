"""A Celery app to try epumgmt on. It knows nothing of epumgmt, and keeps its own account of its tasks in naps.log."""

import os
import time

from celery import Celery, Task

app = Celery("app")
app.conf.task_acks_late = "ACKS_LATE" in os.environ
app.conf.task_reject_on_worker_lost = "REJECT_ON_WORKER_LOST" in os.environ
app.conf.broker_heartbeat = int(os.environ.get("HEARTBEAT", "120"))
app.conf.broker_transport_options = {"visibility_timeout": int(os.environ.get("VISIBILITY_TIMEOUT", "3600"))}


def note(what: str, job: int) -> None:
    with open("naps.log", "a") as log:
        log.write(f"{what} {job} {time.time():.3f}\n")


@app.task(bind=True, max_retries=2, default_retry_delay=1)  # type: ignore[untyped-decorator]
def nap(task: Task, job: int, seconds: float, fails: int = 0) -> None:
    """Sleeps. Its first `fails` attempts then fail."""
    note("start", job)
    time.sleep(seconds)
    if task.request.retries < fails:
        note("fail", job)
        raise task.retry(exc=RuntimeError("a bad dream"))
    note("end", job)

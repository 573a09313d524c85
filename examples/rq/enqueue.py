"""Enqueues each of epumgmt's jobs with RQ's own client. The argument is how often a job that fails is retried."""

import json
import os
import sys

from redis import Redis
from rq import Queue, Retry

queue = Queue(os.environ["EPUMGMT_QUEUE"], connection=Redis.from_url(os.environ["EPUMGMT_BROKER_URL"]))
retry = Retry(max=int(sys.argv[1])) if sys.argv[1:] else None
for job in map(json.loads, sys.stdin):
    queue.enqueue(job["task"], args=job["args"], kwargs=job["kwargs"], job_id=job["key"], retry=retry)

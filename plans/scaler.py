#!/usr/bin/env python3
"""A scaler for the `command` policy: a slot for every job, and one spare worker while there are jobs."""

import json
import math
import sys

for line in sys.stdin:
    question = json.loads(line)
    jobs = question["waiting"] + question["running"]
    size = math.ceil(jobs / question["slots"]) + 1 if jobs else 0
    # The answer depends on nothing but the load, so a simulation need not ask again until that changes.
    print(json.dumps({"size": size, "quiet_s": 86400}), flush=True)

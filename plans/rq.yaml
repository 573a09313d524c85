# Your own RQ workers, fed by RQ's client. As it stands, it runs the app in examples/rq.
queue:
  type: command
  command: python3 enqueue.py
  url: redis://127.0.0.1:6379/0
  name: epumgmt-test
controller:
  policy: {type: preserve-n, n: 2}
worker:
  framework: rq
  command: rq worker "$EPUMGMT_QUEUE"
job:
  task: app.nap
  args: ["${job.id}", "${job.seconds}"]

# Your own Celery workers. As it stands, it runs the app in examples/celery.
queue:
  type: amqp                  # or redis, or sqs
  # url: amqp://user:PASSWORD@broker.example.org/%2f    # default: AMQP_URL, else localhost
  name: epumgmt-test          # the workers are pointed at it, and leave the app's own queue alone
  # visibility_timeout: 1h    # on redis and sqs: what the workers are set to
pool:
  type: local
  slots: 1                    # the worker's concurrency
controller:
  policy: {type: preserve-n, n: 2}
worker:
  framework: celery
  command: celery -A app worker -c 1
  grace: 30s                  # from SIGTERM to SIGKILL
  ack: early                  # for simulations: `late` if the app sets task_acks_late
  prefetch: 4                 # likewise: worker_prefetch_multiplier
job:
  task: app.nap
  args: ["${job.id}", "${job.seconds}"]

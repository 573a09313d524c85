# Your own Sidekiq workers, fed by Sidekiq's client. As it stands, it runs the app in examples/sidekiq.
queue:
  type: command
  command: ruby enqueue.rb
  url: redis://127.0.0.1:6379/0
  name: epumgmt-test
pool:
  slots: 1                    # the worker's concurrency
controller:
  policy: {type: preserve-n, n: 2}
worker:
  framework: sidekiq
  command: sidekiq -r ./app.rb -c 1 -q "$EPUMGMT_QUEUE"
job:
  task: Nap
  args: ["${job.id}", "${job.seconds}"]

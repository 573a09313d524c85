# A worker of your own making, known by what it prints. As it stands, it runs the one in examples/ruby.
queue:
  type: redis                 # or amqp, or sqs
  url: redis://127.0.0.1:6379/0
controller:
  policy: {type: preserve-n, n: 2}
worker:
  command: ruby consumer.rb
  ack: early                  # it pops a job before it runs it
  patterns:
    ready: 'listening'
    started: 'start (?<job>\d+)'
    completed: 'end (?<job>\d+)'
    failed: 'error (?<job>\d+)'
job:
  message: '{"id": ${job.id}, "sleep": ${job.seconds}}'

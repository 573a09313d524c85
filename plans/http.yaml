# Jobs are submitted over HTTP to `epumgmt work-producer`, which puts them on RabbitMQ.
queue:
  type: http
  url: http://127.0.0.1:8001
  # broker_url: amqp://user:PASSWORD@broker.example.org/%2f    # default: AMQP_URL, else localhost
pool:
  type: local
controller:
  policy: {type: preserve-n, n: 4}

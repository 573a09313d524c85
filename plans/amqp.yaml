# Local workers that take their jobs from RabbitMQ.
queue:
  type: amqp
  # url: amqps://user:PASSWORD@broker.example.org/%2f    # default: AMQP_URL, else localhost
  # ca_file: ca.pem
  kind: classic             # or quorum
  consumer_timeout: 30m     # as set on the broker
pool:
  type: local
controller:
  policy: {type: preserve-n, n: 4}

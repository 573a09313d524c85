# KEDA on a RabbitMQ queue, as it is often first set up: it sees only ready messages, and a pod that is scaled away
# is killed. Long jobs never finish. docs/guides/keda.md finds out why, from a manifest.
pool:
  boot: 20s
  price_per_hour: 0.096
controller:
  scale_in: kill
  policy:
    type: keda
    metric: waiting
    target: 5
    max: 20

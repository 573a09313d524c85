# What a bare `epumgmt run` does: four local workers, held at four by the controller.
queue:
  type: embedded
pool:
  type: local
  boot: uniform:15s:30s
  price_per_hour: 0.096
controller:
  interval: 5s
  restart_after: 60s
  policy: {type: preserve-n, n: 4}
checks:
  p95_wait: 10m
  max_cost: 0.25

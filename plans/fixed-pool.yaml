# Six workers, each replaced when it dies.
pool:
  boot: 30s
  price_per_hour: 0.096
controller:
  interval: 5s
  restart_after: 30s
  policy: {type: preserve-n, n: 6}

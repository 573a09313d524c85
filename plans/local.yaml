# Worker processes on this machine. Nothing else has to be installed.
queue:
  type: embedded
pool:
  type: local
  slots: 1                  # jobs per worker at a time
  boot: 0s                  # added start-up time
  price_per_hour: 0.096
  max_lifetime: 12h         # real time; then every worker ends itself
controller:
  interval: 1s
  restart_after: 5s         # outage after KILL_CONTROLLER
  policy: {type: preserve-n, n: 4}
checks:                     # beside the defaults: nothing lost, unfinished, failed or leaked
  max_cost: 2.50

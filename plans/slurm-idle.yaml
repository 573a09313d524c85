# Slurm's power saving, as cloud clusters use it: a node resumes for a waiting job, and goes after 2m without one.
pool:
  boot: 90s
  price_per_hour: 0.096
controller:
  interval: 5s
  restart_after: 30s
  policy: {type: slurm-idle, idle_time: 2m, max: 10}

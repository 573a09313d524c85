# An EC2 Auto Scaling group that tracks the backlog per instance: 2m of delay over 1m jobs is a target of 2.
pool:
  boot: 60s
  price_per_hour: 0.096
controller:
  interval: 5s
  restart_after: 30s
  policy: {type: aws-backlog, acceptable_delay: 2m, job_time: 1m, min: 2, max: 10}

# EPU's sensor engine: two workers more above 80% utilization, and one fewer below 30%.
pool:
  boot: 30s
  price_per_hour: 0.096
controller:
  interval: 5s
  restart_after: 30s
  policy:
    type: sensor
    metric: utilization
    scale_up_threshold: 80
    scale_up_by: 2
    scale_down_threshold: 30
    cooldown: 1m
    min: 2
    max: 10

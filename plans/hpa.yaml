# A Kubernetes Horizontal Pod Autoscaler that aims for one waiting or running job on each worker.
pool:
  boot: 20s
  price_per_hour: 0.096
controller:
  interval: 5s
  restart_after: 30s
  policy: {type: hpa, metric: jobs, target: 1, min: 2, max: 10}

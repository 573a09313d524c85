# Your own program decides. Run this from the folder that holds plans/, where the command finds its script.
pool:
  boot: 30s
  price_per_hour: 0.096
controller:
  interval: 5s
  policy:
    type: command
    command: python3 plans/scaler.py
    keep_running: true
    max: 10

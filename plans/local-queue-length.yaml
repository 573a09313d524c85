# Grows while more than two jobs wait, and shrinks while none does.
pool:
  type: local
  boot: 20s
  price_per_hour: 0.096
controller:
  interval: 5s
  policy: {type: queue-length, min: 1, max: 8, high_water: 2, low_water: 1}

# Sixteen nodes that four users share. docs/guides/flood.md replays workloads/flood.csv on them.
# CPU is in points, 100 to a core, and memory in MB.
nodes:
  - {count: 16, cpu: 400, memory: 16000}
users:                                    # `pools` enforces the guarantees, and `drf` the weights
  genomics: {cpu: 1600, memory: 64000}    # four nodes
  physics: {cpu: 2400, memory: 96000}     # six nodes
  chemistry: {cpu: 1600, memory: 64000}   # four nodes
  teaching: {}                            # no guarantee

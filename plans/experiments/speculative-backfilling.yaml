# Does speculative backfilling pay? See docs/guides/speculative-backfilling.md.
#   epumgmt experiment -p plans/experiments/speculative-backfilling.yaml
nodes: 10
seeds: 30
batch_size: 100                     # optional, like the next two; as the flags of those names
resubmit_factor: 1.5
steps: 127                          # of toptimal's search

jobs:
  - count: 70                       # large jobs
    submit: 0s                      # optional, as is margin
    walltime: truncnormal:1h:8h:4h:2h
    margin: uniform:1h:2h           # what masi adds to the true walltime
  - count: 30                       # small jobs
    submit: 10s
    walltime: truncnormal:6m:6h:1h:1h
    margin: uniform:30m:1h30m

widths: ["beta:2:2", full]
strategies: [toptimal, hpc, masi]

schedulers:                         # the first is the baseline; `simultaneous` is for fcfs, easy and conservative
  - {scheduler: reservation}
  - {scheduler: speculative}
  - {scheduler: fcfs, simultaneous: per-instant}
  - {scheduler: easy, simultaneous: per-instant}
  - {scheduler: easy, simultaneous: per-instant, order: smallest-area}
  - {scheduler: conservative, simultaneous: per-instant}
  - {scheduler: greedy}

nodes: 4
seeds: 1
steps: 7
batch_size: 5
resubmit_factor: 1.5
jobs: [{count: 6, submit: 10s, walltime: "truncnormal:1h:8h:4h:2h", margin: "uniform:1h:2h"}]
widths: ["beta:2:2"]
strategies: [toptimal, masi]
schedulers: [{scheduler: speculative}, {scheduler: easy, order: smallest-area}]

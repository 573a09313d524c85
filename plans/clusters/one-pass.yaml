# A full cluster at the moment when physics submits a job: epumgmt pools -f plans/clusters/one-pass.yaml
strategy: classic
nodes:
  - {count: 4, cpu: 100, memory: 1000}
users:
  physics: {cpu: 300, memory: 3000}
  genomics: {cpu: 100, memory: 1000}
  teaching: {}
jobs:                                     # cpu and memory are for each task
  - {id: align, user: genomics, priority: 10, uptime: 2h, cpu: 100, memory: 1000, running: true}
  - {id: index, user: genomics, priority: 20, uptime: 1h, cpu: 100, memory: 1000, running: true}
  - {id: lab, user: teaching, uptime: 20m, cpu: 100, memory: 1000, running: true}
  - {id: beam, user: physics, priority: 10, uptime: 5m, cpu: 100, memory: 1000, running: true}
  - {id: lattice, user: physics, priority: 20, tasks: 2, cpu: 100, memory: 1000}

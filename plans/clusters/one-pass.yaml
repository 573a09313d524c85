# A full cluster at the moment when physics submits a job: epumgmt pools -f plans/clusters/one-pass.yaml
strategy: classic
nodes:
  - {count: 4, cpu: 100, memory: 1000}
users:
  physics: {cpu: 300, memory: 3000}
  genomics: {cpu: 100, memory: 1000}
  teaching: {}
# A job needs an id and a user. The other keys, with their defaults:
#   priority: 29     smaller matters more
#   uptime: 0        since its submission
#   tasks: 1         placed all or none
#   cpu, memory      of each task: the file's `task`, or Storm's 10 and 128
#   running: false
#   nodes            a running job's node for each task, counted from 1: first fit, largest tasks first
jobs:
  - {id: align, user: genomics, priority: 10, uptime: 2h, cpu: 100, memory: 1000, running: true}
  - {id: index, user: genomics, priority: 20, uptime: 1h, cpu: 100, memory: 1000, running: true}
  - {id: lab, user: teaching, uptime: 20m, cpu: 100, memory: 1000, running: true}
  - {id: beam, user: physics, priority: 10, uptime: 5m, cpu: 100, memory: 1000, running: true}
  - {id: lattice, user: physics, priority: 20, tasks: 2, cpu: 100, memory: 1000}

# An existing Slurm cluster. It needs no admin rights, and touches only the run's own jobs.
queue:
  type: slurm
  # host: login.example.org   # run Slurm's commands there, through your ssh configuration
  # name: debug               # the partition
  # account: physics
  # flags: [--qos=low, --mem=100M]
  poll: 5s
pool:
  type: external
controller:
  policy: {type: external}

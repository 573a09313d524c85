# An existing Torque cluster. It needs no admin rights, and touches only the run's own jobs.
queue:
  type: torque
  # host: head.example.org    # run Torque's commands there, through your ssh configuration
  # name: batch               # the queue
  # account: physics
  # flags: [-l, mem=100mb]
  # torque_home: /var/spool/torque
  poll: 5s
pool:
  type: external
controller:
  policy: {type: external}

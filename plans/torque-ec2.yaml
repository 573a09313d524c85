# EC2 instances that join your Torque server while jobs wait, as in the original EPU experiments.
queue:
  type: torque
  host: epu@head.example.org            # a Torque manager, but not root, which qsub refuses
  name: batch                           # keep one node declared, even a dead one, or pbs_sched deletes jobs
pool:
  type: ec2
  region: us-east-1
  image: ami-0123456789abcdef0          # with pbs_mom, trqauthd running, the server's name, and the account above
  instance_type: t3.small
  slots: 2                              # each node's np
  subnet: subnet-0123456789abcdef0      # the server must resolve its hosts' names, and have their root as a manager
  security_groups: [sg-0123456789abcdef0]   # must let in this machine's SSH, and the head node
  key: my-key
  ssh: {user: admin, identity_file: ~/.ssh/my-key.pem, sudo: true}   # pbs_mom runs as root
  price_per_hour: 0.03
  max_nodes: 10
  max_lifetime: 2h
controller:
  interval: 5s
  policy: {type: torque-on-demand, terminate_after: 5m}

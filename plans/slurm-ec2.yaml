# EC2 instances that join your Slurm cluster as dynamic nodes while there is work, and leave it afterwards.
queue:
  type: slurm
  host: root@head.example.org           # an account that may submit jobs and run `scontrol update`
  name: cloud                           # a partition with Nodes=ALL; slurm.conf needs MaxNodeCount
pool:
  type: ec2
  region: us-east-1
  image: ami-0123456789abcdef0          # with slurmd, munge running on the cluster's key, and its slurm.conf
  instance_type: t3.small
  slots: 2                              # each node's CPUs
  subnet: subnet-0123456789abcdef0
  security_groups: [sg-0123456789abcdef0]   # must let in this machine's SSH, and the head node
  key: my-key
  ssh: {user: admin, identity_file: ~/.ssh/my-key.pem, sudo: true}   # slurmd runs as root
  price_per_hour: 0.03
  max_nodes: 10
  max_lifetime: 2h
controller:
  interval: 5s
  policy: {type: slurm-idle, idle_time: 2m}

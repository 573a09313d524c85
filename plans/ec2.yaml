# Workers on EC2 that take their jobs from a RabbitMQ that you already have.
queue:
  type: amqp
  url: amqps://user:PASSWORD@broker.example.org/%2f   # as both this machine and the instances reach it
pool:
  type: ec2
  region: us-east-1
  image: ami-0123456789abcdef0          # any Linux image with cloud-init
  instance_type: [t3.small, t3a.small]  # tried in order
  market: on-demand                     # or spot
  subnet: subnet-0123456789abcdef0
  security_groups: [sg-0123456789abcdef0]             # must let this machine's SSH in
  key: my-key
  ssh: {user: admin, identity_file: ~/.ssh/my-key.pem}
  # binary: {copy: epumgmt-static}      # default: this very binary is copied
  tags: {project: scaling-test}
  price_per_hour: 0.03                  # of the dearest type; look up your region's
  max_nodes: 10                         # never more instances than this
  max_lifetime: 2h                      # then every instance ends itself
controller:
  interval: 5s
  policy: {type: preserve-n, n: 4}
checks:
  max_cost: 1.00

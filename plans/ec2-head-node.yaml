# A head node on EC2 with RabbitMQ, and then workers that take their jobs from it.
services:
  - head:
      ec2: {instance_type: t3.medium, price_per_hour: 0.05}
      boot: |
        sudo apt-get update -q
        sudo DEBIAN_FRONTEND=noninteractive apt-get install -qy rabbitmq-server
      ready: sudo rabbitmq-diagnostics -q check_port_connectivity
  - broker:
      beside: head
      attributes:
        url: amqp://epumgmt:${run.secret}@${.hostname}/%2f
      boot: |
        echo "${run.secret}" | sudo rabbitmqctl add_user epumgmt
        sudo rabbitmqctl set_permissions epumgmt '.*' '.*' '.*'
queue:
  type: amqp
  url: ${broker.url}
pool:
  type: ec2
  region: us-east-1
  image: ami-0123456789abcdef0          # Debian or Ubuntu, for the commands above
  instance_type: t3.small
  subnet: subnet-0123456789abcdef0
  security_groups: [sg-0123456789abcdef0]   # must let in port 22 from this machine, and 5672 from it and the group
  address: private                      # AMQP is not encrypted here, so drive the run from inside the VPC or a VPN
  key: my-key
  ssh: {user: admin, identity_file: ~/.ssh/my-key.pem}
  price_per_hour: 0.03
  max_nodes: 10
  max_lifetime: 2h                      # of the head node too
controller:
  # service: head                       # run the controller there; see docs/reference/services.md
  interval: 5s
  policy: {type: preserve-n, n: 4}

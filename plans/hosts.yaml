# Workers on your own machines, reached over SSH, that take their jobs from RabbitMQ.
queue:
  type: amqp
  url: amqp://user:PASSWORD@broker.example.org/%2f    # as both this machine and the hosts reach it
pool:
  type: hosts
  hosts: [node1.example.org, node2.example.org]       # whatever `ssh HOST` reaches without a question
  workers_per_host: 2
  # binary: {copy: epumgmt-static}                    # default: this very binary is copied
  max_lifetime: 12h
controller:
  policy: {type: preserve-n, n: 4}

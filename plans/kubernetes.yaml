# Your manifests, simulated or run on a Kubernetes cluster. A run makes their objects, and removes them again.
queue:
  type: amqp                # the broker's URL, as this machine reaches it, comes from AMQP_URL
  name: epumgmt-jobs        # the queue that the pods serve
pool:
  type: kubernetes
  context: YOUR-CONTEXT     # never taken from the current one
  namespace: load-test
  manifest: plans/kubernetes/worker.yaml    # your file or folder, for this example from epumgmt's source
  # deployment: NAME        # instead, to use one that exists
  boot: 20s                 # for simulations: how long a new pod takes
  price_per_hour: 0.096
controller:
  policy: {type: kubernetes}    # the manifest's autoscaler: the real one in a run, and our model of it in a simulation

# Tests an autoscaler of your own, here KEDA on Kubernetes. Its pods run `epumgmt worker --queue epumgmt-jobs`.
queue:
  type: amqp                # the broker's URL comes from AMQP_URL
  name: epumgmt-jobs
pool:
  type: external
  price_per_hour: 0.096
  list: >-
    kubectl get pods -l app=epumgmt-worker --field-selector=status.phase=Running
    --sort-by=.metadata.creationTimestamp --no-headers -o custom-columns=:metadata.name
  kill: kubectl delete pod "$1" --grace-period=0 --force
controller:
  policy: {type: external, min: 0}    # the replay starts once `min` workers have appeared
  restart_after: 60s
  kill: kubectl -n keda scale deployment keda-operator --replicas=0
  restart: kubectl -n keda scale deployment keda-operator --replicas=1

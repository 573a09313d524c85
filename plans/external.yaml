# Tests an autoscaler of your own through commands, here kubectl's. Its workers run `epumgmt worker --queue epumgmt-jobs`.
# Make that queue first: teardown deletes one that it made, and KEDA then keeps its pods. `starter-plan kubernetes` needs neither.
queue:
  type: amqp                # the broker's URL comes from AMQP_URL
  name: epumgmt-jobs
pool:
  type: external
  slots: 1                  # as the workers' --slots
  price_per_hour: 0.096
  list: |                   # the running pods that are not being deleted, oldest first
    pods=$(kubectl get pods -l app=epumgmt-worker --field-selector=status.phase=Running --no-headers \
      --sort-by=.metadata.creationTimestamp -o custom-columns=:metadata.name,:metadata.deletionTimestamp) &&
    echo "$pods" | awk '$2 == "<none>" {print $1}'
  kill: kubectl delete pod "$1" --grace-period=1 --wait=false    # with --force, the worker may be left to drain
controller:
  policy: {type: external, min: 0}    # the replay starts once `min` workers have appeared
  restart_after: 60s
  kill: kubectl -n keda scale deployment keda-operator --replicas=0
  restart: kubectl -n keda scale deployment keda-operator --replicas=1
checks:
  max_killed_without_fault: 0    # fails a scaler that takes workers away from under their jobs

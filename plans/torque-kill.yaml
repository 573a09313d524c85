# An existing Torque cluster whose nodes you may kill. A KILL ends everyone's jobs on the node.
queue:
  type: torque
  name: batch
  nodes: test[01-04]          # only these count as workers, and only these are killed
pool:
  type: external
  # $1 is the node. Torque reruns nothing by itself, and the node stays offline until `pbsnodes -c NODE`.
  kill: |
    set -ef
    sudo pbsnodes -o "$1"
    for job in $(pbsnodes "$1" | sed -n 's/^ *jobs = //p' | tr , '\n' | sed -n 's|.*/||p' | sort -u); do
      sudo qrerun -f "$job"
    done
controller:
  policy: {type: external, min: 1}
  restart_after: 60s
  kill: sudo systemctl kill --signal=KILL pbs_server
  restart: sudo systemctl restart pbs_server

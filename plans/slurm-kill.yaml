# An existing Slurm cluster whose nodes you may kill. A KILL ends everyone's jobs on the node.
queue:
  type: slurm
  name: test                  # the partition
  nodes: test[01-04]          # only these count as workers, and only these are killed
pool:
  type: external
  # $1 is the node. Slurm requeues its jobs, and it stays down until `scontrol update nodename=NODE state=resume`.
  kill: for state in drain down; do sudo scontrol update nodename="$1" state=$state reason=epumgmt || exit; done
controller:
  policy: {type: external, min: 1}
  restart_after: 60s
  kill: sudo systemctl kill --signal=KILL slurmctld
  restart: sudo systemctl restart slurmctld

# Each job runs a command instead of sleeping. Its output is kept under output/ in the run's folder.
pool:
  type: local
  slots: 2
job:
  command: head -c 1000000 /dev/urandom | cksum && echo "job $EPUMGMT_JOB_ID done"

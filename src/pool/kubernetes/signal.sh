# shellcheck shell=sh
# shellcheck disable=SC3013 # Every shell that images have knows -ef.
# Runs in a worker's container, and sends the signal $1 to the processes of the pod whose host name is $2.
# $3 lists the programs that may be a container's first process without being its worker.
read -r host </proc/sys/kernel/hostname
read -r first </proc/1/comm
if [ "$host" != "$2" ]; then
  echo "the pod has no host name of its own, so its processes cannot be told from its node's" >&2
  exit 1
fi
case " $3 " in
  *" $first "*) ;;
  *)
    if [ "$1" = STOP ] && [ /proc/1/ns/uts -ef /proc/$$/ns/uts ]; then
      echo "$first is the container's first process, which cannot be stopped; set shareProcessNamespace: true" >&2
      exit 1
    fi
    ;;
esac
# Twice, for children that were being started.
for _ in 1 2; do
  for process in /proc/[0-9]*; do
    if [ "$process" != /proc/$$ ] && [ "$process/ns/uts" -ef /proc/$$/ns/uts ]; then
      kill -s "$1" "${process#/proc/}" 2>/dev/null && [ "$process" != /proc/1 ] && reached=1
    fi
  done
done
[ -n "${reached:-}" ] || { echo "no process of the pod could be signalled" >&2; exit 1; }

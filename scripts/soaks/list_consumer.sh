#!/bin/bash
# A worker with no framework, which costs next to nothing to start. It pops `ID SECONDS` from a Redis list.
note() {
  echo "$1 $job $EPOCHREALTIME" >>naps.log
  echo "$1 $job"
}

address=${EPUMGMT_BROKER_URL#redis://}
address=${address%/*}
until exec 3<>"/dev/tcp/${address%:*}/${address##*:}"; do sleep 0.3; done
trap 'stopping=1' TERM
echo listening
while [[ -z ${stopping:-} ]]; do
  printf 'BRPOP %s 1\r\n' "$EPUMGMT_QUEUE" >&3
  read -r count <&3 || exit
  [[ $count == '*2'* ]] || continue
  for _ in 1 2 3 4; do read -r job seconds <&3 || exit; done
  note start
  if sleep "${seconds%$'\r'}"; then note end; else note fail; fi
done

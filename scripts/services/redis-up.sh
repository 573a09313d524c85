#!/bin/bash
# A Redis that keeps nothing on disk. Usage: [PASSWORD=...] redis-up.sh [DIR]; redis-up.sh down [DIR]
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
. "$(dirname "$0")/lib.sh"
default=${TMPDIR:-/tmp}/epumgmt-services/redis

if [[ ${1:-} == down ]]; then
  D=${2:-$default}
  stop redis
  [[ ! -f $D/env ]] || rm -rf "$D"
  exit
fi

D=${1:-$default}
port=${BASE_PORT:-25379}
mkdir -p "$(dirname "$D")"
mkdir "$D"
echo "export REDIS_URL=redis://${PASSWORD:+:$PASSWORD@}127.0.0.1:$port/0" >"$D/env"
spawn redis redis-server --bind 127.0.0.1 --port "$port" --dir "$D" --save '' --requirepass "${PASSWORD:-}"
wait_for 20 listening "$port"
echo "up in ${SECONDS}s: . $D/env"

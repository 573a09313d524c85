# What epumgmt does on another machine. It arrives on standard input, after the variables base (the machine's folder),
# run (the run's id) and about (its name and owner), and is followed by calls of these functions.
#
# A process has a file in locks/ with its start time and process id. The file is locked and is the process's standard
# input, so the lock lasts as long as the process, and an id is signalled only while it cannot be anyone else's.
# Whatever it starts inherits a mark, a variable and an open file, by which teardown finds it.
# shellcheck shell=sh disable=SC2154,SC2016
case $base in /*) ;; *) base=$PWD/$base ;; esac
dir=$base/$run mark=EPUMGMT_MARK=$run/${base##*/}/ kept=

fail() { printf '%s\n' "$*" >&2; exit 1; }
# The machine can never do it, so another try is pointless.
unfit() { printf '%s\n' "$*" >&2; exit 78; }
have() { command -v "$1" >/dev/null; }
alive() { [ -e "$1" ] && ! flock -n -s 6 6<"$1"; }

prepare() {
  for tool in flock setsid; do have $tool || unfit "it has no $tool command; install util-linux"; done
  (umask 077 && mkdir -p "$dir/logs" "$dir/locks") || unfit "cannot make $dir"
  printf '%s\n' "$about" >"$dir/about"
}

# put PATH TEXT
put() {
  (umask 077 && mkdir -p "$(dirname "$dir/$1")" && printf %s "$2" >"$dir/.$$" && mv "$dir/.$$" "$dir/$1") ||
    fail "cannot write $dir/$1"
}

# download URL SHA256
download() {
  [ ! -x "$dir/epumgmt" ] || return 0
  if have curl; then printf 'url = "%s"\n' "$1" | curl -fsSL --retry 3 -K - -o "$dir/.$$"
  elif have wget; then printf '%s\n' "$1" | wget -q -i - -O "$dir/.$$"
  else unfit "it has neither curl nor wget"
  fi || fail "the binary could not be downloaded"
  sum=$(sha256sum <"$dir/.$$")
  [ "${sum%% *}" = "$2" ] || unfit "the download's SHA-256 is ${sum%% *}, not the plan's $2"
  chmod +x "$dir/.$$" && mv "$dir/.$$" "$dir/epumgmt"
}

# try_binary PATH
try_binary() {
  have "$1" || unfit "$1 is not installed there"
  said=$("$1" --version 2>&1) ||
    unfit "the binary does not run there, on $(uname -sm): $said. It needs the machine's architecture, and either" \
      "its C library or static linking; scripts/build-static makes a static binary"
  "$1" keep-worker --help >/dev/null 2>&1 || unfit "$1 there is $said, older than this epumgmt; install the same one"
}

# start NAME TIME SEATS COMMAND...: prints what became of it. With SEATS above 0 it leases one, which all runs share.
# With $kept set the command is a keeper, which gives the id of its child in place of its own.
start() (
  name=$1 time=$2 seats=$3 lock=$dir/locks/$1
  shift 3
  exec 8<"$dir/about" && flock 8 && [ -e "$dir/about" ] || exit 1
  if alive "$lock"; then echo running; exit; elif [ -e "$lock" ]; then echo ended; exit; fi
  seat=0
  while [ "$seats" -gt 0 ]; do
    seat=$((seat + 1))
    [ $seat -le "$seats" ] || { echo full; exit; }
    exec 7>>"$base/.seat-$seat"
    if flock -n 7; then break; fi
  done
  echo "$time" >"$dir/.$$" && exec 9<"$dir/.$$" && flock 9 && mv "$dir/.$$" "$lock" || exit 1
  setsid sh -c '[ "$1" ] || echo $$ >>"$0"; export "$2"; shift 2; exec "$@"' "$lock" "$kept" "$mark" "$@" \
    <&9 8<&- 9<&- 5>>"$dir/mark" >>"$dir/logs/$name.log" 2>&1 &
  echo running
)

await() { flock -s 6 6<"$dir/locks/$1"; }

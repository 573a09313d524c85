# What epumgmt does on another machine. It arrives on standard input, after the variables base (the machine's folder),
# run (the run's id) and about (its name and owner), and is followed by calls of these functions.
#
# A process has a file in locks/ with its start time and process id. The file is locked and is the process's standard
# input, so the lock lasts as long as the process, and an id is signalled only while it cannot be anyone else's.
# shellcheck shell=sh disable=SC2154,SC2016
case $base in /*) ;; *) base=$PWD/$base ;; esac
dir=$base/$run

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
}

# start NAME TIME SEATS COMMAND...: prints what became of it. With SEATS above 0 it leases one, which all runs share.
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
  setsid sh -c 'echo $$ >>"$0"; exec "$@"' "$lock" "$@" <&9 8<&- 9<&- >>"$dir/logs/$name.log" 2>&1 &
  echo running
)

# Lets a name be started again.
forget() { alive "$dir/locks/$1" || rm -f "$dir/locks/$1"; }
await() { flock -s 6 6<"$dir/locks/$1"; }

living() {
  for lock in "$dir"/locks/*; do
    if alive "$lock"; then read -r time <"$lock"; echo "${lock##*/} $time"; fi
  done
}

# send NAME SIGNAL: TERM goes to the process alone, so that its jobs can finish, and others to its children too.
send() {
  alive "$dir/locks/$1" && { read -r time && read -r pid; } <"$dir/locks/$1" && [ "$pid" -gt 1 ] || return 0
  if [ "$2" = TERM ]; then kill -s TERM "$pid"; else kill -s "$2" -- "-$pid"; fi 2>/dev/null || true
}

# end NAME...
end() {
  for name; do send "$name" KILL; done
  for name; do
    tries=0
    while alive "$dir/locks/$name"; do
      [ $((tries += 1)) -le 300 ] || fail "something of $name survived SIGKILL"
      send "$name" KILL; sleep 0.05
    done
  done
}

# Ends the run's processes and removes its folder.
release() {
  [ -e "$dir/about" ] || return 0
  exec 8<"$dir/about" && flock 8
  # shellcheck disable=SC2046
  end $(living | cut -d' ' -f1)
  rm -rf "${base:?}/${run:?}"
}

# One line for each run that has a folder here: its id, its number of processes, and what it is about.
runs() {
  for dir in "$base"/*; do
    if [ -e "$dir/about" ]; then echo "${dir##*/} $(($(living | wc -l))) $(cat "$dir/about")"; fi
  done
}

# sizes ROOT FOLDER...
sizes() (
  cd "$dir/$1" 2>/dev/null || exit 0
  shift
  for folder; do [ ! -d "$folder" ] || find "$folder" -type f ! -name '.*' -exec wc -c {} +; done
  true
)

# piece PATH START LENGTH
piece() { tail -c "+$(($2 + 1))" "$dir/$1" | head -c "$3"; }
show() { cat "$dir/$1" 2>/dev/null || true; }

# outcome NAME: waits for a service's command, and prints the values that it gave.
outcome() {
  await "$1"
  status=$(show "$1.status")
  rm -f "$dir/$1.status"
  said=$(tail -n 5 "$dir/logs/$1.log")
  [ "$status" = 0 ] || fail "exit status ${status:-unknown}${said:+: $said}"
  show "$1.output"
}

# The functions that follow those of agent.sh over SSH. An instance's user data has no room or use for them.
# shellcheck shell=sh disable=SC2154,SC3013

# Lets a name be started again.
forget() { alive "$dir/locks/$1" || rm -f "$dir/locks/$1"; }

living() {
  for lock in "$dir"/locks/*; do
    if alive "$lock"; then read -r time <"$lock"; echo "${lock##*/} $time"; fi
  done
}

# send NAME SIGNAL: TERM and USR2 are requests, and go to the process alone; others go to its process group.
send() {
  lock=$dir/locks/$1 waits=0
  while alive "$lock" || return 0; ! { read -r time && read -r pid; } <"$lock"; do
    [ $((waits += 1)) -le 300 ] || fail "$1 has not started"
    sleep 0.05
  done
  # A child may keep the lock held after the id has passed to a stranger.
  [ "$pid" -gt 1 ] && { [ ! -e "/proc/$pid" ] || [ "/proc/$pid/fd/0" -ef "$lock" ]; } || return 0
  case $2 in TERM | USR2) kill -s "$2" "$pid" ;; *) kill -s "$2" -- "-$pid" ;; esac 2>/dev/null || true
}

# bearers [ID...]: the ids of the running processes that bear the run's mark or are named, and of their descendants.
bearers() {
  {
    for id; do echo "/proc/$id/"; done
    grep -lsF "$mark" /proc/[0-9]*/environ
    for file in /proc/[0-9]*/fd/5; do [ ! "$file" -ef "$dir/mark" ] || echo "$file"; done
    cat /proc/[0-9]*/stat 2>/dev/null
  } | awk -v me=$$ '
    /^\/proc/ { split($0, part, "/"); ours[part[3]]; next }
    { id = $1; sub(/.*\) /, ""); if ($1 != "Z" && id != me) parent[id] = $2 }
    END { for (id in parent) for (up = id; (up in parent) && hops[id]++ < 9999; up = parent[up]) if (up in ours) { print id; break } }'
}

# untouchable ID...: those that this user may not signal. The others' ids may soon be strangers', and are forgotten.
untouchable() { for id; do kill -0 "$id" 2>/dev/null || [ ! -e "/proc/$id" ] || echo "$id"; done; }

# Kills all that bears the run's mark. They are stopped first, so that none acts on another's death.
# shellcheck disable=SC2046,SC2086
sweep() {
  have awk || fail "without awk, what the run has left cannot be found"
  [ /proc/self -ef /proc/$$ ] || fail "without a /proc of its own, what the run has left cannot be found"
  tries=0 ids=$(untouchable $(show untouchable))
  while ids=$(bearers $ids); [ "$ids" ]; do
    [ $((tries += 1)) -le 50 ] ||
      fail "SIGKILL did not end$(for id in $ids; do printf ' process %s (%s)' "$id" "$(cat "/proc/$id/comm")"; done)"
    kill -s STOP $ids 2>/dev/null
    ids=$(bearers $ids)
    kill -s KILL $ids 2>/dev/null
    # Another user's process does not show its mark, and has now lost the parent by which it was found.
    ids=$(untouchable $ids)
    [ ! "$ids" ] || echo $ids >"$dir/untouchable"
    sleep 0.05
  done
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
  [ ! -e "$dir/about" ] || { exec 8<"$dir/about" && flock 8; }
  for name in $(living | cut -d' ' -f1); do send "$name" KILL; done
  sweep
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

# shellcheck shell=bash
# Run a command or a function once no other holds FILE, so that two recipes prepare in turn.
# usage: with_lock FILE COMMAND...
with_lock() {
  mkdir -p "$(dirname "$1")"
  {
    flock --nonblock 9 || { echo "Waiting for another command that holds $1" >&2 && flock 9; }
    "${@:2}" 9>&-
  } 9>"$1"
}

# shellcheck shell=bash
# What the scripts in this folder share.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck disable=SC2034 # for the scripts that source this file
cache=${XDG_CACHE_HOME:-$HOME/.cache}/loadrun

say() { echo "$*" >&2; }
die() { say "error: $*" && exit 1; }
has() { command -v "$1" >/dev/null; }

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^$/s/^# \{0,1\}//p' "$0" >&2 && exit 2; }

# Makes $scratch and points TMPDIR at it. On exit, the servers under it stop and it is removed.
# /var/tmp, because /tmp is often held in memory.
make_scratch() {
  scratch=$(mktemp -d "${TMPDIR:-/var/tmp}/loadrun.XXXXXX")
  # A server that refuses to run as root must still reach its own folder.
  chmod go+x "$scratch"
  export TMPDIR=$scratch
  trap remove_scratch EXIT
  trap 'exit 130' INT TERM
}

remove_scratch() {
  local pid_file
  for pid_file in "$scratch"/*/server.pid; do
    if [[ -e $pid_file ]]; then "$root/scripts/server" kill "${pid_file%/*}" || true; fi
  done
  rm -rf "$scratch"
}

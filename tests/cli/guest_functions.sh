# shellcheck shell=bash
# What the scripts that run in guests begin with.

step() { # name, command
  echo "== $1"
  (set -o pipefail && eval "$2") 2>&1
  echo "== status $?"
}

await_port() { until ss -Hltn "sport = $1" | grep -q .; do sleep 0.1; done; }
await_file() { until [[ -e /run/shared/$1 ]]; do sleep 0.2; done; }

#!/usr/bin/env bash
# Sourced by the scripts here. Gives them an empty folder, and ends what they start in the background.
work=$(mktemp -d)
finish() {
  local -a running
  mapfile -t running < <(jobs -rp)
  ((${#running[@]} == 0)) || kill -KILL "${running[@]}"
  wait 2>/dev/null
  rm -rf "$work"
}
trap finish EXIT
cd "$work" || exit
cookie=$(od -An -N16 -tx8 /dev/urandom | tr -d ' ')
export RDMA_TEST_COOKIE=$cookie
unset HAWSER_TRANSPORT

# An epmd of their own keeps the tests away from any other nodes of this host.
start_epmd() {
  local pick='{ok, S} = gen_tcp:listen(0, [{ip, loopback}]), io:write(element(2, inet:port(S))), halt().'
  ERL_EPMD_PORT=$(erl -noinput -eval "$pick")
  export ERL_EPMD_PORT
  epmd -address 127.0.0.1 &
  until epmd -names &>/dev/null; do
    kill -0 $! || exit
    sleep 0.05
  done
}

#!/usr/bin/env python3
"""Measures Hawser against its peers and prints a table. See docs/performance.md."""

import argparse
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path

import cost_rows
import native_rows
from erlang_rows import erlang_rows
from hosts import Failed, Host
from interface_rows import interfaces
from measuring import estimated_seconds, grouped, measure
from programs import Programs
from publish import publish
from rdma_costs import rdma_cost_rows
from results import HEADINGS, Result, Results
from rows import Row
from setting import describe

ROOT = Path(__file__).resolve().parent.parent
SECONDS = 0.1
GUEST_SECONDS = 0.5  # An emulated device needs longer to move enough messages.
GUEST_ADDRESS = "192.168.77.1"
LOOPBACK = "127.0.0.1"


def own_address_towards(address: str) -> str:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((address, 9))  # This only looks up the route.
        return str(probe.getsockname()[0])


def all_rows(options: argparse.Namespace, local: Host, peer: Host) -> list[Row]:
    build, device = options.build, options.rdma_address
    here = Programs(build, local, LOOPBACK, SECONDS)
    address = socket.gethostbyname(options.host.split("@")[-1]) if options.host else LOOPBACK
    network = Programs(build, peer, address, SECONDS)
    fabric = Programs(build, peer, device or GUEST_ADDRESS, GUEST_SECONDS)
    own_device = Programs(build, local, own_address_towards(device) if device else GUEST_ADDRESS, SECONDS)
    return [
        *native_rows.shm_messages(here),
        *native_rows.shm_bulk(here),
        *native_rows.shm_waiting(here),
        *native_rows.tcp_messages(network),
        *native_rows.commands(here, network),
        *cost_rows.device_costs(own_device),
        *native_rows.rdma(fabric, own_device, emulated=options.in_guest or not device),
        *rdma_cost_rows(here),
        *cost_rows.host_costs(here),
        *cost_rows.crowds(here),
        *interfaces(here, network),
        *erlang_rows(here),
        *native_rows.traffic(here, "shm", "unix"),
        *native_rows.traffic(network, "tcp"),
        *native_rows.setup(here, network),  # Last, as they leave thousands of ports in TIME_WAIT.
    ]


def print_line(cells: list[str]) -> None:
    widths = 30, 16, 22, 10, 22, 15, 18
    print("| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, widths)) + " |", flush=True)


def in_guest(groups: list[list[Row]], options: argparse.Namespace) -> Iterator[list[Result]]:
    """The guest cannot write our files, so it prints its results."""
    waiting = {row.name: row for group in groups for row in group}
    command = ["python3", "-B", str(ROOT / "bench/run.py"), "--in-guest", f"--build={options.build}"]
    command += [f"--pairs={options.pairs}", f"--rdma-address={GUEST_ADDRESS}", *waiting]
    guests = ROOT / "tools/rdma-guests", "rxe", shlex.join(command)
    environment = {"GUEST_LIMIT": str(600 + 60 * options.pairs), **os.environ}
    with subprocess.Popen(guests, env=environment, stdout=subprocess.PIPE, text=True) as guest:
        try:
            for line in guest.stdout or []:
                if not line.startswith('[{"name"'):
                    print(line, end="", file=sys.stderr)
                    continue
                results = [Result(**each) for each in json.loads(line)]
                for result in results:
                    result.one_host = bool(options.host)
                    waiting.pop(result.name, None)
                yield results
        finally:
            guest.terminate()
    yield [Result(row.name, row.figure, row.target, failure="the guest ended") for row in waiting.values()]


def measure_all(groups: list[list[Row]], options: argparse.Namespace, peer: Host) -> Iterator[list[Result]]:
    emulated = [group for group in groups if group[0].name.startswith("rdma-") and not options.rdma_address]
    for group in groups:
        if group not in emulated:
            before = peer.servers_started
            results = measure(group, options.pairs)
            for result in results:
                result.one_host = peer.is_remote and peer.servers_started == before
            yield results
        elif group is emulated[0]:
            print(
                "The rdma- rows run on Soft-RoCE in an EMULATED guest: no hardware figures.", file=sys.stderr
            )
            yield from in_guest(emulated, options)


def run(rows: list[Row], options: argparse.Namespace, peer: Host, stored: Results) -> bool:
    if peer.is_remote:
        peer.ask("shell", shlex.join([str(options.build / "hawser"), "--version"]))
    groups, began, met = grouped(rows), time.monotonic(), True
    minutes = sum(estimated_seconds(group, options.pairs) for group in groups) / 60
    print(f"{len(rows)} rows, about {minutes:.1f} minutes on an idle machine.", file=sys.stderr)
    stored.setting = describe(options.build, peer, emulated=not options.rdma_address)
    print_line(list(HEADINGS))
    print_line(["---"] * len(HEADINGS))
    for results in measure_all(groups, options, peer):
        stored.update(results)
        for result in results:
            print_line(result.cells())
            if result.failure:
                outcome = "was not measured" if result.ours is None else "had to repeat a run"
                print(f"{result.name} {outcome}: {result.failure}", file=sys.stderr)
            met = met and result.met and not result.failure
    stored.setting = describe(options.build, peer, emulated=not options.rdma_address)  # UCX may be new.
    stored.update([])
    print(f"It took {(time.monotonic() - began) / 60:.1f} minutes. See {stored.path}.", file=sys.stderr)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", default=["*"], help="names or patterns, such as 'tcp-*'")
    add("--list", action="store_true", help="name the rows and measure nothing")
    add("--publish", action="store_true", help="write the stored results into docs/ and measure nothing")
    add("--pairs", type=int, default=9, help="runs of each side (default 9)")
    add("--build", type=Path, default=ROOT / "build", help="the build folder")
    add("--host", help="run the servers of the network rows on this host, which has the same build folder")
    add("--peer-shell", help="what runs one command line on that host (default: ssh HOST)")
    add("--rdma-address", help="the IPv4 address of the servers' RDMA device (default: an emulated guest)")
    add("--in-guest", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.pairs < 1:
        parser.error("--pairs must be at least 1")
    if options.peer_shell and not options.host:
        parser.error("--peer-shell needs --host")
    options.build = options.build.resolve()

    local = Host()
    peer = Host(options.peer_shell or shlex.join(["ssh", options.host])) if options.host else local
    rows = all_rows(options, local, peer)
    for pattern in options.rows:
        if not any(fnmatch(row.name, pattern) for row in rows):
            parser.error(f"no row matches {pattern}; --list names them")
    names = list(dict.fromkeys(row.name for row in rows))
    rows = [row for row in rows if any(fnmatch(row.name, each) for each in options.rows)]
    if options.list:
        print("\n".join(dict.fromkeys(row.name for row in rows)))
    elif options.in_guest:
        for results in measure_all(grouped(rows), options, peer):
            print(json.dumps([asdict(result) for result in results]), flush=True)
    else:
        stored = Results(options.build / "bench-results.json")
        if not options.publish:
            return 0 if run(rows, options, peer, stored) else 1
        publish(stored, names, ROOT / "docs")
    return 0


if __name__ == "__main__":
    for ending in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(main())
    except socket.gaierror as failure:
        sys.exit(f"run.py: cannot find the host's address: {failure.strerror}")
    except (Failed, OSError) as failure:
        sys.exit(f"run.py: {failure}")

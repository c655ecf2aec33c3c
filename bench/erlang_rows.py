"""Erlang distribution over Hawser against inet_tcp, between two nodes of this host."""

import json
import secrets
import subprocess
from functools import cache, partial
from pathlib import Path

from programs import (
    Failed,
    Figures,
    Programs,
    free_port,
    from_rate,
    installed,
    output,
    words,
)
from rows import BANDWIDTH, LATENCY, MIB, RATE, Row


@cache
def node_command(build: Path) -> list[str]:
    modules = build / "bench"
    source = Path(__file__).with_name("dist_bench.erl")
    output(installed("erlc", "erlang-base"), "-o", modules, source)
    paths = "-pa", modules, build / "rdma_dist/ebin"
    return words("erl", "-noinput", *paths, "-setcookie", secrets.token_hex())


def measure(build: Path, transport: str, test: str, size: int, seconds: float) -> Figures:
    """The nodes need no epmd: they have one port number, on two loopback addresses."""
    node = node_command(build) + words("-start_epmd", "false")
    node += words("-erl_epmd_port", free_port())
    if test == "idle":
        # Ticks are all that an idle link does. By default a run would hold none.
        node += words("-kernel", "net_ticktime", 2)
    if transport != "inet_tcp":
        node += words("-proto_dist", "rdma", "-rdma_dist", "transport", transport)

    def named(last: int) -> list[str]:
        interface = "-kernel", "inet_dist_use_interface", f"{{127,0,0,{last}}}"
        return node + words("-name", f"bench@127.0.0.{last}", *interface)

    with subprocess.Popen(named(2), stdout=subprocess.DEVNULL) as peer:
        try:
            job = "dist_bench", "main", "bench@127.0.0.2", test, size, seconds
            figures = json.loads(output(*named(1), "-run", *job))
        finally:
            peer.kill()
    if figures.pop("transport") != transport:
        raise Failed(f"the nodes did not connect over {transport}")
    return {**figures, **(from_rate(figures[RATE], size) if RATE in figures else {})}


def erlang_rows(run: Programs) -> list[Row]:
    def row(transport: str, test: str, figure: str, size: int = 8, **target: float) -> Row:
        seconds = 3.0 if test == "idle" else 0.5
        ours, stock = (
            partial(measure, run.build, each, test, size, seconds) for each in (transport, "inet_tcp")
        )
        name = f"erlang-{transport}-{test}" + ("-1M" if size == MIB else "")
        return Row(name, figure, ours, {"inet_tcp": stock}, **target)

    return [
        row("shm", "round_trip", LATENCY, at_most=0.5),
        row("shm", "flood", RATE, at_least=2),
        row("shm", "flood", BANDWIDTH, MIB, at_least=2),
        row("shm", "idle", "cpu_us_per_second", at_most=1),
        row("tcp", "round_trip", LATENCY),
        row("tcp", "flood", RATE),
        row("tcp", "flood", BANDWIDTH, MIB),
    ]

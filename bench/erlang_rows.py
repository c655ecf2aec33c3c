"""Erlang distribution over Hawser against inet_tcp, between two nodes of this host."""

import json
import secrets
import subprocess
from functools import cache, partial
from pathlib import Path
from typing import Any

from hosts import Failed, installed, output, words
from programs import Programs
from rows import BANDWIDTH, LATENCY, MIB, RATE, Figures, Row, from_rate, label


@cache
def node_command(build: Path) -> list[str]:
    modules = build / "bench"
    source = Path(__file__).with_name("dist_bench.erl")
    modules.mkdir(exist_ok=True)
    output(installed("erlc", "erlang-base"), "-o", modules, source)
    paths = "-pa", modules, build / "rdma_dist/ebin"
    return words("erl", "-noinput", *paths, "-setcookie", secrets.token_hex())


def measure(run: Programs, transport: str, test: str, size: int, seconds: float) -> Figures:
    """The nodes need no epmd: they have one port number, on two loopback addresses."""
    node = node_command(run.build) + words("-start_epmd", "false")
    node += words("-erl_epmd_port", run.server.free_port())
    if test == "idle":
        # Ticks are all that an idle link does. By default a run would hold none.
        node += words("-kernel", "net_ticktime", 2)
    if transport != "inet_tcp":
        node += words("-proto_dist", "rdma", "-rdma_dist", "transport", transport)

    def named(last: int) -> list[str]:
        interface = "-kernel", "inet_dist_use_interface", f"{{127,0,0,{last}}}"
        return node + words("-name", f"bench@127.0.0.{last}", *interface)

    with subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *named(2)], stdout=subprocess.DEVNULL) as peer:
        try:
            job = "dist_bench", "main", "bench@127.0.0.2", test, size, seconds
            figures = json.loads(output(*named(1), "-run", *job, patience=40))
        finally:
            peer.kill()
    if figures.pop("transport") != transport:
        raise Failed(f"the nodes did not connect over {transport}")
    return {**figures, **(from_rate(figures[RATE], size) if RATE in figures else {})}


def erlang_rows(run: Programs) -> list[Row]:
    def row(transport: str, test: str, figure: str, size: int = 8, **target: Any) -> Row:
        seconds = 3.0 if test == "idle" else 0.3
        ours, stock = (partial(measure, run, each, test, size, seconds) for each in (transport, "inet_tcp"))
        name = f"erlang-{transport}-{test}" + ("" if size == 8 else f"-{label(size)}")
        return Row(name, figure, ours, {"inet_tcp": stock}, **target)

    return [
        row("shm", "round_trip", LATENCY, at_most=0.5),
        row("tcp", "round_trip", LATENCY),
        row("shm", "flood", RATE, at_least=2),
        row("tcp", "flood", RATE),
        row("shm", "flood", BANDWIDTH, 3000, most_pairs=3),
        row("shm", "flood", BANDWIDTH, MIB, at_least=2),
        row("tcp", "flood", BANDWIDTH, MIB),
        row("shm", "idle", "cpu_us_per_second", at_most=1, most_pairs=3),
    ]

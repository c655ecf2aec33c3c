"""The rows of the C++ API and the command line, transport by transport."""

from dataclasses import replace
from functools import partial
from typing import Any

from programs import Programs
from rows import BANDWIDTH, KIB, MIB, P99, RATE, Measure, Row, figure_of, label
from ucx import MESSAGE_BANDWIDTH, MESSAGE_LATENCY, SHARED_MEMORY, ucx

SHM_SIZES = 256, 1000, 4 * KIB, 16 * KIB, 100_000, MIB, 5_000_000, 64 * MIB
TCP_SIZES = 1, 1000, 16 * KIB, 100_000, MIB, 16 * MIB
SOCKETS = {
    "socket": "blocking socket",
    "spinning-socket": "spinning socket",
    "framed-socket": "framed socket",
    "unix": "Unix socket",
}
Peers = dict[str, Measure]


def perf_row(run: Programs, transport: str, test: str, size: int, peers: Peers, **target: Any) -> Row:
    ours = partial(run.hawser, transport, test, size)
    return Row(f"{transport}-{test}-{label(size)}", figure_of(test, size), ours, peers, **target)


def sockets(run: Programs, pattern: str, size: int, *kinds: str) -> Peers:
    kinds = kinds or ("socket", "spinning-socket")
    return {SOCKETS[kind]: partial(run.pair, "patterns", kind, pattern, size) for kind in kinds}


def pattern_row(run: Programs, transport: str, pattern: str, size: int, *kinds: str, **target: Any) -> Row:
    ours = partial(run.pair, "patterns", transport, pattern, size)
    name, peers = f"{transport}-{pattern}-{label(size)}", sockets(run, pattern, size, *kinds)
    return Row(name, figure_of(pattern, size), ours, peers, **target)


def many(run: Programs, transport: str, count: int) -> list[Row]:
    rate = pattern_row(run, transport, "many", count, "socket")
    rate.peers = {"TCP with epoll": rate.peers["blocking socket"]}
    return [rate, replace(rate, figure=P99)]


def shm_messages(run: Programs) -> list[Row]:
    row = partial(perf_row, run, "shm")
    rows = [
        row("msg_lat", 8, ucx(run, 8, *MESSAGE_LATENCY), at_most=0.8),
        row("msg_lat", 8, {"a bare cache line": partial(run.bare, "line")}),
        row("stream_lat", 8, ucx(run, 8, "stream_lat"), at_most=0.5),
    ]
    rows += [row("msg_lat", size, ucx(run, size, *MESSAGE_LATENCY)) for size in (1000, 16 * KIB, MIB)]
    for test, tests, factor in ("msg_bw", MESSAGE_BANDWIDTH, 1.2), ("stream_bw", ("stream_bw",), 1):
        for size in 8, 64, *SHM_SIZES:
            rows.append(row(test, size, ucx(run, size, *tests), at_least=4 if size <= 64 else factor))
            if test == "msg_bw" and size in (1000, 64 * MIB):
                rows.append(row(test, size, {"a bare ring": partial(run.bare, "ring", size)}))
    return rows


def shm_bulk(run: Programs) -> list[Row]:
    row = partial(perf_row, run, "shm")
    rows = []
    for size, factor in (MIB, 4), (64 * MIB, 2):
        rows += [
            row("bulk_bw", size, ucx(run, size, *MESSAGE_BANDWIDTH), at_least=factor),
            row("bulk_bw", size, ucx(run, size, "tag_bw", transports=SHARED_MEMORY[:1])),
            row("bulk_bw", size, {"memcpy on two cores": partial(run.bare, "copy", size)}),
        ]
    rows += [
        row("put_lat", 8, ucx(run, 8, "ucp_put_lat"), at_most=1),
        row("get_lat", 8, ucx(run, 8, "ucp_get"), at_most=1),
        row("atomic_mr", 8, ucx(run, 8, "ucp_fadd")),
    ]
    for size in 8, MIB:
        rows.append(row("put_bw", size, ucx(run, size, "ucp_put_bw"), at_least=1))
        rows.append(row("get_bw", size, ucx(run, size, "ucp_get", "ucp_get -O 64"), at_least=1))
    return rows + [batch(run, "shm")]


def batch(run: Programs, transport: str, most_pairs: int | None = None) -> Row:
    ours, whole = (partial(run.own, "remote", command, transport) for command in ("batch", "whole"))
    return Row(f"{transport}-batch", BANDWIDTH, ours, {"one get": whole}, at_least=0.8, most_pairs=most_pairs)


def shm_waiting(run: Programs) -> list[Row]:
    def on_one_core(pattern: str, size: int, **target: Any) -> Row:
        ours, unix = (partial(run.pair, "patterns", each, pattern, size, True) for each in ("shm", "unix"))
        name = f"shm-one_core-{pattern}-{label(size)}"
        return Row(name, figure_of(pattern, size), ours, {SOCKETS["unix"]: unix}, **target)

    rate, p99 = many(run, "shm", 1000)
    return [
        replace(rate, at_least=5),
        replace(p99, below=1),
        pattern_row(run, "shm", "think", 64, "unix", at_most=1),
        on_one_core("lat", 8, at_most=1),
        on_one_core("bw", 64, at_least=1),
        on_one_core("bw", MIB, at_least=1),
    ]


def tcp_messages(run: Programs) -> list[Row]:
    row, over_tcp = partial(perf_row, run, "tcp"), partial(ucx, run, transports=("tcp",))
    rows = []
    for size in TCP_SIZES:
        rows.append(row("msg_lat", size, sockets(run, "lat", size), at_most=1.05))
        rows.append(row("msg_lat", size, sockets(run, "lat", size, "framed-socket")))
        rows.append(row("msg_lat", size, over_tcp(size, *MESSAGE_LATENCY), below=1))
    for size in TCP_SIZES:
        rows.append(row("msg_bw", size, sockets(run, "bw", size), at_least=0.95))
        if size > 16 * KIB:
            rows.append(row("msg_bw", size, sockets(run, "bw", size, "framed-socket")))
        rows.append(row("msg_bw", size, over_tcp(size, *MESSAGE_BANDWIDTH), above=1))
        if size == MIB:
            rows.append(row("stream_bw", size, sockets(run, "bw", size), at_least=0.95))
            rows.append(row("stream_bw", size, over_tcp(size, "stream_bw"), above=1))
            rows += [row(test, size, sockets(run, "bw", size)) for test in ("bulk_bw", "put_bw", "get_bw")]
    with_more = partial(run.pair, "patterns", "tcp", "more", 64)
    return rows + [
        Row("tcp-more-64", RATE, with_more, sockets(run, "bw", 64), at_least=20),
        row("msg_bw", 64, sockets(run, "bw", 64)),
    ]


def traffic(run: Programs, transport: str, *kinds: str) -> list[Row]:
    """Sizes and patterns that have no target."""
    jobs = [("lat", 1), ("bw", 1)] if transport == "shm" else [("think", 64)]
    jobs += [("mixed", MIB), ("fresh", 16 * KIB), ("fresh", MIB)]
    jobs += [("duplex", 64), ("duplex", MIB)]
    rows = [pattern_row(run, transport, pattern, size, *kinds) for pattern, size in jobs]
    rows.append(pattern_row(run, transport, "bw", 256 * MIB + 1, *kinds, most_pairs=3))
    for count in (1, 64) if transport == "shm" else (1, 64, 1000):
        rows += many(run, transport, count)
    return rows


def setup(here: Programs, network: Programs) -> list[Row]:
    return [pattern_row(here, "shm", "setup", 8, "unix"), pattern_row(network, "tcp", "setup", 8, "socket")]


def commands(here: Programs, network: Programs) -> list[Row]:
    def qperf(test: str, size: int, **target: Any) -> Row:
        ours, stock = partial(network.qperf_test, test, size), partial(network.qperf, test, size)
        return Row(f"qperf-{test}-{label(size)}", figure_of(test, size), ours, {"qperf": stock}, **target)

    return [
        Row("cat-shm", BANDWIDTH, partial(here.cat, "shm"), {"netcat": here.netcat}, at_least=1.5, repeats=3),
        Row("cat-tcp", BANDWIDTH, partial(network.cat, "tcp"), {"netcat": network.netcat}, repeats=3),
        qperf("tcp_lat", 1, at_most=1),
        qperf("tcp_bw", 64 * KIB, at_least=1),
    ]


def rdma(run: Programs, one_host: Programs, emulated: bool) -> list[Row]:
    row = partial(perf_row, run, "rdma")
    scale = 1 if emulated else 30  # The peers take a count, not a time.
    burst: Peers = {"rstream": partial(run.rstream, 64, 10_000, scale)}
    writes: Peers = {"ib_write_bw": partial(run.ib_write_bw, MIB, 64 * scale)}
    ours = partial(run.qperf_test, "rc_rdma_write_bw", MIB)
    return [
        row("msg_lat", 8, {"ib_send_lat": partial(run.ib_send_lat, 8, 2000 * scale)}, at_most=1.1),
        row("msg_lat", 8, {"rstream": partial(run.rstream, 8, 1, 2000 * scale)}, below=1),
        *(row(test, 64, burst, at_least=4) for test in ("msg_bw", "stream_bw")),
        *(row(test, MIB, writes, at_least=0.95) for test in ("stream_bw", "bulk_bw", "put_bw")),
        Row("rdma-rc_write_bw-1M", BANDWIDTH, ours, writes, at_least=0.9),
        batch(one_host, "rdma", 3 if emulated else None),
    ]

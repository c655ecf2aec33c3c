"""What is measured, against what, and the target of each comparison."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from programs import Figures, Programs

KIB = 1 << 10
MIB = 1 << 20
LATENCY = "latency_ns"
RATE = "msg_per_sec"
BANDWIDTH = "bytes_per_sec"

Measure = Callable[[], Figures]


@dataclass
class Row:
    """The bounds apply to our figure over each peer's or, with no peer, to our own."""

    name: str
    figure: str
    ours: Measure
    peers: dict[str, Measure] = field(default_factory=dict)
    at_least: float | None = None
    at_most: float | None = None

    @property
    def needs_rdma(self) -> bool:
        return self.name.startswith("rdma-")

    def meets_target(self, value: float) -> bool:
        too_low = self.at_least is not None and value < self.at_least
        return not too_low and (self.at_most is None or value <= self.at_most)


def label(size: int) -> str:
    if size >= MIB:
        return f"{size // MIB}M"
    return f"{size // KIB}K" if size >= KIB else str(size)


def ucx(run: Programs, size: int, *tests: str) -> dict[str, Measure]:
    return {f"UCX {test}": partial(run.ucx, test, size) for test in tests}


def perf_row(
    run: Programs,
    transport: str,
    test: str,
    size: int,
    peers: dict[str, Measure],
    **target: float,
) -> Row:
    figure = LATENCY if test.endswith("_lat") else RATE if size <= 64 else BANDWIDTH
    name = f"{transport}-{test}-{label(size)}"
    return Row(name, figure, partial(run.hawser, transport, test, size), peers, **target)


def shared_memory(run: Programs) -> list[Row]:
    row = partial(perf_row, run, "shm")
    messages = "tag_bw", "ucp_am_bw"
    return [
        row("msg_lat", 8, ucx(run, 8, "tag_lat", "ucp_am_lat"), at_most=1),
        row("msg_bw", 8, ucx(run, 8, *messages), at_least=2),
        row("msg_bw", 64, ucx(run, 64, *messages), at_least=2),
        row("msg_bw", 64 * KIB, ucx(run, 64 * KIB, *messages)),
        row("msg_bw", MIB, ucx(run, MIB, *messages)),
        row("stream_lat", 8, ucx(run, 8, "stream_lat"), at_most=1),
        row("stream_bw", 8, ucx(run, 8, "stream_bw"), at_least=2),
        row("stream_bw", 64, ucx(run, 64, "stream_bw"), at_least=2),
        row("stream_bw", MIB, ucx(run, MIB, "stream_bw")),
    ]


def tcp(run: Programs) -> list[Row]:
    def sockets(test: str, size: int) -> dict[str, Measure]:
        return {
            "blocking socket": partial(run.pair, "patterns", "socket", test, size),
            "spinning socket": partial(run.pair, "patterns", "spinning-socket", test, size),
        }

    row = partial(perf_row, run, "tcp")
    with_more = partial(run.own, "costs", "more", "tcp")
    return [
        row("msg_lat", 8, sockets("lat", 8), at_most=1.1),
        row("msg_lat", 64 * KIB, sockets("lat", 64 * KIB)),
        row("msg_bw", MIB, sockets("bw", MIB), at_least=0.9),
        row("stream_bw", MIB, sockets("bw", MIB), at_least=0.9),
        row("msg_bw", 64, sockets("bw", 64)),
        Row("tcp-more-64", RATE, with_more, sockets("bw", 64), at_least=20),
    ]


def rdma(run: Programs) -> list[Row]:
    row = partial(perf_row, run, "rdma")
    rstream: dict[str, Measure] = {"rstream": partial(run.rstream, 64)}
    return [
        row("msg_bw", 64, rstream, at_least=2),
        row("stream_bw", 64, rstream, at_least=2),
    ]


def bulk(run: Programs) -> list[Row]:
    shm = partial(perf_row, run, "shm")
    messages = "tag_bw", "ucp_am_bw"
    device: dict[str, Measure] = {"ib_write_bw": partial(run.ib_write_bw, MIB)}
    socket: dict[str, Measure] = {"blocking socket": partial(run.pair, "patterns", "socket", "bw", MIB)}
    rows = [
        shm("bulk_bw", MIB, ucx(run, MIB, *messages), at_least=3),
        shm("bulk_bw", 64 * MIB, ucx(run, 64 * MIB, *messages), at_least=2),
        shm("put_lat", 8, ucx(run, 8, "ucp_put_lat"), at_most=1),
        shm("get_lat", 8, ucx(run, 8, "ucp_get"), at_most=1),
        shm("atomic_mr", 8, ucx(run, 8, "ucp_fadd")),
    ]
    for size in MIB, 64 * MIB:
        context: dict[str, Measure] = {
            "UCX tag_bw, default": partial(run.ucx_by_default, "tag_bw", size),
            "memcpy on two cores": partial(run.bare_copy, size),
        }
        rows.append(shm("bulk_bw", size, context))
    for size in 8, MIB:
        rows.append(shm("put_bw", size, ucx(run, size, "ucp_put_bw"), at_least=1))
        gets = ucx(run, size, "ucp_get", "ucp_get -O 64")
        rows.append(shm("get_bw", size, gets, at_least=1))
    for test in "bulk_bw", "put_bw":
        rows.append(perf_row(run, "rdma", test, MIB, device, at_least=0.95))
    for test in "bulk_bw", "put_bw", "get_bw":
        rows.append(perf_row(run, "tcp", test, MIB, socket))

    own = partial(run.own, "remote")
    for transport in "shm", "rdma":
        batch = partial(own, "batch", transport)
        whole: dict[str, Measure] = {"one get": partial(own, "whole", transport)}
        rows.append(Row(f"{transport}-batch", BANDWIDTH, batch, whole, at_least=0.8))
    copied = partial(own, "copied", "rdma")
    return rows + [Row("rdma-copied", "bytes_copied", copied, at_most=0)]


def qperf(run: Programs) -> list[Row]:
    def row(test: str, size: int, figure: str, **target: float) -> Row:
        stock: dict[str, Measure] = {"qperf": partial(run.qperf, test, size)}
        ours = partial(run.qperf_test, test, size)
        return Row(f"qperf-{test}-{label(size)}", figure, ours, stock, **target)

    writes = partial(run.qperf_test, "rc_rdma_write_bw", MIB)
    device: dict[str, Measure] = {"ib_write_bw": partial(run.ib_write_bw, MIB)}
    return [
        row("tcp_lat", 1, LATENCY, at_most=1),
        row("tcp_bw", 64 * KIB, BANDWIDTH, at_least=1),
        Row("rdma-rc_write_bw-1M", BANDWIDTH, writes, device, at_least=0.9),
    ]


def costs(run: Programs) -> list[Row]:
    def per_message(name: str, count: str, measure: Measure, at_most: float) -> Row:
        def divided() -> Figures:
            figures = measure()
            return {"per_message": figures[count] / figures["messages"]}

        return Row(name, "per_message", divided, at_most=at_most)

    own = partial(run.own, "costs")
    rows = []
    for transport in "shm", "tcp", "rdma":
        small = partial(own, "small", transport)
        resident = partial(own, "resident", transport)
        rows.append(per_message(f"{transport}-allocations", "allocations", small, 0))
        rows.append(Row(f"{transport}-resident", "kibibytes", resident, at_most=1024))
    traced = partial(run.system_calls, "shm")
    posted = partial(own, "small", "rdma")
    held = partial(own, "connections", "rdma")
    return rows + [
        per_message("shm-system-calls", "system_calls", traced, 0),
        per_message("rdma-work-requests", "work_requests", posted, 1),
        Row("rdma-connections", "connections", held, at_least=32),
    ]


def crowds(run: Programs) -> list[Row]:
    rows = []
    for transport in "shm", "tcp":
        many, few, beside, alone = (
            partial(run.own, "crowd", command, transport) for command in ("many", "few", "beside", "alone")
        )
        for name, figure in ("time", "ms"), ("cpu", "ms_of_CPU"), ("memory", "KiB"):
            tenth: dict[str, Measure] = {"200 connections": few}
            rows.append(Row(f"{transport}-crowd-{name}", figure, many, tenth, at_most=10))
        one: dict[str, Measure] = {"1 connection": alone}
        rows.append(Row(f"{transport}-crowd-stalled", LATENCY, beside, one, at_most=1.25))
    return rows


def interfaces(run: Programs) -> list[Row]:
    def row(name: str, program: str, ours: str, peer: str, pattern: str, size: int, **target: float) -> Row:
        figure = LATENCY if pattern == "lat" else RATE if size <= 64 or pattern == "many" else BANDWIDTH
        peers: dict[str, Measure] = {
            "C++" if name == "c" else "TCP": partial(run.pair, program, peer, pattern, size)
        }
        return Row(
            f"{name}-{ours.removeprefix('c-')}-{pattern}-{label(size)}",
            figure,
            partial(run.pair, program, ours, pattern, size),
            peers,
            **target,
        )

    c = partial(row, "c", "patterns", "c-shm", "shm")
    asio = partial(row, "asio", "asio")
    go = partial(row, "go", "go")
    return [
        c("lat", 8, at_most=1.05),
        c("bw", 64, at_least=0.95),
        c("bw", MIB, at_least=0.95),
        asio("shm", "socket", "lat", 8, at_most=0.5),
        asio("shm", "socket", "bw", 64, at_least=2),
        asio("shm", "socket", "bw", 3000),
        asio("shm", "socket", "bw", MIB, at_least=2),
        asio("tcp", "socket", "lat", 8),
        asio("tcp", "socket", "bw", 64),
        asio("tcp", "socket", "bw", MIB),
        go("shm", "socket", "lat", 8, at_most=0.5),
        go("shm", "socket", "bw", 64, at_least=2),
        go("shm", "socket", "bw", 3000),
        go("shm", "socket", "bw", MIB, at_least=2),
        go("shm", "socket", "many", 64),
        go("shm", "socket", "many", 1000),
        go("tcp", "socket", "lat", 8),
        go("tcp", "socket", "bw", 64),
        go("tcp", "socket", "bw", MIB),
    ]


def all_rows(run: Programs) -> list[Row]:
    groups = shared_memory, tcp, rdma, bulk, qperf, costs, crowds, interfaces
    return [row for group in groups for row in group(run)]

"""The rows of the C API, Asio and Go. Each runs one program over two carriers."""

from functools import partial
from typing import Any

from programs import Programs
from rows import MIB, Measure, Row, figure_of, label

ODD_SIZE = 3000


def row(run: Programs, interface: str, transport: str, pattern: str, size: int, **target: Any) -> Row:
    program, ours, peer, theirs = interface, transport, "TCP", "socket"
    if interface == "c":
        program, ours, peer, theirs = "patterns", f"c-{transport}", "C++", transport
    peers: dict[str, Measure] = {peer: partial(run.pair, program, theirs, pattern, size)}
    name = f"{interface}-{transport}-{pattern}-{label(size)}"
    return Row(
        name, figure_of(pattern, size), partial(run.pair, program, ours, pattern, size), peers, **target
    )


def interfaces(here: Programs, network: Programs) -> list[Row]:
    c = partial(row, here, "c", "shm")
    rows = [
        c("lat", 8, at_most=1.05),
        c("bw", 64, at_least=0.95),
        c("bw", ODD_SIZE),
        c("bw", MIB, at_least=0.95),
    ]
    rows.append(row(network, "c", "tcp", "bw", ODD_SIZE))
    for interface in "asio", "go":
        shm = partial(row, here, interface, "shm")
        rows += [
            shm("lat", 8, at_most=0.5),
            shm("bw", 64, at_least=2),
            shm("bw", ODD_SIZE),
            shm("bw", MIB, at_least=2),
        ]
        tcp = partial(row, network, interface, "tcp")
        rows += [tcp("lat", 8), tcp("bw", 64), tcp("bw", ODD_SIZE), tcp("bw", MIB)]
    return rows + [row(here, "go", "shm", "many", count) for count in (64, 1000)]

#!/usr/bin/env python3
"""Measures Hawser against its peers and prints a table. See docs/performance.md."""

import argparse
import os
import shlex
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path
from statistics import median

from erlang_rows import erlang_rows
from programs import Failed, Programs, Unavailable
from rows import BANDWIDTH, LATENCY, RATE, Row, all_rows

ROOT = Path(__file__).resolve().parent.parent
GUEST_ADDRESS = "192.168.77.1"
UNITS = {
    LATENCY: [(1e6, "ms"), (1e3, "us"), (1, "ns")],
    RATE: [(1e6, "M/s"), (1e3, "k/s")],
    BANDWIDTH: [(1e9, "GB/s"), (1e6, "MB/s")],
}


def shown(value: float, figure: str) -> str:
    if figure not in UNITS:
        return f"{value:g} {figure.replace('_', ' ')}"
    units = UNITS[figure]
    scale, unit = next((pair for pair in units if value >= pair[0]), units[-1])
    return f"{value / scale:.3g} {unit}"


def verdict(row: Row, value: float) -> str:
    outcome = "met" if row.meets_target(value) else "MISSED"
    if row.at_least is not None:
        return f">= {row.at_least:g}: {outcome}"
    return "" if row.at_most is None else f"<= {row.at_most:g}: {outcome}"


def print_line(*cells: str) -> None:
    widths = 22, 18, 22, 10, 20, 15
    padded = [cell.ljust(width) for cell, width in zip(cells, widths)]
    print("| " + " | ".join(padded) + " |", flush=True)


def measure(row: Row, pairs: int) -> bool:
    """The machine's speed drifts, so only runs next to each other are compared."""
    if not row.peers:
        value = row.ours()[row.figure]
        print_line(row.name, shown(value, row.figure), "", "", "", verdict(row, value))
        return row.meets_target(value)
    met = True
    for name, peer in row.peers.items():
        runs = [(row.ours()[row.figure], peer()[row.figure]) for _ in range(pairs)]
        ours, theirs = (shown(median(side), row.figure) for side in zip(*runs))
        ratios = [mine / other for mine, other in runs]
        ratio = median(ratios)
        spread = f"{ratio:.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
        print_line(row.name, ours, name, theirs, spread, verdict(row, ratio))
        met = met and row.meets_target(ratio)
    return met


def measure_all(rows: list[Row], pairs: int) -> bool:
    print_line("Row", "Hawser", "Peer", "Its figure", "Ratio (range)", "Target")
    print_line(*["---"] * 6)
    met = True
    for row in rows:
        try:
            met = measure(row, pairs) and met
        except (Unavailable, Failed, subprocess.TimeoutExpired) as reason:
            print(f"{row.name} was not measured: {reason}", file=sys.stderr)
            met = False
    return met


def measure_in_guest(rows: list[Row], build: Path, pairs: int) -> bool:
    print("\nSoft-RoCE in an EMULATED guest: these are not hardware figures.", flush=True)
    command = ["python3", "-B", str(ROOT / "bench/run.py"), f"--build={build}"]
    command += [f"--pairs={pairs}", f"--rdma-address={GUEST_ADDRESS}"]
    command += [row.name for row in rows]
    guests = [str(ROOT / "tools/rdma-guests"), "rxe", shlex.join(command)]
    return subprocess.call(guests, env={"GUEST_LIMIT": "1800", **os.environ}) == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", default=["*"], help="names or patterns, such as 'tcp-*'")
    add("--list", action="store_true", help="name the rows and measure nothing")
    add("--pairs", type=int, default=9, help="runs of each side (default 9)")
    add("--build", type=Path, default=ROOT / "build", help="the build folder")
    add("--rdma-address", help="use the RDMA device with this IPv4 address, not a guest")
    options = parser.parse_args()
    if options.pairs < 1:
        parser.error("--pairs must be at least 1")

    build = options.build.resolve()
    programs = Programs(build, options.rdma_address)
    rows = all_rows(programs) + erlang_rows(programs)
    for pattern in options.rows:
        if not any(fnmatch(row.name, pattern) for row in rows):
            parser.error(f"no row matches {pattern}; --list names them")
    rows = [r for r in rows if any(fnmatch(r.name, each) for each in options.rows)]
    if options.list:
        print("\n".join(dict.fromkeys(row.name for row in rows)))
        return 0

    emulated = [row for row in rows if row.needs_rdma and not options.rdma_address]
    native = [row for row in rows if row not in emulated]
    met = not native or measure_all(native, options.pairs)
    if emulated:
        met = measure_in_guest(emulated, build, options.pairs) and met
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

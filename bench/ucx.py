"""Runs ucx_perftest at its best: trial runs choose among its tests and its transports."""

import os
import shutil
import sys
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from hosts import Unavailable, client, output, words
from programs import Programs
from rows import BANDWIDTH, CPU, LATENCY, MIB, RATE, Figures, Measure, Named, from_rate

VERSION = "1.22"
SHARED_MEMORY = "sm,self", "posix,self"
MESSAGE_LATENCY = "tag_lat", "ucp_am_lat"
MESSAGE_BANDWIDTH = "tag_bw", "ucp_am_bw"
FEWEST = 4


def find(build: Path) -> str | None:
    return shutil.which("ucx_perftest", path=f"{build / 'ucx/bin'}:{os.environ['PATH']}")


@cache
def perftest(build: Path) -> str:
    if not find(build) and shutil.which("micromamba"):
        print(f"Installing UCX {VERSION} in {build / 'ucx'}", file=sys.stderr)
        package = "-c", "conda-forge", f"ucx={VERSION}"
        output("micromamba", "create", "-y", "-p", build / "ucx", *package, patience=900)
    path = find(build)
    if path is None:
        raise Unavailable("neither ucx_perftest nor micromamba is on PATH")
    return path


@dataclass(frozen=True)
class Choice:
    test: str
    transports: str


def run_once(run: Programs, choice: Choice, size: int, count: int) -> Figures:
    port = run.server.free_port()
    settings = [f"UCX_TLS={choice.transports}"]
    if choice.transports == "tcp" and not run.server.is_remote:
        settings.append("UCX_NET_DEVICES=lo")
    program = "env", *settings, perftest(run.build), "-p", port
    options = words("-t", *choice.test.split(), "-s", size, "-n", count, "-v", "-f")
    options += words("-w", max(2, count // 10))
    if choice.test.startswith("ucp_am"):
        options.append("-y")  # The receiver copies each message out, as ours does.
    with run.server.serving(*program, ready=port):
        rate = float(client(*program, run.host, *options).split()[-1].split(",")[-1])
    # The rate has more digits than the latency, of which it is the inverse.
    figures = Named(f"UCX {choice.test}", {LATENCY: 1e9 / rate, **from_rate(rate, size)})
    figures[CPU] = 2e9 / figures[BANDWIDTH]  # Both ends poll without a pause.
    return figures


@cache
def plan(run: Programs, size: int, tests: tuple[str, ...], transports: tuple[str, ...]) -> tuple[Choice, int]:
    """The fastest choice, and the count that fills the time."""
    choices = [Choice(test, each) for test in tests for each in transports]
    best, fastest = choices[0], 0.0
    count = max(FEWEST, min(5000, 64 * MIB // size))
    for choice in choices * 2:
        rate = run_once(run, choice, size, count)[RATE]
        if rate > fastest:
            best, fastest, count = choice, rate, max(FEWEST, int(rate * run.seconds))
    return best, count


def measure(run: Programs, size: int, tests: tuple[str, ...], transports: tuple[str, ...]) -> Figures:
    choice, count = plan(run, size, tests, transports)
    figures = run_once(run, choice, size, count)
    return Named(f"UCX {choice.test}, default", figures) if transports == SHARED_MEMORY[:1] else figures


def ucx(
    run: Programs, size: int, *tests: str, transports: tuple[str, ...] = SHARED_MEMORY
) -> dict[str, Measure]:
    return {"UCX": partial(measure, run, size, tests, transports)}

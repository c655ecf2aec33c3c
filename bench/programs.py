"""Runs Hawser and its peers, one short measurement at a time."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO

Figures = dict[str, float]
SECONDS = 0.25
QPERF_SECONDS = 1  # The least that qperf takes.
UCX_VERSION = "1.22"
UCX_TRANSPORTS = ["sm,self", "posix,self"]


class Unavailable(Exception):
    """A program that a row needs is not on this machine."""


class Failed(Exception):
    """A program ran and gave no measurement."""


def words(*parts: object) -> list[str]:
    return [str(part) for part in parts]


def output(*command: object) -> str:
    done = subprocess.run(words(*command), capture_output=True, text=True, timeout=300)
    if done.returncode != 0:
        raise Failed(f"{' '.join(words(*command))}: {done.stderr or done.stdout}")
    return done.stdout


def installed(name: str, package: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise Unavailable(f"{name} is not installed (Debian package {package})")
    return path


def pinned(server: bool) -> list[str]:
    cpus = os.sched_getaffinity(0)
    return words("taskset", "-c", max(cpus) if server else min(cpus))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_for_listener(port: int) -> None:
    """Looks without connecting, since most peers serve only their first client."""
    for _ in range(2000):
        for table in Path("/proc/net").glob("tcp*"):
            rows = [line.split() for line in table.read_text().splitlines()]
            if any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows):
                return
        time.sleep(0.01)
    raise Failed(f"no server came to listen on port {port}")


@contextmanager
def serving(*command: object) -> Iterator[IO[bytes]]:
    """Yields the server's output. Its complaints when its client leaves are of no interest."""
    pinned_command = pinned(True) + words(*command)
    with subprocess.Popen(pinned_command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            yield server.stdout
        finally:
            server.kill()


def from_rate(per_second: float, size: int) -> Figures:
    return {"msg_per_sec": per_second, "bytes_per_sec": per_second * size}


class Programs:
    def __init__(self, build: Path, rdma_address: str | None) -> None:
        self.build = build
        self.host = rdma_address or "127.0.0.1"
        # An emulated device needs longer to move enough messages.
        self.seconds = 1.0 if rdma_address else SECONDS
        self.ucx_plans: dict[tuple[str, int], tuple[str, int]] = {}

    def hawser(self, transport: str, test: str, size: int) -> Figures:
        options = words("--transport", transport, "-t", self.seconds, "-m", size)
        command = self.build / "hawser", "perf", "--self", "--json", *options, test
        result = json.loads(output(*command))
        if result["transport"] != transport:
            raise Failed(f"{test} ran on {result['transport']}, not {transport}")
        return dict(result)

    def own(self, program: str, command: str, transport: str) -> Figures:
        path = self.build / f"bench-{program}"
        return dict(json.loads(output(path, command, transport, self.host)))

    def system_calls(self, transport: str) -> Figures:
        with tempfile.NamedTemporaryFile("r") as trace:
            tracer = installed("strace", "strace"), "-o", trace.name
            program = self.build / "bench-costs", "small", transport, self.host
            messages = json.loads(output(*tracer, *program))["messages"]
            between_marks = trace.read().split("getppid()")[1]
        return {"messages": messages, "system_calls": between_marks.count("\n") - 1}

    def pair(self, program: str, carrier: str, pattern: str, size: int) -> Figures:
        """A server, which prints a line once it listens, and its driver, which prints JSON."""
        path = self.build / f"bench-{program}"
        job = f"{self.host}:{free_port()}", carrier, pattern, size, self.seconds
        with serving(path, "serve", *job) as printed:
            printed.readline()
            return dict(json.loads(output(*pinned(False), path, "drive", *job)))

    def bare_copy(self, size: int) -> Figures:
        program = self.build / "bench-bare-copy"
        return dict(json.loads(output(program, size, self.seconds)))

    @cached_property
    def ucx_perftest(self) -> str:
        prefix = self.build / "ucx"
        search = f"{prefix / 'bin'}:{os.environ['PATH']}"
        if not shutil.which("ucx_perftest", path=search) and shutil.which("micromamba"):
            print(f"Installing UCX {UCX_VERSION} in {prefix}", file=sys.stderr)
            package = "-c", "conda-forge", f"ucx={UCX_VERSION}"
            output("micromamba", "create", "-y", "-p", prefix, *package)
        path = shutil.which("ucx_perftest", path=search)
        if path is None:
            raise Unavailable("neither ucx_perftest nor micromamba is on PATH")
        version = output(Path(path).with_name("ucx_info"), "-v").split("\n")[0]
        print(f"UCX is version {version.split()[-1]}", file=sys.stderr)
        return path

    def ucx(self, test: str, size: int) -> Figures:
        if (test, size) not in self.ucx_plans:
            self.ucx_plans[test, size] = self.plan_ucx(test, size)
        return self.run_ucx(test, size, *self.ucx_plans[test, size])

    def ucx_by_default(self, test: str, size: int) -> Figures:
        """With all of its shared-memory transports, even if fewer are faster."""
        return self.run_ucx(test, size, "sm,self", max(8, (2 << 30) // size))

    def plan_ucx(self, test: str, size: int) -> tuple[str, int]:
        """Trials find its faster transports, and the count that fills the time."""
        count = max(8, min(1_000_000, (512 << 20) // size))
        rate, transports = max(
            (self.run_ucx(test, size, transports, count)["msg_per_sec"], transports)
            for transports in UCX_TRANSPORTS * 2
        )
        return transports, max(8, int(rate * self.seconds))

    def run_ucx(self, test: str, size: int, transports: str, count: int) -> Figures:
        port = free_port()
        program = "env", f"UCX_TLS={transports}", self.ucx_perftest, "-p", port
        options = words("-t", *test.split(), "-s", size, "-n", count, "-v", "-f")
        options += words("-w", max(2, count // 10))
        if test.startswith("ucp_am"):
            options.append("-y")  # The receiver copies each message out, as ours does.
        with serving(*program):
            wait_for_listener(port)
            table = output(*pinned(False), *program, "127.0.0.1", *options)
        rate = float(table.split()[-1].split(",")[-1])
        # The rate has more digits than the latency, of which it is the inverse.
        return {"latency_ns": 1e9 / rate, **from_rate(rate, size)}

    def qperf_test(self, test: str, size: int) -> Figures:
        """One of qperf's tests, which name their own transport, run by `hawser perf`."""
        options = words("-t", QPERF_SECONDS, "-m", size)
        command = self.build / "hawser", "perf", "--self", "--json", *options, test
        return dict(json.loads(output(*command)))

    def qperf(self, test: str, size: int) -> Figures:
        port = free_port()
        program = installed("qperf", "qperf"), "-lp", port
        options = words("-t", QPERF_SECONDS, "-m", size, "-uu", "-e", 6)
        with serving(*program):
            wait_for_listener(port)
            report = output(*pinned(False), *program, self.host, *options, test)
        figure = "latency_ns" if test.endswith("_lat") else "bytes_per_sec"
        return {figure: float(report.split()[-2])}

    def rstream(self, size: int) -> Figures:
        program = installed("rstream", "rdmacm-utils")
        options = words("-p", free_port(), "-S", size, "-C", 10_000, "-I", 1)
        with serving(program, *options):
            time.sleep(1)  # Its listener is the connection manager's, not in /proc/net.
            table = output(*pinned(False), program, "-s", self.host, *options)
        return from_rate(1e6 / float(table.split()[-1]), size)

    def ib_write_bw(self, size: int) -> Figures:
        port = free_port()
        program = installed("ib_write_bw", "perftest")
        options = words("-p", port, "-s", size, "-n", 64, "-F", "--output=bandwidth")
        with serving(program, *options):
            wait_for_listener(port)
            mebibytes = float(output(*pinned(False), program, *options, self.host))
        return from_rate(mebibytes * (1 << 20) / size, size)

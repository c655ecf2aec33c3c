"""Runs Hawser and its peers, one short measurement at a time."""

import json
import os
import shlex
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO

from hosts import Failed, Host, client, installed, output, words
from rows import BANDWIDTH, CPU, LATENCY, MIB, Figures, from_rate

QPERF_SECONDS = 1  # The least that qperf takes.
FILE_SIZE = 256 * MIB


@cache
def random_file() -> tuple[IO[bytes], str]:
    """With its checksum and size, as cksum prints them."""
    file = tempfile.NamedTemporaryFile(prefix="hawser-bench-")
    for _ in range(FILE_SIZE // MIB):
        file.write(os.urandom(MIB))
    file.flush()
    os.fsync(file.fileno())
    return file, output("sh", "-c", 'cksum <"$0"', file.name)


@dataclass(frozen=True)
class Programs:
    """Clients run on this host. Servers run on `server`, which has the address `host`."""

    build: Path
    server: Host
    host: str
    seconds: float

    def perf(self, test: str, size: int, seconds: float, *options: str) -> Figures:
        program = self.build / "hawser", "perf"
        job = "--json", "-vt", *options, "-t", seconds, "-m", size, test
        if self.server.is_remote:
            port = self.server.free_port()
            with self.server.serving(*program, "--bind", self.host, "-lp", port, ready=port):
                result = json.loads(client(*program, self.host, "-lp", port, *job))
        else:
            result = json.loads(output(*program, "--self", *job, patience=30))
        if "loc_cpus_used" in result and result.get(BANDWIDTH):
            # Each end reports on its whole host.
            cpus = result["loc_cpus_used"] + (result["rem_cpus_used"] if self.server.is_remote else 0)
            result[CPU] = 1e9 * cpus / result[BANDWIDTH]
        return dict(result)

    def hawser(self, transport: str, test: str, size: int) -> Figures:
        result = self.perf(test, size, self.seconds, "--transport", transport)
        if str(result["transport"]) != transport:
            raise Failed(f"{test} ran on {result['transport']}, not {transport}")
        return result

    def qperf_test(self, test: str, size: int) -> Figures:
        """One of qperf's tests, which name their own transport, run by `hawser perf`."""
        return self.perf(test, size, QPERF_SECONDS)

    def own(self, program: str, command: str, transport: str) -> Figures:
        """A program that starts both ends itself, and so needs one host."""
        path = self.build / f"bench-{program}"
        return dict(json.loads(output(path, command, transport, self.host)))

    def bare(self, program: str, *arguments: int) -> Figures:
        return dict(json.loads(output(self.build / f"bench-bare-{program}", *arguments, self.seconds)))

    def system_calls(self, transport: str) -> Figures:
        with tempfile.NamedTemporaryFile("r") as trace:
            tracer = installed("strace", "strace"), "-o", trace.name
            program = self.build / "bench-costs", "small", transport, self.host
            messages = json.loads(output(*tracer, *program))["messages"]
            between_marks = trace.read().split("getppid()")[1]
        return {"messages": messages, "system_calls": between_marks.count("\n") - 1}

    def pair(self, program: str, carrier: str, pattern: str, size: int, one_core: bool = False) -> Figures:
        """A server, which prints a line once it listens, and its driver, which prints JSON."""
        path = self.build / f"bench-{program}"
        job = f"{self.host}:{self.server.free_port()}", carrier, pattern, size, self.seconds
        with self.server.serving(path, "serve", *job, ready="listening", one_core=one_core):
            report, _, cpus = self.timed(lambda: client(path, "drive", *job))
        figures = dict(json.loads(report))
        if figures.get(BANDWIDTH):
            figures.setdefault(CPU, 1e9 * cpus / figures[BANDWIDTH])
        return figures

    def busy_seconds(self) -> float:
        """Of all the CPUs of both hosts."""
        reports = [Path("/proc/stat").read_text()]
        if self.server.is_remote:
            reports.append(str(self.server.ask("shell", "head -1 /proc/stat")))
        columns = 1, 2, 3, 6, 7  # User, nice, system, and hard and soft interrupts.
        return sum(int(each.split()[column]) for each in reports for column in columns) / os.sysconf(
            "SC_CLK_TCK"
        )

    def timed(self, work: Callable[[], object]) -> tuple[str, float, float]:
        """What it gave, the seconds that it took, and how many CPUs were busy meanwhile."""
        busy, start = self.busy_seconds(), time.perf_counter()
        report = str(work())
        taken = time.perf_counter() - start
        return report, taken, (self.busy_seconds() - busy) / taken

    def cat(self, transport: str) -> Figures:
        program = self.build / "hawser", "cat", "--transport", transport
        port = self.server.free_port()
        address = f"{self.host}:{port}"
        return self.copy_file(words(*program, "-d", "-l", address), words(*program, address), port)

    def netcat(self) -> Figures:
        program, port = installed("nc.openbsd", "netcat-openbsd"), self.server.free_port()
        address = self.host, port
        return self.copy_file(words(program, "-dnl", *address), words(program, "-Nn", *address), port)

    def copy_file(self, receiver: list[str], sender: list[str], port: int) -> Figures:
        """Timed from the start of the sender until both have exited."""
        source, checksum = random_file()
        copy = shlex.quote(f"{source.name}.copy")
        try:
            with self.server.serving("sh", "-c", f'set -C; exec "$@" >{copy}', "sh", *receiver, ready=port):
                send = "sh", "-c", 'exec "$@" <"$0"', source.name, *sender
                _, taken, cpus = self.timed(lambda: (client(*send), self.server.ask("wait")))
            if self.server.ask("shell", f"cksum <{copy}") != checksum:
                raise Failed(f"the file that {receiver[0]} wrote differs from its input")
        finally:
            with suppress(Failed):  # It would hide the failure or the signal that led here.
                self.server.ask("shell", f"rm -f {copy}")
        return {BANDWIDTH: FILE_SIZE / taken, CPU: 1e9 * cpus * taken / FILE_SIZE}

    def qperf(self, test: str, size: int) -> Figures:
        port = self.server.free_port()
        program = installed("qperf", "qperf"), "-lp", port
        options = words("-t", QPERF_SECONDS, "-m", size, "-uu", "-e", 6)
        with self.server.serving(*program, ready=port):
            report = client(*program, self.host, *options, test)
        return {LATENCY if test.endswith("_lat") else BANDWIDTH: float(report.split()[-2])}

    def rstream(self, size: int, burst: int, turns: int) -> Figures:
        """The two ends take turns at sending a burst. With bursts of one, that measures latency."""
        program = installed("rstream", "rdmacm-utils")
        options = words("-p", self.server.free_port(), "-S", size, "-C", burst, "-I", turns)
        with self.server.serving(program, *options, ready=None):
            # Its listener is the connection manager's, not in /proc/net, and its exit status is always 0.
            for _ in range(10):
                time.sleep(0.3)
                try:
                    microseconds = float(client(program, "-s", self.host, *options).split()[-1])
                except (Failed, ValueError, IndexError):
                    continue
                return {LATENCY: 1e3 * microseconds, **from_rate(1e6 / microseconds, size)}
        raise Failed("rstream did not connect")

    def perftest(self, name: str, size: int, count: int, figure: str) -> float:
        port = self.server.free_port()
        program = installed(name, "perftest"), "-p", port, "-s", size, "-n", count, "-F", f"--output={figure}"
        with self.server.serving(*program, ready=port):
            return float(client(*program, self.host))

    def ib_write_bw(self, size: int, count: int) -> Figures:
        return {BANDWIDTH: MIB * self.perftest("ib_write_bw", size, count, "bandwidth")}

    def ib_send_lat(self, size: int, count: int) -> Figures:
        return {LATENCY: 1e3 * self.perftest("ib_send_lat", size, count, "latency")}

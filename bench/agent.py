"""Runs the servers of one host, one at a time: a JSON request and a JSON answer on each line.

hosts.py sends this text to the host, so it imports nothing of the project. The server is killed when the
input ends, when no request comes for too long, and when this program is killed itself.
"""

import json
import os
import random
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

PATIENCE = 30
LONGEST_SILENCE = 600


def is_listening(port: int) -> bool:
    """Looks without connecting, since most peers serve only their first client."""
    for table in Path("/proc/net").glob("tcp*"):
        with table.open() as lines:
            for _, local, _, state, *_ in map(str.split, lines):
                if state not in ("st", "0A"):
                    break  # Listeners come first.
                if local.endswith(f":{port:04X}"):
                    return True
    return False


class Agent:
    def __init__(self) -> None:
        self.server: subprocess.Popen[bytes] | None = None
        self.printed = tempfile.TemporaryFile()

    def free_port(self) -> int:
        """Below the ports that the kernel gives to clients, so that none of them takes it meanwhile."""
        for port in random.sample(range(20_000, 32_000), 100):
            with suppress(OSError), socket.socket() as probe:
                probe.bind(("", port))
                return port
        raise OSError("no port is free")

    def start(self, command: list[str], first_cpu: bool, ready: str | int | None) -> None:
        """Returns once the server has printed the text `ready`, or listens on that TCP port."""
        self.stop()
        self.printed = tempfile.TemporaryFile()
        cpu = (min if first_cpu else max)(os.sched_getaffinity(0))
        self.server = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", "taskset", "-c", str(cpu), *command],
            stdin=subprocess.DEVNULL,
            stdout=self.printed,
            stderr=self.printed,
            process_group=0,
        )
        deadline = time.monotonic() + PATIENCE
        while ready and not (is_listening(ready) if isinstance(ready, int) else ready in self.text()):
            if self.server.poll() is not None or time.monotonic() > deadline:
                raise OSError(f"{command[0]} did not come to listen: {self.text()}")
            if select.select([sys.stdin], [], [], 0.003)[0]:
                sys.exit()  # No request comes before our answer, so the input has ended.

    def text(self) -> str:
        return os.pread(self.printed.fileno(), 4096, 0).decode(errors="replace")

    def wait(self) -> None:
        if self.server and self.server.wait(PATIENCE) != 0:
            raise OSError(f"the server failed: {self.text()}")

    def stop(self) -> None:
        if self.server and self.server.returncode is None:
            os.killpg(self.server.pid, signal.SIGKILL)
            self.server.wait()

    def shell(self, line: str) -> str:
        done = subprocess.run(line, shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode != 0:
            raise OSError(f"{line}: {done.stderr or 'failed'}")
        return done.stdout

    def serve(self) -> None:
        while True:
            if not select.select([sys.stdin], [], [], LONGEST_SILENCE)[0]:
                self.stop()
            if not (line := sys.stdin.readline()):
                return
            method, *arguments = json.loads(line)
            try:
                answer = {"value": getattr(self, method)(*arguments)}
            except (OSError, subprocess.SubprocessError) as failure:
                answer = {"failure": str(failure)}
            print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    for ending in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
        signal.signal(ending, lambda *_: sys.exit(1))
    agent = Agent()
    try:
        agent.serve()
    finally:
        agent.stop()

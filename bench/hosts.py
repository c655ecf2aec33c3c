"""Starts clients on this host, and servers on this one or another."""

import json
import os
import select
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

PATIENCE = 120


class Unavailable(Exception):
    """A program that a row needs is not on this machine."""


class Failed(Exception):
    """A program ran and gave no measurement."""


def words(*parts: object) -> list[str]:
    return [str(part) for part in parts]


def output(*command: object, patience: float = PATIENCE) -> str:
    line, pipe = words(*command), subprocess.PIPE
    with subprocess.Popen(
        line, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True, process_group=0
    ) as program:
        try:
            printed, complaint = program.communicate(timeout=patience)
        finally:
            if program.returncode is None:  # Its children too, which would disturb the rows that follow.
                os.killpg(program.pid, signal.SIGKILL)
    if program.returncode != 0:
        raise Failed(f"{(complaint or printed).strip()} ({shlex.join(line)})")
    return printed


def installed(name: str, package: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise Unavailable(f"{name} is not installed (Debian package {package})")
    return path


def client(*command: object) -> str:
    """Runs on the first CPU. Servers have the last."""
    return output("taskset", "-c", min(os.sched_getaffinity(0)), *command, patience=30)


class Host:
    """Where servers run. `shell` takes one command line, as `ssh node7` does, and is called once."""

    def __init__(self, shell: str | None = None) -> None:
        self.is_remote = shell is not None
        self.shell = shlex.split(shell or "sh -c")
        self.agent: subprocess.Popen[bytes] | None = None
        self.servers_started = 0

    def ask(self, *request: object) -> Any:
        """Calls a method of agent.py's Agent there."""
        if self.agent is None:
            source = Path(__file__).with_name("agent.py").read_text()
            command = *self.shell, f"exec python3 -I -c {shlex.quote(source)}"
            self.agent = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        requests, answers = self.agent.stdin, self.agent.stdout
        assert requests and answers
        answer = None
        try:
            with suppress(BrokenPipeError, ValueError):
                requests.write(json.dumps(request).encode() + b"\n")
                if select.select([answers], [], [], PATIENCE)[0]:
                    answer = json.loads(answers.readline())
        finally:
            if answer is None:  # A late answer would be taken for that of the next request.
                requests.close()
                self.agent = None
        if answer is None:
            raise Failed(f"python3 gave no answer through `{shlex.join(self.shell)}`")
        if "failure" in answer:
            raise Failed(answer["failure"].strip())
        return answer["value"]

    def free_port(self) -> int:
        return int(self.ask("free_port"))

    @contextmanager
    def serving(self, *command: object, ready: str | int | None, one_core: bool = False) -> Iterator[None]:
        self.servers_started += 1
        try:
            self.ask("start", words(*command), one_core, ready)
            yield
        finally:
            if self.agent:
                with suppress(Failed):  # An agent that has ended took its server with it.
                    self.ask("stop")

"""Starts the program under test, which $HAWSER names, and reads its output."""

import contextlib
import json
import os
import re
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HAWSER = str(Path(os.environ.get("HAWSER", ROOT / "build/hawser")).resolve())
LOCAL_TRANSPORTS = ("shm", "tcp")
# Only a hang takes this long.
PATIENCE = 60


def run(*words, **options):
    options = {
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "text": True,
        "timeout": PATIENCE,
        **options,
    }
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run([str(word) for word in words], check=False, **options)


def perf(line, **options):
    return run(HAWSER, "perf", *line.split(), **options)


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def free_port():
    with socket.create_server(("", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition):
    end = time.monotonic() + PATIENCE
    while not (answer := condition()):
        assert time.monotonic() < end, "the condition never held"
        time.sleep(0.01)
    return answer


def children(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


def is_measuring(pid):
    """A server's process starts its threads when the test begins."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return len(os.listdir(f"/proc/{pid}/task")) > 1
    return False


def on_terminal(*words, **options):
    """Runs a command with a terminal as its standard error, and also returns what it showed there."""
    ours, theirs = os.openpty()
    result = run(*words, stderr=theirs, env={**os.environ, "TERM": "xterm"}, **options)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while block := os.read(ours, 65536):
            shown += block
    os.close(ours)
    return result, shown.decode()


def in_guests(device, *scripts):
    """Runs each script in a guest of its own, and returns the outcome of each step of the last."""
    prologue = f"hawser={HAWSER}\n" + Path(__file__).with_name("guest_functions.sh").read_text()
    commands = [prologue + script for script in scripts]
    limit = int(os.environ.get("GUEST_LIMIT", 600))
    environment = {**os.environ, "GUEST_LIMIT": str(limit)}
    result = run(ROOT / "tools/rdma-guests", device, *commands, cwd=ROOT, env=environment, timeout=None)
    assert result.returncode == 0, result.stdout + result.stderr
    output = result.stdout
    if len(scripts) > 1:
        output = "".join(re.findall(rf"^\[{len(scripts)}\] (.*\n)", output, re.M))
    steps = re.findall(r"^== (.*?)\n(.*?)^== status (\d+)\n", output, re.M | re.S)
    return {name: subprocess.CompletedProcess(name, int(status), text, text) for name, text, status in steps}


class Case(unittest.TestCase):
    maxDiff = None

    def folder(self):
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, *words, **options):
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            **options,
        }
        process = self.enterContext(subprocess.Popen([str(word) for word in words], **options))
        self.addCleanup(process.kill)
        return process

    def start_listening(self, *words, **options):
        """For a command that picks a port and names it."""
        process = self.start(*words, **options)
        line = process.stderr.readline().decode()
        self.assertRegex(line, r"listening on .*:\d+$")
        process.port = int(line.rsplit(":", 1)[1])
        return process

    def start_server(self, line=""):
        return self.start_listening(HAWSER, "perf", "-lp", 0, *line.split())

    def succeeds(self, result):
        self.assertEqual(result.returncode, 0, f"{result.args}\n{result.stdout}\n{result.stderr}")
        return result.stdout

    def fails(self, result, pattern):
        self.assertIn(result.returncode, (1, 2), f"{result.args}\n{result.stdout}\n{result.stderr}")
        self.assertRegex(result.stderr, pattern)

    def measure(self, line):
        return records(self.succeeds(perf(f"--json {line}")))

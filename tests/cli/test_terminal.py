"""Commands that are typed on a terminal, the README's among them."""

import contextlib
import os
import re
import select
import signal
import time
from pathlib import Path

from support import HAWSER, PATIENCE, ROOT, Case, free_port


class OnATerminal(Case):
    def type(self, line, folder=None):
        """Gives the line to a shell that has a terminal of its own."""
        ours, theirs = os.openpty()
        self.addCleanup(os.close, ours)
        line = line.replace("build/hawser", HAWSER)
        shell = self.start(
            *"setsid --ctty bash -o pipefail -c".split(),
            line,
            cwd=folder,
            env={**os.environ, "TERM": "xterm"},
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
        )
        os.close(theirs)
        self.addCleanup(lambda: shell.poll() is None and os.killpg(shell.pid, signal.SIGKILL))
        shell.terminal, shell.shown = ours, ""
        return shell

    def shows(self, shell, pattern):
        end = time.monotonic() + PATIENCE
        with contextlib.suppress(OSError):
            while not re.search(pattern, shell.shown) and time.monotonic() < end:
                if select.select([shell.terminal], [], [], 1)[0]:
                    shell.shown += os.read(shell.terminal, 65536).decode()
        self.assertRegex(shell.shown, pattern)

    def readme(self, word):
        block = re.search(r"## Commands\n+```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
        lines = [line.partition("#")[0].replace("node7", "localhost") for line in block.splitlines()]
        return [line for line in lines if f"hawser {word}" in line]

    def test_the_readmes_transfer_ends_by_itself(self):
        port = str(free_port())
        receive, send = (line.replace("7000", port) for line in self.readme("cat"))
        for typed, line in (b"", receive), (b"\n", receive), (b"ls\n", f"set -m; {receive} & wait $!"):
            here, there = self.folder(), self.folder()
            (here / "dir").mkdir()
            (here / "dir/file").write_bytes(data := os.urandom(1 << 20))
            receiver = self.type(line, there)
            self.shows(receiver, "listening")
            os.write(receiver.terminal, typed)
            self.assertEqual((self.type(send, here).wait(PATIENCE), receiver.wait(PATIENCE)), (0, 0))
            self.assertTrue((there / "dir/file").read_bytes() == data)

    def test_the_readmes_other_commands_run(self):
        port = free_port()
        serve, measure = self.readme("perf")
        self.shows(self.type(f"{serve} -lp {port}"), "listening")
        has_device = any(Path("/sys/class/infiniband").glob("*"))
        for line, pattern, needs_device in [
            (measure, r"(?s)latency +=.*rc_bw:.*(bw +=|RDMA)", True),
            (*self.readme("doctor"), "programs get shm", True),
            (*self.readme("devices"), "MTU|no RDMA device", False),
        ]:
            shell = self.type(line.replace("localhost", f"localhost:{port}"))
            self.shows(shell, pattern)
            self.assertEqual(shell.wait(PATIENCE), int(needs_device and not has_device), shell.shown)

    def test_someone_who_sees_the_output_can_answer_after_its_end(self):
        port = free_port()
        listener = self.type(f"build/hawser cat -l {port}")
        self.shows(listener, "listening")
        client = self.start("sh", "-c", f"echo question | {HAWSER} cat localhost:{port}")
        self.shows(listener, "(?s)question.*Ctrl-D")
        os.write(listener.terminal, b"answer\n\x04")
        self.assertEqual(client.communicate(timeout=PATIENCE), (b"answer\n", b""))
        self.assertEqual((client.returncode, listener.wait(PATIENCE)), (0, 0))

    def test_typing_is_sent_while_the_output_goes_to_a_pipe(self):
        listener = self.start_listening(HAWSER, "cat", "-l", 0, stdin=self.start("sleep", PATIENCE).stdout)
        client = self.type(f"build/hawser cat localhost:{listener.port} | cat")
        os.write(client.terminal, b"typed\n\x04")
        self.assertEqual(listener.stdout.read(), b"typed\n")

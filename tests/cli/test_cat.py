import ctypes
import errno
import filecmp
import hashlib
import os
import random
import resource
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

from support import HAWSER, LOCAL_TRANSPORTS, PATIENCE, ROOT, Case, free_port, on_terminal, run

PIPE = subprocess.PIPE
SIZE = ctypes.c_size_t
WAIT = ctypes.c_int64(PATIENCE * 10**9)
FULL_DISK = "incomplete: the peer failed: cannot write standard output: No space"


class Cat(Case):
    def listen(self, *words, address="0", **options):
        return self.start_listening(HAWSER, "cat", "-l", address, *words, **options)

    def dial(self, listener, transport, **options):
        return self.start(
            HAWSER, "cat", "-v", "--transport", transport, f"localhost:{listener.port}", **options
        )

    def ends(self, process, status, pattern=""):
        self.assertEqual(process.wait(PATIENCE), status)
        self.assertRegex(process.stderr.read().decode() + "\n", pattern or "\n")

    def file(self, size):
        path = self.folder() / "data"
        path.write_bytes(random.Random(size).randbytes(size))
        return self.enterContext(path.open("rb"))

    def each_transport(self, check):
        for transport in LOCAL_TRANSPORTS:
            with self.subTest(transport):
                check(transport)

    def test_a_source_tree_arrives_with_an_equal_checksum(self):
        tar = ["tar", "c", "-C", ROOT, "include", "src", "cli", "docs"]
        expected = hashlib.sha256(run(*tar, text=False).stdout).digest()

        def check(transport):
            listener = self.listen()
            sender = self.dial(listener, transport, stdin=self.start(*tar).stdout)
            self.assertEqual(hashlib.sha256(listener.stdout.read()).digest(), expected)
            self.ends(sender, 0, f"over {transport}")
            self.ends(listener, 0)

        self.each_transport(check)

    def test_both_directions_run_at_once(self):
        for sizes in (0, 0), (1, 0), (0, 262145), (20_000_001, 17_000_000):

            def check(transport):
                inputs = [self.file(size) for size in sizes]
                outputs = [self.enterContext((self.folder() / "copy").open("wb")) for _ in sizes]
                listener = self.listen(stdin=inputs[0], stdout=outputs[1])
                self.ends(
                    self.dial(listener, transport, stdin=inputs[1], stdout=outputs[0]), 0, f"over {transport}"
                )
                self.ends(listener, 0)
                for original, copy in zip(inputs, outputs):
                    self.assertTrue(filecmp.cmp(original.name, copy.name, shallow=False))

            self.each_transport(check)

    def test_the_end_of_input_is_passed_on_and_the_answer_still_comes(self):
        def check(transport):
            listener = self.listen(stdin=PIPE)
            client = self.dial(listener, transport, stdin=PIPE)
            client.stdin.write(b"question")
            client.stdin.close()
            self.assertEqual(listener.stdout.read(), b"question")
            listener.stdin.write(b"answer")
            listener.stdin.close()
            self.assertEqual(client.stdout.read(), b"answer")
            self.ends(client, 0)
            self.ends(listener, 0)

        self.each_transport(check)

    def test_both_ends_fail_when_the_far_side_cannot_write(self):
        for size in 1, 30_000_000:

            def check(transport):
                full = self.enterContext(open("/dev/full", "wb"))
                listener = self.listen(stdout=full)
                self.ends(self.dial(listener, transport, stdin=self.file(size)), 1, FULL_DISK)
                self.ends(listener, 1, "cannot write standard output: No space")
                listener = self.listen(stdin=self.file(size))
                self.ends(self.dial(listener, transport, stdout=full), 1, "No space")
                self.ends(listener, 1, FULL_DISK)

            self.each_transport(check)

    def test_the_cause_arrives_while_both_directions_are_busy_or_the_input_is_idle(self):
        def check(transport):
            full, endless = self.enterContext(open("/dev/full", "wb")), self.enterContext(open("/dev/zero"))
            listener = self.listen(stdin=endless, stdout=full)
            self.ends(self.dial(listener, transport, stdin=endless, stdout=subprocess.DEVNULL), 1, FULL_DISK)
            sender = self.dial(self.listen(stdout=full), transport, stdin=PIPE)
            os.write(sender.stdin.fileno(), b"x")
            self.ends(sender, 1, FULL_DISK)

        self.each_transport(check)

    def program(self, listener, max_message):
        """A peer that uses the library. Returns a function that makes a call on its connection."""
        library = ctypes.CDLL(str(Path(HAWSER).with_name("libhawser.so")))
        options, connection = ctypes.c_void_p(), ctypes.c_void_p()
        library.hawser_options_create(ctypes.byref(options))
        library.hawser_options_set(options, b"max_message", b"%d" % max_message)
        address = b"localhost:%d" % listener.port
        self.assertEqual(library.hawser_connect(address, options, WAIT, ctypes.byref(connection)), 0)
        self.addCleanup(library.hawser_connection_free, connection)
        return lambda name, *arguments: getattr(library, f"hawser_{name}")(connection, *arguments)

    def test_a_peers_cause_stays_text(self):
        listener = self.listen()
        call = self.program(listener, (1 << 30) + 0xCA7)
        self.assertEqual(call("send_with_header", b"\x1b[2J\n", SIZE(5), None, SIZE(0), WAIT, 0), 0)
        self.ends(listener, 1, r"the peer failed: \\x1b\[2J\\x0a\n")

    def test_another_program_gets_the_data_alone_and_its_headers_mean_nothing(self):
        listener = self.listen(stdin=self.file(5))
        call = self.program(listener, 1 << 30)
        room, size = ctypes.create_string_buffer(99), SIZE()
        self.assertEqual((call("receive", room, SIZE(99), WAIT, ctypes.byref(size)), size.value), (0, 5))
        self.assertEqual(call("receive", room, SIZE(99), WAIT, ctypes.byref(size)), errno.ENODATA)
        for body in b"", b"data":
            self.assertEqual(call("send_with_header", b"key", SIZE(3), body, SIZE(len(body)), WAIT, 0), 0)
        self.assertEqual(call("close"), 0)
        self.assertEqual(listener.stdout.read(), b"data")
        self.ends(listener, 0)

    def test_a_cat_with_a_max_message_of_its_own_is_served_too(self):
        listener = self.listen(env={**os.environ, "HAWSER_MAX_MESSAGE": "3"})
        self.succeeds(run(HAWSER, "cat", "localhost", listener.port, input="some data"))
        self.assertEqual(listener.stdout.read(), b"some data")

    def test_the_address_can_be_attached_and_letters_bundled(self):
        for line in (
            "--listen=0",
            "-l0",
            "-l=0",
            "-dl0",
            "-ldv 0",
            "--listen=localhost:0",
            "-l0 --transport=tcp",
        ):
            with self.subTest(line):
                listener = self.start_listening(HAWSER, "cat", *line.split())
                self.succeeds(run(HAWSER, "cat", "localhost", listener.port))
                self.ends(listener, 0, "connected to" if "v" in line else "")

    def test_the_sender_waits_for_a_write_that_fails_late(self):
        def check(transport):
            listener = self.listen()
            # It fits the window, and not the pipe.
            sender = self.dial(listener, transport, stdin=self.file(2_000_000))
            listener.stdout.read(1)
            time.sleep(0.5)
            self.assertIsNone(sender.poll())
            listener.stdout.close()
            self.ends(sender, 1, "incomplete.*Broken pipe")
            self.ends(listener, 1, "Broken pipe")

        self.each_transport(check)

    def test_a_limit_on_file_size_is_reported(self):
        output = self.enterContext((self.folder() / "copy").open("wb"))
        listener = self.listen(
            stdout=output, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))
        )
        self.ends(self.dial(listener, "auto", stdin=self.file(100)), 1, "incomplete")
        self.ends(listener, 1, "File too large")

    def test_unusable_standard_streams_fail_both_ends(self):
        folder = os.open(self.folder(), os.O_RDONLY)
        self.addCleanup(os.close, folder)
        for options in {"stdin": folder}, {"preexec_fn": lambda: os.close(0)}:
            listener = self.listen()
            self.ends(self.dial(listener, "auto", **options), 1, "cannot read standard input")
            self.ends(listener, 1, "incomplete")
        listener = self.listen(preexec_fn=lambda: os.close(1))
        self.ends(self.dial(listener, "auto", stdin=self.file(5)), 1, "incomplete")
        self.ends(listener, 1, "cannot write standard output")

    def test_a_killed_peer_is_never_a_clean_end(self):
        def check(transport):
            for victim, how in (0, signal.SIGKILL), (1, signal.SIGKILL), (1, signal.SIGINT):
                listener = self.listen()
                sender = self.dial(
                    listener,
                    transport,
                    stdin=PIPE,
                    preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                )
                sender.stdin.write(b"part")
                sender.stdin.flush()
                self.assertEqual(listener.stdout.read(4), b"part")
                self.assertEqual(sender.stdout.read(), b"")
                (listener, sender)[victim].send_signal(how)
                self.ends((sender, listener)[victim], 1, "incomplete")

        self.each_transport(check)

    def test_non_blocking_pipes_lose_nothing(self):
        data = random.Random(1).randbytes(8_000_000)
        listener = self.listen(preexec_fn=lambda: os.set_blocking(1, False))
        sender = self.dial(listener, "auto", stdin=PIPE, preexec_fn=lambda: os.set_blocking(0, False))
        time.sleep(0.1)
        threading.Thread(target=lambda: (sender.stdin.write(data), sender.stdin.close())).start()
        time.sleep(0.1)
        self.assertTrue(listener.stdout.read() == data)
        self.ends(sender, 0)

    def test_a_socket_as_output_stays_usable_for_others(self):
        ours, theirs = map(self.enterContext, socket.socketpair())
        listener = self.listen(stdout=theirs)
        self.succeeds(run(HAWSER, "cat", "localhost", listener.port, input="data "))
        self.ends(listener, 0)
        theirs.sendall(b"later")
        self.assertEqual(ours.recv(10, socket.MSG_WAITALL), b"data later")

    def test_a_socket_as_both_input_and_output_is_shown_the_end(self):
        ours, theirs = map(self.enterContext, socket.socketpair())
        ours.settimeout(PATIENCE)
        listener = self.listen(stdin=theirs, stdout=theirs)
        client = self.dial(listener, "auto")
        self.assertEqual(ours.recv(1), b"")
        ours.shutdown(socket.SHUT_WR)
        self.ends(client, 0)

    def test_a_foreign_client_does_not_use_up_the_listener(self):
        listener = self.listen("-d", stdin=PIPE)
        with socket.create_connection(("127.0.0.1", listener.port)) as stranger:
            stranger.sendall(b"GET / HTTP/1.0\r\n\r\n")
        sent = run(HAWSER, "cat", "127.0.0.1", listener.port, input="hello")
        self.assertEqual((sent.returncode, sent.stderr), (0, ""))
        self.assertEqual(listener.stdout.read(), b"hello")

    def test_a_terminal_shows_the_transport_and_progress(self):
        listener = self.listen()
        slow = self.start("sh", "-c", "echo one; sleep 1")
        result, shown = on_terminal(HAWSER, "cat", f"localhost:{listener.port}", stdin=slow.stdout)
        self.succeeds(result)
        self.assertRegex(shown, r"over shm(.|\n)*sent 4 bytes[^\n]*\r\x1b\[K.*sent 4 bytes")

    def test_mistakes_are_named(self):
        for words, pattern in [
            ([], "one address"),
            (["node7"], "port is missing"),
            (["::1:7000"], "brackets"),
            (["-l", "70000"], "0 to 65535"),
            (["--transport", "pigeon", "localhost:1"], "not a transport"),
            (["--transport"], "needs a value"),
            (["--quiet=1", "localhost:1"], "--quiet=1: that option takes no value"),
            (["-lx", "0"], "-lx holds neither"),
            (["--frob", "localhost:1"], "--frob is not an option"),
            ([f"127.0.0.1:{free_port()}"], "refused|listens"),
        ]:
            with self.subTest(words):
                self.fails(run(HAWSER, "cat", *words), pattern)


class Main(Case):
    def test_help_and_version(self):
        self.assertRegex(self.succeeds(run(HAWSER, "--help")), r"(?s)cat .*perf .*Examples")
        self.assertRegex(self.succeeds(run(HAWSER, "--version")), r"^hawser \d+\.\d+\.\d+\n$")
        for command in "cat", "perf":
            self.assertIn("Examples", self.succeeds(run(HAWSER, command, "--help")))
        self.fails(run(HAWSER, "dog"), "not a command")
        self.fails(run(HAWSER), "Usage")

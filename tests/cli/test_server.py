"""The benchmark server outlives whatever a client does."""

import ctypes
import errno
import os
import random
import signal
import socket
import struct
import time

import wire
from support import HAWSER, PATIENCE, Case, children, free_port, is_measuring, perf, records, run, wait_until


def forbid_ipv6():
    """Makes socket(AF_INET6) fail as it does on a kernel without IPv6."""
    number = {"x86_64": 41, "aarch64": 198}[os.uname().machine]
    load, jump_if, answer = 0x20, 0x15, 0x06
    program = [
        (load, 0, 0, 0),
        (jump_if, 0, 3, number),
        (load, 0, 0, 16),
        (jump_if, 0, 1, socket.AF_INET6),
        (answer, 0, 0, 0x50000 | errno.EAFNOSUPPORT),
        (answer, 0, 0, 0x7FFF0000),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    no_new_privileges, set_seccomp, filtered = 38, 22, 2
    prctl = ctypes.CDLL(None).prctl
    assert prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert prctl(set_seccomp, filtered, struct.pack("HP", len(program), ctypes.addressof(code))) == 0


class Server(Case):
    def setUp(self):
        self.server = self.start_server()

    def connect(self, port=None, **options):
        address = ("127.0.0.1", port or self.server.port)
        return self.enterContext(socket.create_connection(address, PATIENCE, **options))

    def client(self, line):
        return self.start(HAWSER, "perf", f"localhost:{self.server.port}", "--json", *line.split())

    def serves_the_next(self):
        client = self.client("-t 20ms tcp_lat")
        output, errors = client.communicate(timeout=PATIENCE)
        self.assertEqual(client.returncode, 0, errors)
        self.assertGreater(records(output)[0]["latency_ns"], 0)

    def log(self):
        self.server.terminate()
        return b"".join(self.server.communicate(timeout=PATIENCE)).decode()

    def advance(self, steps):
        """Goes that many steps into a test of an hour, and returns the sockets."""
        sockets = [control := self.connect()]
        request = wire.request("tcp_bw", time=3600, timeout=3600)
        for step in [
            lambda: control.sendall(request[:3]),
            lambda: control.sendall(request[3:100]),
            lambda: control.sendall(request[100:]),
            lambda: sockets.append(self.connect(wire.receive_port(control))),
            lambda: control.sendall(wire.BEFORE[:9]),
            lambda: control.sendall(wire.BEFORE[9:]),
            lambda: self.assertEqual(wire.receive(control, len(wire.BEFORE)), wire.BEFORE),
            lambda: sockets[1].sendall(b"x" * 100),
        ][:steps]:
            step()
        return sockets

    def test_a_client_may_leave_at_any_phase(self):
        for steps in range(9):
            for reset in False, True:
                for peer in self.advance(steps):
                    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))
                    peer.close()
                self.serves_the_next()
        wait_until(lambda: not children(self.server.pid))
        self.assertEqual(self.log(), "")

    def test_clients_that_stall_while_setting_up_hold_up_nobody(self):
        for steps in range(6):
            self.advance(steps)
        self.serves_the_next()

    def test_a_client_that_falls_silent_in_a_test_loses_its_turn(self):
        control = self.connect()
        control.sendall(wire.request("tcp_bw", time=3600, timeout=1))
        self.connect(wire.receive_port(control))
        control.sendall(wire.BEFORE)
        wire.receive(control, len(wire.BEFORE))
        self.serves_the_next()
        self.assertIn(b"no message got through", wire.receive(control, 300))

    def test_a_stopped_client_of_a_one_sided_test_loses_its_turn_and_a_live_one_does_not(self):
        client = self.client("-to 1 -t 3600 --transport tcp get_bw")
        (worker,) = wait_until(lambda: list(filter(is_measuring, children(self.server.pid))))
        time.sleep(4.5)
        self.assertIn(worker, children(self.server.pid))
        client.send_signal(signal.SIGSTOP)
        self.serves_the_next()

    def test_a_silent_client_that_was_given_its_turn_early_loses_it(self):
        self.server = self.start_server("-lto 1")
        control = self.connect()
        control.sendall(wire.request("tcp_bw", msg_size=32 << 20, timeout=3600))
        wire.receive_port(control)
        self.serves_the_next()

    def test_a_web_probe_is_not_logged(self):
        control = self.connect()
        control.sendall(b"GET / HTTP/1.1\r\n\r\n")
        wire.receive(control, 300)
        self.assertEqual(self.log(), "")

    def test_a_crowd_of_silent_connections_is_bounded_and_locks_nobody_out(self):
        for _ in range(200):
            self.connect()
        self.serves_the_next()
        self.assertLessEqual(len(children(self.server.pid)), 130)

    def test_absurd_requests_are_refused_with_the_limit(self):
        most = 2**32 - 1
        extended = wire.request("conf")[: -len(wire.OFFER)] + wire.OFFER
        for request, pattern in [
            (wire.request("tcp_bw", msg_size=most), "msg_size is limited to 1 GiB"),
            (wire.request("tcp_bw", msg_size=0), "at least 1"),
            (wire.request("udp_bw", msg_size=70000), "at most 65507"),
            (wire.request("tcp_bw", time=most), "time is limited"),
            (wire.request("tcp_bw", time=0, no_msgs=5), "never end"),
            (wire.request("tcp_bw", timeout=most), "timeout is limited"),
            (wire.request("tcp_bw", timeout=0), "more than 0"),
            (wire.request("tcp_bw", port=most), "limited to 65535"),
            (wire.request("tcp_bw", port=self.server.port), "in use"),
            (wire.request("tcp_bw", affinity=most), "limited"),
            (wire.request("tcp_bw", sock_buf_size=most), "limited"),
            (wire.request("tcp_bw", texts=b"x" * 128), "limited to 31 characters"),
            (wire.request(999), "bad request index: 999"),
            (wire.request("conf", version=(0, 3, 1)), "upgrade qperf on client from 0.3.1 to 0.4.11"),
            (b"GET / HTTP/1.0\r\n\r\n", "takes only hawser perf and qperf"),
            (extended + b"\xff" * 4, "too long"),
            (extended + struct.pack("<I", 3) + b"abc", "malformed"),
            (extended + wire.note(test="frob"), "no test frob"),
            (extended + wire.note(test="msg_bw", msg_size="-1"), "not a number"),
            (extended + wire.note(test="msg_bw", parallel=10**6), "limited to 256"),
            (extended + wire.note(test="get_bw", msg_size=2**30, batch=2**20), "limited to 4 GiB"),
        ]:
            with self.subTest(pattern), self.connect() as control:
                control.sendall(request)
                self.assertIn(pattern.encode(), wire.receive(control, 1000))
        self.serves_the_next()

    def test_random_requests_crash_nothing(self):
        chance = random.Random(4)
        for _ in range(150):
            values = {
                name: chance.choice([0, 1, 1, 7, 2**31, 2**32 - 1])
                for name in chance.sample(wire.FIELDS, 3)
            }
            request = wire.request(
                chance.randrange(2, 37), texts=chance.randbytes(chance.choice([0, 128])), **values
            )
            with self.connect() as control:
                control.sendall(request)
                # A port, a description of a queue pair or an error; a crash would give nothing.
                self.assertTrue(control.recv(1), request)
        self.serves_the_next()

    def test_nothing_uninitialised_is_sent(self):
        control = self.connect()
        control.sendall(wire.request("conf"))
        for field in struct.unpack("64s" * 4, wire.receive(control, 257)):
            self.assertRegex(field, rb"^[ -~]+\0+$")
        control = self.connect()
        control.sendall(wire.request("tcp_lat", msg_size=5000) + wire.BEFORE)
        data = self.connect(wire.receive_port(control))
        wire.receive(control, len(wire.BEFORE))
        data.sendall(bytes(5000))
        self.assertEqual(wire.receive(data, 5000), bytes(5000))
        self.assertEqual(wire.receive(control, 256)[252:], bytes(4))

    def test_another_host_cannot_take_the_data_port(self):
        control = self.connect()
        control.sendall(wire.request("tcp_lat", msg_size=1) + wire.BEFORE)
        port = wire.receive_port(control)
        self.assertEqual(self.connect(port, source_address=("127.0.0.9", 0)).recv(1), b"")
        data = self.connect(port)
        data.sendall(b"x")
        self.assertEqual(data.recv(1), b"x")

    def test_clients_take_turns_and_conf_needs_none(self):
        first = self.client("-t 60 udp_lat")
        wait_until(lambda: any(map(is_measuring, children(self.server.pid))))
        second = self.client("-to 1 -t 20ms msg_lat")
        self.assertIn(b"waiting for another client", second.stderr.readline())
        self.succeeds(perf(f"localhost:{self.server.port} conf"))
        time.sleep(2.5)
        self.assertIsNone(second.poll())
        first.kill()
        self.assertEqual(second.wait(PATIENCE), 0)

    def test_a_killed_test_process_does_not_end_the_server(self):
        client = self.client("-t 60 tcp_bw")
        (worker,) = wait_until(lambda: list(filter(is_measuring, children(self.server.pid))))
        os.kill(worker, signal.SIGKILL)
        self.assertEqual(client.wait(PATIENCE), 1)
        self.serves_the_next()

    def test_it_binds_to_one_address_and_names_a_clash(self):
        port = self.start_server("--bind 127.0.0.2").port
        self.assertEqual(len(self.measure(f"127.0.0.2:{port} -t 20ms tcp_bw udp_lat msg_lat")), 3)
        self.fails(perf(f"127.0.0.1:{port} -ws 0 conf"), "failed to connect")
        self.fails(perf(f"-lp {self.server.port}"), "in use")

    def test_it_serves_ipv6_where_there_is_any(self):
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            self.skipTest("this machine has no IPv6")
        for host in "::1", "[::1]":
            self.assertEqual(
                len(self.measure(f"{host} -lp {self.server.port} -t 20ms tcp_bw udp_lat msg_lat")), 3
            )

    def test_it_starts_without_ipv6(self):
        port = self.start_listening(HAWSER, "perf", "-lp", 0, preexec_fn=forbid_ipv6).port
        self.assertEqual(len(self.measure(f"127.0.0.1:{port} -t 20ms tcp_bw udp_lat msg_lat")), 3)
        self.fails(perf(f"[::1]:{port} -ws 0 conf"), "failed to connect|cannot create a socket")

    def test_a_client_waits_for_a_server_that_starts_late(self):
        port = free_port()
        client = self.start(HAWSER, "perf", f"localhost:{port}", "-ws", 30, "quit")
        time.sleep(0.3)
        self.succeeds(run(HAWSER, "perf", "-lp", port))
        self.assertEqual(client.wait(PATIENCE), 0)

"""The socket tests, on paths that delay, lose and change data."""

import socket
import struct
import threading
import time
from html.parser import HTMLParser

import wire
from support import Case, free_port, perf, records


class Sockets(Case):
    def test_payloads_are_intact_on_one_connection_and_on_several(self):
        line = "--self -t 0.1 --verify -oo m:1:60000:*39 -oo parallel:1:3:2 tcp_bw tcp_lat udp_bw udp_lat"
        results = self.measure(line)
        self.assertEqual(len(results), 32)
        for result in results:
            self.assertEqual(result["transport"], result["test"][:3])
            self.assertGreater(result["verified"], 0)
            self.assertEqual("loss" in result, result["transport"] == "udp")

    def test_a_spoilt_message_fails_the_check(self):
        for test in "tcp_bw", "tcp_lat", "udp_bw", "udp_lat":
            for size in 1, 2, 999:
                self.fails(perf(f"--self -m {size} --verify --inject_error {test}"), "verification failed")

    def test_a_fixed_data_port_is_used(self):
        port = free_port()
        self.assertEqual(
            len(self.measure(f"--self -t 20ms -ip {port} --parallel 2 tcp_bw tcp_lat msg_lat")), 3
        )
        with socket.create_server(("127.0.0.1", port)):
            self.fails(perf(f"--self -ip {port} tcp_bw"), "in use")

    def test_the_latency_is_half_of_a_known_round_trip(self):
        def echo_slowly(data):
            end = time.monotonic() + 1.1
            data.settimeout(0.5)
            while time.monotonic() < end and data.recv(1):
                time.sleep(0.02)
                data.sendall(b"x")
                if time.monotonic() + 0.15 > end:
                    return

        with wire.Scripted(
            lambda control, _: wire.serve_tcp(control, wire.results(1, 47, 47), echo_slowly)
        ) as server:
            (result,) = self.measure(f"127.0.0.1:{server.port} -t 1 tcp_lat")
        self.assertTrue(10e6 <= result["p50_ns"] < 20e6, result)

    def ping_through(self, answer):
        """udp_lat against a server that calls `answer(number, reply)` for each datagram."""

        def script(control, _):
            with socket.socket(type=socket.SOCK_DGRAM) as data:
                data.bind(("127.0.0.1", 0))
                data.settimeout(0.1)
                control.sendall(struct.pack("<I", data.getsockname()[1]) + wire.BEFORE)
                wire.receive(control, len(wire.BEFORE))
                number, end = 0, time.monotonic() + 2.2
                while time.monotonic() < end:
                    try:
                        message, sender = data.recvfrom(9)
                    except TimeoutError:
                        continue
                    answer(number := number + 1, lambda: data.sendto(message, sender))
                control.sendall(wire.results(2, number, number))
                wire.receive(control, len(wire.AFTER))

        with wire.Scripted(script) as server:
            return self.measure(f"127.0.0.1:{server.port} -t 2 udp_lat")[0]

    def test_a_lost_datagram_is_counted_and_does_not_inflate_the_latency(self):
        result = self.ping_through(lambda number, reply: number in (5, 6, 20) or reply())
        self.assertEqual(result["lost"], 3)
        self.assertGreater(result["messages"], 100)

    def test_a_late_answer_is_slow_and_not_lost(self):
        result = self.ping_through(lambda number, reply: (time.sleep(0.3 * (number == 5)), reply()))
        self.assertEqual(result["lost"], 0)
        self.assertGreater(result["max_ns"], 140e6)

    def test_verify_finds_a_bit_that_the_path_changed(self):
        server = self.start_server()

        def pump(source, sink, flip_at=None):
            try:
                for count in range(1 << 30):
                    if not (block := bytearray(source.recv(4096))):
                        break
                    if count == flip_at:
                        block[-1] ^= 1
                    sink.sendall(block)
                sink.shutdown(socket.SHUT_WR)
            except OSError:
                pass

        def relay(client, request):
            control = self.enterContext(socket.create_connection(("127.0.0.1", server.port)))
            control.sendall(request)
            threading.Thread(target=pump, args=[client, control], daemon=True).start()
            for _ in range(2):
                client.sendall(wire.receive(control, 4))  # The extension is accepted, and it is our turn.
            far = self.enterContext(socket.create_connection(("127.0.0.1", wire.receive_port(control))))
            with socket.create_server(("127.0.0.1", 0)) as listener:
                client.sendall(struct.pack("<I", listener.getsockname()[1]))
                near = self.enterContext(listener.accept()[0])
            threading.Thread(target=pump, args=[near, far, 50], daemon=True).start()
            pump(control, client)

        with wire.Scripted(relay) as proxy:
            self.assertEqual(perf(f"127.0.0.1:{proxy.port} -t 0.3 tcp_bw").returncode, 0)
            self.assertEqual(perf(f"127.0.0.1:{proxy.port} -t 30 --verify tcp_bw").returncode, 1)
        server.terminate()
        self.assertIn(b"verification failed", server.communicate()[1])

    def test_a_test_that_cannot_run_does_not_stop_the_next(self):
        result = perf("--self --json -t 20ms sctp_lat tcp_lat")
        self.assertEqual(records(result.stdout)[-1]["test"], "tcp_lat")
        self.assertEqual(result.returncode != 0, "no SCTP" in result.stderr)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))


class Report(Case):
    def test_the_page_stands_alone_and_has_a_line_for_each_test_and_transport(self):
        file = self.folder() / "report.html"
        file.write_text("old" * 100_000)
        line = f"--self --report {file} -t 20ms -oo m:1:4K:*16 --transport each msg_lat tcp_lat udp_bw"
        transports = {result["transport"] for result in self.measure(line) if result["test"] == "msg_lat"}
        text = file.read_text()
        for name in [f"msg_lat, {transport}" for transport in transports] + ["tcp_lat, tcp", "udp_bw, udp"]:
            self.assertIn(f"</svg>{name}", text)
        for title in "Mean latency", "Bandwidth", "Message rate", "Latency distribution":
            self.assertIn(f"<figcaption>{title}", text)
        self.assertIn(socket.gethostname(), text)
        self.assertTrue(text.endswith("</html>\n"))
        for tag, attributes in Page(text).tags:
            self.assertFalse(tag == "script" or {"src", "href"} & attributes.keys())
            self.assertNotRegex(attributes.get("points", "") + attributes.get("d", ""), "nan|inf")

    def test_a_bad_name_costs_no_test_and_a_failure_no_earlier_report(self):
        result = perf(f"--self --report {self.folder()}/no/report.html tcp_lat")
        self.fails(result, "cannot write .*report.html")
        self.assertEqual(result.stdout, "")
        file = self.folder() / "report.html"
        file.write_text("earlier")
        self.fails(perf(f"127.0.0.1:{free_port()} -ws 0 --report {file} tcp_lat"), "failed to connect")
        self.assertEqual(file.read_text(), "earlier")

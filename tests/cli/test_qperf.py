"""hawser perf beside Debian's qperf."""

import re
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import wire
from support import HAWSER, PATIENCE, Case, free_port, perf, run

SOCKET_TESTS = "tcp_bw tcp_lat udp_bw udp_lat"
# Rows that are left out when they are 0, which depends on what else the machine is doing.
INCIDENTAL = re.compile(r"cpus_(user|intr|kernel|iowait)|errors|timer_|no_errs")
SETTINGS = re.compile(
    r"(loc_|rem_)?(\w+_size|access_recv|affinity|port|time|timeout"
    r"|poll_mode|use_cm|rd_atomic|no_msgs|node|os|qperf)"
)


def without_figures(text):
    """Keeps headings, warnings, settings, and the name and kind of unit of every other row."""
    lines = []
    for line in text.splitlines():
        name, equals, value = (part.strip() for part in line.partition("  =  "))
        if not equals:
            lines.append(line)
        elif SETTINGS.fullmatch(name):
            lines.append(f"{name} = {value}")
        elif not INCIDENTAL.search(name):
            kinds = ["/GB", "% cpus", "B/sec|bytes/sec", "b/sec|bits/sec", "/sec", r" [num]s| sec", "B|bytes"]
            kind = next((kind for kind in kinds if re.search(kind, value)), "count")
            lines.append(f"{name} = {'text' if name.endswith('_cpu') else kind}")
    return lines


def in_parallel(work, items):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, items))


class WithQperf(Case):
    def setUp(self):
        self.link = self.folder() / "qperf"
        self.link.symlink_to(HAWSER)

    def server(self, program):
        port = free_port()
        process = self.start(program, "-lp", port)
        process.port = port
        return process

    def ask(self, client, server, line):
        return run(client, "127.0.0.1", "-lp", server.port, "-to", 20, *line.split())

    def test_socket_tests_and_quit_work_in_both_roles(self):
        def check(programs):
            server = self.server(programs[1])
            text = self.succeeds(self.ask(programs[0], server, f"-t 1 -uu conf {SOCKET_TESTS} quit"))
            self.assertEqual(re.findall(r"^(\w+):", text, re.M), f"conf {SOCKET_TESTS} quit".split())
            figures = re.findall(r"(?:bw|latency) += +([\d.]+)", text)
            self.assertEqual([float(figure) > 0 for figure in figures], [True] * 5, text)
            self.assertEqual(server.wait(PATIENCE), 0)
            self.assertEqual(server.communicate(), (b"", b""))

        in_parallel(check, [(self.link, "qperf"), ("qperf", self.link)])

    def test_output_equals_qperfs_apart_from_the_figures(self):
        lines = [
            "conf",
            "-vv -mt 1024 conf",
            "-t 1 tcp_bw tcp_lat",
            "-t 1 udp_bw udp_lat",
            "-t 1 -v -m 1400 udp_bw",
            "-t 1 -vv tcp_bw",
            "-t 1 -vv -un tcp_bw",
            "-t 1 -vvs -vt tcp_lat",
            "-t 1 -vvt -vs -ub udp_bw",
            "-t 1 -vvu -uu -e 6 -m 2K tcp_lat",
            "-t 1 -vv -vs -vu -m 1.5K udp_lat",
            "-t 1 -vu -lsb 8K -rsb 20k -ar1 -m 1536K tcp_bw",
            "--time 1 --verbose_used --msg_size 3kb --sock_buf_size 1mib --rem_timeout 9 tcp_lat",
            "-t 1 -vu -lca 1 -rca 1 tcp_lat",
            "-t 1 -vu -oo msg_size:1:64:*8 tcp_lat",
            "-t 1 -vu -oo m:2 -oo sb:8K:16K:8K udp_lat",
            "-t 1 -vu -oo ::4:*4 udp_lat",
            "-t 1 -ar1 -f1 -i x -mt 1K -n 5 -cp1 -lnr 3 -rnr 2 -sl 1 -sp 1 -sr 10 -cm1 -ap 1 udp_lat udp_bw",
            "-t 1 -ar1 udp_bw udp_lat",
            "-t 1 -vU -u -lS 8K --wait 3 -aro tcp_bw",
            "-t 1 -D tcp_lat",
        ]

        def output(case):
            program, line = case
            return without_figures(self.succeeds(self.ask(program, self.server(program), line)))

        outputs = in_parallel(output, [(program, line) for line in lines for program in ("qperf", self.link)])
        for line, theirs, ours in zip(lines, outputs[::2], outputs[1::2]):
            with self.subTest(line):
                self.assertEqual(ours, theirs)

    def test_given_the_same_figures_the_output_is_the_same_to_the_byte(self):
        cases = [
            ("", 1, 999_700_000),
            ("-vvs -vvt", 2.5, 1536 << 10),
            ("-vvs -ub -e 5", 0.37, 12_345_678_901),
            ("-vvs -uu", 3, 64 << 20),
            ("-vvs -e 1", 1, 5 << 40),
            ("-vvs -e 9", 1000, 7),
            ("-vu -m 1m -lsb 8K -rsb 20k", 1, 10**15),
        ]

        def output(case):
            program, (line, seconds, size) = case
            answer = wire.results(seconds, size, size // 7)
            with wire.Scripted(lambda control, _: wire.serve_tcp(control, answer)) as server:
                text = self.succeeds(self.ask(program, server, f"-t 1 {line} tcp_bw"))
            if "-vvs" not in line:
                return text
            # What the client itself counted differs, and with it the width of the columns.
            return [" ".join(row.split()) for row in text.splitlines() if re.match(" +(bw|recv_)", row)]

        outputs = in_parallel(output, [(program, case) for case in cases for program in ("qperf", self.link)])
        for case, theirs, ours in zip(cases, outputs[::2], outputs[1::2]):
            with self.subTest(case):
                self.assertEqual(ours, theirs)

    def test_a_request_is_qperfs_but_for_the_offer_in_its_padding(self):
        line = (
            "-t 3 -m 1.5K -rca 1 -ip 9 -rsb 8k -ri dev:2 -rsr 10 -rto 7 -ar1 -f1 -rsl 3 -rsp 2 -rnr 4 tcp_bw"
        )
        with wire.Scripted(lambda *_: None) as server:
            for program in "qperf", self.link:
                self.assertEqual(self.ask(program, server, line).returncode, 1)
        theirs, ours = server.requests
        self.assertEqual(ours, theirs[: -len(wire.OFFER)] + wire.OFFER)

    def test_mistakes_get_qperfs_words(self):
        for line in (
            "-x",
            "h frob",
            "h",
            "h -m 1x",
            "h -t x",
            "h -m -1",
            "h -t",
            "h -oo q:1:2:1",
            "h -oo m:1::3",
        ):
            with self.subTest(line):
                ours, theirs = run(self.link, *line.split()), run("qperf", *line.split())
                self.assertEqual(ours.returncode, theirs.returncode)
                self.assertRegex(ours.stderr, f"^{re.escape(theirs.stdout.strip())}(;.*)?$")
        self.assertEqual(run(self.link, "-V").stdout, run("qperf", "-V").stdout)

    def test_errors_reach_the_other_program(self):
        result = self.ask(self.link, self.server("qperf"), "-rca 1000 tcp_lat")
        self.fails(result, "^server: cannot set processor affinity")
        server = self.server(self.link)
        for line, cause in ("-t 0.5 tcp_lat", b"would never end"), ("rds_bw", b"not offered"):
            # qperf prints the text only if it arrives before qperf has woken up, so the server logs it too.
            self.fails(self.ask("qperf", server, line), "^server: ")
            self.assertIn(cause, server.stderr.readline())

    def test_qperfs_server_runs_the_test_after_one_that_failed(self):
        result = self.ask(self.link, self.server("qperf"), "-t 1 -rca 1000 tcp_bw -rca 0 tcp_lat")
        self.fails(result, "^server: ")
        self.assertRegex(result.stdout, r"^tcp_bw:\ntcp_lat:\n +latency")

    def test_qperfs_server_is_asked_for_nothing_that_it_lacks(self):
        server = self.server("qperf")
        for line in "msg_lat", "--verify tcp_bw", "--parallel 2 tcp_bw", "--warmup 1 tcp_bw":
            self.fails(self.ask(self.link, server, line), "needs hawser perf as the server")
        result = self.ask(self.link, server, "-t 0.2 --json tcp_lat quit")
        self.assertIn("p99_ns", self.succeeds(result))
        self.assertIn("whole seconds", result.stderr)
        self.assertEqual(server.communicate(timeout=PATIENCE), (b"", b""))

    def test_tests_that_are_not_offered_say_so(self):
        for test in "rds_bw", "rds_lat", "sdp_bw", "sdp_lat", "xrc_bi_bw", "xrc_bw", "xrc_lat":
            self.fails(perf(f"--self {test}"), "not offered: ")


class WithABadServer(Case):
    def test_its_text_stays_text(self):
        texts = [b"<script>alert(1)</script>", b'"&\x1b[2J\n\xff', b"x" * 64, b"0.4.11"]

        def script(control, request):
            if request[6] == wire.INDEX["conf"]:
                control.sendall(struct.pack("64s" * 4, *texts))
            else:
                wire.serve_tcp(control, wire.results(1, 1000, 10))

        page = self.folder() / "report.html"
        with wire.Scripted(script) as server:
            text = self.succeeds(perf(f"127.0.0.1:{server.port} --report {page} -t 1 conf tcp_bw"))
            (hosts,) = self.measure(f"127.0.0.1:{server.port} conf")
        self.assertIn('rem_cpu    =  "&\\x1b[2J\\x0a\\xff\n', text)
        self.assertEqual((hosts["rem_node"], hosts["rem_os"]), (texts[0].decode(), "x" * 63))
        self.assertNotIn("<script", page.read_text())
        self.assertIn("&#60;script&#62;alert(1)", page.read_text())

    def test_silence_and_nonsense_are_errors(self):
        def complain(control, _):
            control.send(b"?", socket.MSG_OOB)
            control.sendall(b"\x1b]0;title\x07")

        for script, pattern in [
            (lambda control, _: control.recv(1), "timed out"),
            (lambda control, _: None, "not responding"),
            (lambda control, _: control.sendall(b"HTTP/1.0 400 Bad Request\r\n"), "not a benchmark server"),
            (complain, r"^server: \\x1b]0;title\\x07\n$"),
        ]:
            with self.subTest(pattern), wire.Scripted(script) as server:
                self.fails(perf(f"127.0.0.1:{server.port} -to 0.5 tcp_bw"), pattern)

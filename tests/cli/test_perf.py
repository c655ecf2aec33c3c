"""hawser perf against its own server."""

import csv
import os
import signal
import time

from support import (
    HAWSER,
    LOCAL_TRANSPORTS,
    PATIENCE,
    Case,
    children,
    free_port,
    is_measuring,
    on_terminal,
    perf,
    records,
    wait_until,
)

MESSAGE_TESTS = ["msg_lat", "msg_bw", "stream_lat", "stream_bw", "bulk_bw"]
OWN_TESTS = [*MESSAGE_TESTS, "get_lat", "get_bw", "put_lat", "put_bw"]


class Results(Case):
    def test_each_test_runs_on_the_transport_asked_for(self):
        for transport in LOCAL_TRANSPORTS:
            results = self.measure(f"--self --transport {transport} -t 0.1 -m 100 {' '.join(OWN_TESTS)}")
            self.assertEqual([result["test"] for result in results], OWN_TESTS)
            for result in results:
                with self.subTest(result):
                    self.assertEqual((result["transport"], result["msg_size"]), (transport, 100))
                    self.assertGreater(result["msg_per_sec"], 0)
                    self.assertAlmostEqual(result["bytes_per_sec"] / result["msg_per_sec"], 100, places=2)
                    self.assertGreaterEqual(result["seconds"], 0.1)
                    self.assertEqual("latency_ns" in result, result["test"].endswith("_lat"))

    def test_json_holds_the_cpus_used_on_request(self):
        plain, verbose = self.measure("--self -t 0.2 msg_bw -vt msg_bw")
        for name in "loc_cpus_used", "rem_cpus_used":
            self.assertNotIn(name, plain)
            self.assertGreater(verbose[name], 0.1)
            self.assertLess(verbose[name], 2 * os.cpu_count())

    def test_the_mean_and_the_percentiles_tell_one_story(self):
        (result,) = self.measure("--self -t 0.3 msg_lat")
        ladder = [result[f"{name}_ns"] for name in ("min", "p50", "p90", "p99", "p999", "max")]
        self.assertEqual(ladder, sorted(ladder))
        self.assertTrue(0 < ladder[0] <= result["latency_ns"] <= ladder[-1], result)

    def test_the_mean_of_a_few_trips_lies_between_the_extremes(self):
        for result in self.measure("--self --warmup 1ms -oo t:1ms:20ms:1ms -m 4M msg_lat tcp_lat get_lat"):
            self.assertTrue(result["min_ns"] <= result["latency_ns"] <= result["max_ns"], result)

    def test_a_successful_test_logs_no_failure(self):
        for transport in LOCAL_TRANSPORTS:
            line = f"--self --transport {transport} -t 10ms -oo m:8:2M:*512 {' '.join(OWN_TESTS)} atomic_mr"
            result = perf(line, env={**os.environ, "HAWSER_LOG": "1"})
            self.succeeds(result)
            self.assertIn("hawser: ", result.stderr)
            self.assertNotIn("failed", result.stderr)

    def test_a_pause_shows_in_the_maximum_and_not_in_the_median(self):
        server = self.start_server()
        client = self.start(
            HAWSER, "perf", f"localhost:{server.port}", *"--json --warmup 0 -t 1.5 msg_lat".split()
        )
        (worker,) = wait_until(
            lambda: [pid for pid in children(server.pid) if len(os.listdir(f"/proc/{pid}/task")) > 2]
        )
        time.sleep(0.2)
        os.kill(worker, signal.SIGSTOP)
        time.sleep(0.4)
        os.kill(worker, signal.SIGCONT)
        (result,) = records(client.communicate(timeout=PATIENCE)[0])
        self.assertGreater(result["max_ns"], 0.19e9)
        self.assertLess(result["p50_ns"], 0.02e9)

    def test_every_size_arrives_intact(self):
        for transport in LOCAL_TRANSPORTS:
            line = f"--self --transport {transport} -t 20ms --verify -oo m:1:3M:*37 {' '.join(OWN_TESTS)}"
            results = self.measure(line)
            self.assertEqual(
                [result["msg_size"] for result in results],
                [37**power for power in range(5)] * len(OWN_TESTS),
            )
            for result in results:
                self.assertGreater(result["verified"], 0, result)

    def test_a_spoilt_message_fails_the_check_at_either_end(self):
        for test in "get_lat", "get_bw", "atomic_mr", "put_lat":
            self.fails(perf(f"--self -t 1 --verify --rem_inject_error {test}"), "^verification failed")
        self.fails(perf("--self -t 0.1 --verify --loc_inject_error put_bw"), "^verification failed")
        for test in MESSAGE_TESTS:
            self.fails(
                perf(f"--self -t 0.1 --verify --loc_inject_error {test}"), "^server: verification failed"
            )
        self.fails(
            perf("--self -t 0.1 --verify --rem_inject_error msg_lat"),
            "^verification failed: byte 4 of message 1",
        )

    def test_batches_and_atomics_are_checked_and_counted_whole(self):
        for transport in LOCAL_TRANSPORTS:
            line = f"--self --transport {transport} -t 0.1 --verify -m 1000 --batch 300"
            *batches, atomics = self.measure(f"{line} get_bw put_bw atomic_mr")
            for result in batches:
                self.assertEqual((result["transport"], result["batch"]), (transport, 300))
                self.assertEqual(result["messages"] % 300, 0)
                self.assertGreaterEqual(result["verified"], result["messages"])
            self.assertEqual((atomics["transport"], atomics["msg_size"]), (transport, 8))
            self.assertGreater(atomics["verified"], 0)

    def test_copies_are_counted(self):
        *direct, small = self.measure("--self --transport shm -t 0.05 bulk_bw get_bw put_bw -m 100 bulk_bw")
        self.assertEqual([result["bytes_copied"] for result in direct], [0, 0, 0])
        self.assertGreaterEqual(small["bytes_copied"], 100 * small["messages"])

    def test_parallel_connections_are_summed(self):
        (result,) = self.measure("--self -t 0.2 --parallel 3 --verify --transport tcp msg_bw")
        self.assertEqual(result["parallel"], 3)
        self.assertGreaterEqual(result["verified"], result["messages"])

    def test_text_names_the_transport(self):
        text = self.succeeds(perf("--self -t 0.05 msg_lat msg_bw"))
        self.assertRegex(
            text, r"^msg_lat:\n    latency +=  +[\d.,]+ [mun]s\n(?s:.*)p99_latency(?s:.*)transport +=  shm\n"
        )
        self.assertRegex(text, r"msg_bw:\n    bw +=.*B/sec\n    msg_rate +=.*/sec\n")

    def test_csv_has_one_header_and_only_rows(self):
        text = self.succeeds(perf("--self --csv -t 0.05 -mt 1024 msg_lat -m 1K msg_bw"))
        latency, bandwidth = csv.DictReader(text.splitlines())
        self.assertGreater(float(latency["p99_ns"]), 0)
        self.assertEqual([bandwidth[key] for key in ("test", "msg_size", "p99_ns")], ["msg_bw", "1024", ""])

    def test_runs_that_differ_in_an_option_can_be_told_apart(self):
        page = self.folder() / "report.html"
        line = "--self -t 20ms -lto 7 -oo sb:8K:16K:*2 tcp_lat"
        results = self.measure(f"--report {page} {line}")
        self.assertEqual([result["sock_buf_size"] for result in results], [8192, 16384])
        self.assertEqual((results[0]["time"], results[0]["loc_timeout"]), (0.02, 7))
        self.assertRegex(results[0]["server"], r"^127.0.0.1:\d+$")
        rows = csv.DictReader(self.succeeds(perf(f"--csv {line}")).splitlines())
        for size, row in zip((8192, 16384), rows, strict=True):
            self.assertIn(f"sock_buf_size={size} ", row["options"])
            self.assertIn(f"</svg>tcp_lat, tcp, sock_buf_size={size}", page.read_text())

    def test_csv_keeps_text_in_its_cell(self):
        text = self.succeeds(perf('--self --csv -t 20ms --transport tcp -i a,"b msg_lat'))
        (row,) = csv.DictReader(text.splitlines())
        self.assertEqual(row["options"], 'id=a,"b time=0.02')

    def test_with_no_test_each_transport_has_figures_or_a_reason(self):
        heading, shm, rdma, tcp = self.succeeds(perf("--self -t 0.05")).splitlines()
        self.assertRegex(heading, "latency.*message rate.*bandwidth")
        self.assertRegex(shm, r"^shm .*s .*/sec .*B/sec$")
        self.assertRegex(tcp, r"^tcp .*s .*/sec .*B/sec$")
        self.assertRegex(rdma, r"^rdma .*(absent: \w|B/sec$)")

    def test_a_sweep_has_a_row_for_each_size(self):
        heading, *rows = self.succeeds(perf(f"--self -t 5ms --report {self.folder()}/page")).splitlines()
        self.assertRegex(heading, "^ +shm .*tcp$")
        self.assertRegex(rows[0], r"^latency, 4 bytes +[\d.]+ .s +[\d.]+ .s")
        self.assertRegex(rows[21], r"^bandwidth, 4 MiB .*B/sec .*B/sec$")
        self.assertLessEqual(max(map(len, rows[:22])), 80)

    def test_a_terminal_shows_progress(self):
        result, shown = on_terminal(HAWSER, "perf", "--self", "-t", "0.7", "msg_bw")
        self.assertNotIn("left", self.succeeds(result))
        self.assertRegex(shown, r"msg_bw: messages .*B/sec, \d s left\r\x1b\[K")


class Processes(Case):
    def running(self, line):
        client = self.start(HAWSER, "perf", "--self", "-t", 60, *line.split())
        (server,) = wait_until(lambda: children(client.pid))
        (worker,) = wait_until(lambda: [pid for pid in children(server) if is_measuring(pid)])
        return client, server, worker

    def test_self_pins_the_two_sides_apart(self):
        client, _, worker = self.running("msg_bw")
        ours, theirs = os.sched_getaffinity(client.pid), os.sched_getaffinity(worker)
        self.assertEqual((len(ours), len(theirs)), (1, 1))
        self.assertEqual(ours == theirs, len(os.sched_getaffinity(0)) == 1)

    def test_a_killed_client_leaves_no_server(self):
        client, _, _ = self.running("msg_bw")
        client.kill()
        # The pipes end when the last process that inherited them has.
        client.communicate(timeout=PATIENCE)

    def test_a_killed_server_is_an_error_and_no_figure(self):
        client, _, worker = self.running("--json msg_bw")
        os.kill(worker, signal.SIGKILL)
        output, errors = client.communicate(timeout=PATIENCE)
        self.assertEqual((client.returncode, output), (1, b""))
        self.assertTrue(errors)

    def test_a_stopped_server_times_out(self):
        client, _, worker = self.running("-to 0.5 msg_lat")
        os.kill(worker, signal.SIGSTOP)
        self.assertRegex(
            client.communicate(timeout=PATIENCE)[1], b"no message got through|timed out|deadline"
        )
        self.assertEqual(client.returncode, 1)


class Input(Case):
    def test_sizes_as_people_type_them(self):
        sizes = {
            "0": 0,
            "1k": 1000,
            "1K": 1024,
            "1.5K": 1536,
            "2kb": 2000,
            "2KB": 2000,
            "1KiB": 1024,
            "1m": 10**6,
            "0.5": 0,
            "1.9": 1,
            "1.001k": 1001,
            "1.7K": 1740,
        }
        results = self.measure(
            "--self -t 10ms " + " ".join(f"-m {text} MSG-BW" for text in sizes) + " --msg-size=7 msg_bw"
        )
        self.assertEqual([result["msg_size"] for result in results], [*sizes.values(), 7])

    def test_a_value_can_be_attached(self):
        line = (
            "--self -t10ms -m64K msg_bw -m=3 -t.02 -lto7 -cp0 -e4 --transport=tcp -inone0 -oom:1:2:1 msg_bw"
        )
        first, *looped = self.measure(line)
        self.assertEqual((first["msg_size"], first["time"]), (65536, 0.01))
        self.assertEqual([result["msg_size"] for result in looped], [1, 2])
        self.assertEqual([looped[0][key] for key in ("time", "loc_timeout", "id")], [0.02, 7, "none0"])
        server = self.start_listening(HAWSER, "perf", "-lp0")
        self.succeeds(perf(f"-H127.0.0.1 -lp{server.port} -ws1 conf"))

    def test_an_option_after_the_last_test_draws_a_warning(self):
        result = perf("--self -t 10ms msg_bw -m 64 --json")
        self.assertIn('"msg_size":65536', self.succeeds(result))
        self.assertIn("-m has no effect", result.stderr)

    def test_mistakes_are_refused_before_anything_runs(self):
        for line, pattern in [
            ("--self msg_bw msg_wb", "msg_wb: bad test"),
            ("--self -x msg_bw", "-x: bad option"),
            ("--self -x1 msg_bw", "-x1: bad option"),
            ("--self -time 1 msg_bw", "-time: bad option"),
            ("--self -id x msg_bw", "-id: bad option"),
            ("--self -v2 msg_bw", "-v takes no value"),
            ("--self -m 1x msg_bw", "bad size"),
            ("--self -m -1 msg_bw", "non-negative"),
            ("--self -m 4G msg_bw", "limited to 1 GiB"),
            ("--self -m 0 stream_bw", "at least 1"),
            ("--self -t 0 msg_bw", "never end"),
            ("--self -t nan msg_bw", "bad argument"),
            ("--self -t 2d msg_bw", "time is limited"),
            ("--self -t", "missing argument"),
            ("--self --parallel 0 msg_bw", "at least 1"),
            ("--self --transport pigeon msg_bw", "not a transport"),
            ("--self -oo m:1:8:*1 msg_bw", "never end"),
            ("--self -oo m:0:8:*2 msg_bw", "never end"),
            ("--self -oo m:1:8: msg_bw", "must be positive"),
            ("--self -oo m:1:1G:1 msg_bw", "limited to"),
            ("--self -oo m:1:999:1 -oo ip:1:999:1 msg_bw", "limited to"),
            ("--self --json --csv msg_bw", "choose one"),
            ("--self -oo m:1:99:*2.5 msg_bw", "whole number"),
            ("--self -n 1k msg_bw", "1k; -n takes a whole number"),
            ("--self -t tcp_lat", "tcp_lat; -t takes a time"),
            ("--self --report tcp_lat tcp_bw", "name of a file"),
            ("--self -m 1G --parallel 3 put_lat", "limited to 4 GiB"),
            ("--self -m 1G --parallel 3 --verify bulk_bw", "limited to 4 GiB"),
            ("-lp 65536", "too large"),
            ("-t 1", "option of the client"),
            ("msg_bw", "host name first"),
            ("localhost", "must specify a test"),
        ]:
            with self.subTest(line):
                result = perf(line)
                self.fails(result, pattern)
                self.assertEqual(result.stdout, "")

    def test_a_missing_device_or_transport_does_not_stop_the_next_test(self):
        for line in "-i none rc_lat", "-i none --transport rdma msg_lat":
            result = perf(f"--self --json -t 20ms {line} tcp_lat")
            self.assertEqual(result.returncode, 1)
            self.assertEqual([record["test"] for record in records(result.stdout)], ["tcp_lat"])

    def test_no_other_failure_of_a_test_stops_the_next(self):
        for line in "-rca 1000 tcp_bw -rca 0", "--verify --inject_error msg_lat":
            result = perf(f"--self --json -t 20ms {line} conf")
            self.fails(result, "affinity|verification failed")
            self.assertEqual(records(result.stdout)[-1]["test"], "conf")

    def test_a_server_that_cannot_be_reached_ends_the_command(self):
        result = perf(f"127.0.0.1:{free_port()} -ws 0 tcp_lat tcp_bw")
        self.assertEqual(result.stderr.count("failed to connect"), 1)

    def test_no_server_is_named_as_the_cause(self):
        self.fails(perf(f"127.0.0.1 -lp {free_port()} -ws 0 msg_lat"), "failed to connect.*start the server")

    def test_a_transport_that_the_server_forbids_is_an_error(self):
        server = self.start_server("--transport tcp")
        self.fails(perf(f"localhost -lp {server.port} --transport shm msg_lat"), "shm")
        self.assertEqual(self.measure(f"localhost -lp {server.port} -t 0.05 msg_lat")[0]["transport"], "tcp")

    def test_output_that_cannot_be_written_is_an_error(self):
        with open("/dev/full", "w") as full:
            self.fails(perf("--self -t 10ms --json msg_lat", stdout=full), "No space")

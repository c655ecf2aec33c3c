"""What hawser doctor and hawser devices say that needs no RDMA device."""

import socket

from support import HAWSER, Case, free_port, records, run


def doctor(*words):
    result = run(HAWSER, "doctor", "--json", *words)
    return result.returncode, {finding["check"]: finding for finding in records(result.stdout)}


class Doctor(Case):
    def test_help_and_bad_words(self):
        for command in ("doctor", "devices"):
            self.assertIn(f"Usage: hawser {command}", self.succeeds(run(HAWSER, command, "--help")))
            self.fails(run(HAWSER, command, "--\x1b"), r"--\\x1b is not an option")
        for words, cause in ((["a", "b"], "one server"), (["a:99999"], "65535"), (["a:b:c"], "not an IP")):
            result = run(HAWSER, "doctor", *words)
            self.assertEqual((result.returncode, result.stdout), (2, ""))
            self.assertIn(cause, result.stderr)

    def test_a_server_on_this_host_gets_shared_memory(self):
        _, found = doctor(f" LocalHost:{self.start_server().port} ")
        self.assertEqual(found["server"]["status"], "ok")
        self.assertEqual(found["connection"]["detail"], "programs get shm")

    def test_nothing_listening(self):
        status, found = doctor(f"127.0.0.1:{free_port()}")
        self.assertEqual((status, found["server"]["code"]), (1, "nothing_listening"))
        self.assertNotIn("connection", found)

    def test_a_name_that_cannot_exist(self):
        self.assertEqual(doctor("no..name")[1]["server"]["code"], "unknown_host")

    def test_a_silent_server(self):
        with socket.create_server(("127.0.0.1", 0)) as silent:
            status, found = doctor(f"127.0.0.1:{silent.getsockname()[1]}")
        self.assertEqual((status, found["server"]["code"]), (1, "no_answer"))

"""What the commands make of HAWSER_ variables."""

import os

from support import HAWSER, Case, perf, records, run

UNKNOWN = "HAWSER_WINDWO is unknown and has no effect; the nearest name is HAWSER_WINDOW"


def having(**variables):
    return {**os.environ, **{f"HAWSER_{name}": value for name, value in variables.items()}}


class Variables(Case):
    def test_an_options_own_name_works(self):
        result = perf("--self --json -t 10ms msg_lat", env=having(TRANSPORTS="tcp"))
        self.assertEqual((records(self.succeeds(result))[0]["transport"], result.stderr), ("tcp", ""))

    def test_each_command_names_an_unknown_one(self):
        for words in ["cat", "no..name:1"], ["devices"], ["perf", "--self", "conf"]:
            self.assertEqual(run(HAWSER, *words, env=having(WINDWO="1M")).stderr.count(UNKNOWN), 1, words)
        self.assertNotIn(UNKNOWN, run(HAWSER, "cat", "-q", "no..name:1", env=having(WINDWO="1M")).stderr)
        self.assertIn("HAWSER_\\x1b is", run(HAWSER, "devices", env=having(**{"\x1b": "1"})).stderr)

    def test_the_log_names_it_once(self):
        line = f"localhost:{self.start_server().port} -t 10ms msg_lat msg_lat"
        result = perf(line, env=having(WINDWO="1M", LOG="1"))
        self.succeeds(result)
        self.assertEqual(result.stderr.count(f"hawser: {UNKNOWN}"), 1)

    def doctor(self, server, **variables):
        result = run(HAWSER, "doctor", "--json", f"localhost:{server.port}", env=having(**variables))
        return result.returncode, records(result.stdout)

    def test_doctor_blames_a_bad_one_and_nothing_else(self):
        status, found = self.doctor(self.start_server(), WINDOW="abc", SPIN="-1", WINDWO="1")
        self.assertEqual(status, 1)
        self.assertEqual([each["code"] for each in found], ["unknown_variable", *["bad_variable"] * 2])
        self.assertIn('HAWSER_WINDOW: "abc" is not a size', found[1]["detail"])

    def test_doctor_goes_on_after_an_unknown_one_and_names_a_bad_one_of_the_server(self):
        server = self.start_listening(HAWSER, "perf", "-lp", 0, env=having(WINDOW="abc"))
        _, found = self.doctor(server, WINDWO="1")
        self.assertEqual((found[0]["status"], found[0]["detail"]), ("warning", UNKNOWN))
        self.assertIn("bad_variable_there", [each["code"] for each in found])

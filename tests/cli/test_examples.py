"""The programs in examples/."""

import os
from pathlib import Path

from support import HAWSER, LOCAL_TRANSPORTS, ROOT, Case, run

BUILD = Path(HAWSER).parent


def on(transport):
    return {**os.environ, "HAWSER_TRANSPORT": transport}


class Examples(Case):
    def test_the_echo_server(self):
        server = self.start(BUILD / "echo-server", "127.0.0.1:0")
        address = server.stdout.readline().split()[-1].decode()
        sent = os.urandom(1 << 20).hex()
        for transport in LOCAL_TRANSPORTS:
            echoed = self.succeeds(run(HAWSER, "cat", address, input=sent, env=on(transport)))
            self.assertTrue(echoed == sent, transport)

    def test_every_other_example_runs_by_itself(self):
        for source in set((ROOT / "examples").glob("*.cpp")) - {ROOT / "examples/echo_server.cpp"}:
            for transport in LOCAL_TRANSPORTS:
                self.succeeds(run(BUILD / source.stem.replace("_", "-"), env=on(transport)))

"""hawser cat, and the tests of Hawser's own connections, between two guests."""

from support import Case, in_guests, records
from test_perf import OWN_TESTS

TREE = "tar c include src cli docs"

# The time limits allow for a host that is busy with other tests.
SERVER = """
export HAWSER_CONNECT_TIMEOUT=60
($hawser perf --allow_quit; echo $? >/run/shared/perf.status) &
(set -o pipefail; $hawser cat -dl 7000 | sha256sum >/run/shared/received; echo $? >/run/shared/tree.status) &
($hawser cat -dl 7001 >/dev/full; echo $? >/run/shared/full.status) &
for port in 19765 7000 7001; do await_port $port; done
touch /run/shared/ready
await_file done
"""

CLIENT = f"""
trap 'touch /run/shared/done' EXIT
export HAWSER_CONNECT_TIMEOUT=60
await_file ready
step tree '{TREE} | tee >(sha256sum >/run/sent) | $hawser cat -v 192.168.77.1:7000'
step full 'echo lost | $hawser cat --transport rdma [fd77::1]:7001'
step logged 'HAWSER_LOG=1 $hawser perf 192.168.77.1 -to 30 -t 0.1 {" ".join(OWN_TESTS)}'
step perf '$hawser perf 192.168.77.1 -to 30 --json -t 0.1 --verify -oo m:8:128K:*16K {" ".join(OWN_TESTS)}'
step atomics '$hawser perf 192.168.77.1 -to 30 --json -t 0.1 --verify --batch 50 -m 4K get_bw atomic_mr'
step sums 'cat /run/sent /run/shared/received'
step quit '$hawser perf 192.168.77.1 quit'
for _ in $(seq 150); do [ -s /run/shared/perf.status ] && break; sleep 0.2; done
step servers 'cd /run/shared; grep . *.status'
"""


class TwoGuests(Case):
    def check(self, device):
        steps = in_guests(device, SERVER, CLIENT)
        self.assertIn(f"over rdma, {device}0", self.succeeds(steps["tree"]))
        sent, received = steps["sums"].stdout.splitlines()
        self.assertEqual(sent, received)
        self.fails(steps["full"], "incomplete.*No space")
        self.assertEqual(steps["servers"].stdout.split(), ["full.status:1", "perf.status:0", "tree.status:0"])
        self.assertNotIn("failed", self.succeeds(steps["logged"]))
        results = records(self.succeeds(steps["perf"]))
        results += records(self.succeeds(steps["atomics"]))
        self.assertEqual(len(results), 2 * len(OWN_TESTS) + 2)
        for result in results:
            self.assertEqual((result["transport"], result["device"]), ("rdma", f"{device}0"))
            self.assertGreater(result["verified"], 0)
            if result["msg_size"] == 128 << 10:
                self.assertEqual(result.get("bytes_copied", 0), 0, result)

    def test_soft_roce(self):
        self.check("rxe")

    def test_soft_iwarp(self):
        self.check("siw")

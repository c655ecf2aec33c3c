"""qperf's RDMA and SCTP tests on Soft-RoCE and Soft-iWARP, between our programs and with Debian's qperf."""

import re

from support import Case, in_guests, records
from test_qperf import without_figures

ATOMICS = "rc_compare_swap_mr rc_fetch_add_mr ver_rc_compare_swap ver_rc_fetch_add"
TRANSFERS = """rc_bw rc_bi_bw rc_lat rc_rdma_read_bw rc_rdma_read_lat rc_rdma_write_bw rc_rdma_write_lat \
rc_rdma_write_poll_lat"""
UNRELIABLE = """uc_bw uc_bi_bw uc_lat uc_rdma_write_bw uc_rdma_write_lat uc_rdma_write_poll_lat \
ud_bw ud_bi_bw ud_lat"""
RC = f"{TRANSFERS} {ATOMICS}"
ALL = f"{RC} {UNRELIABLE}"
WITH_QPERF = f"-cm1 -t 1 -m 4K -vvu {RC} sctp_bw sctp_lat"
SPOILT = "ver_rc_compare_swap ver_rc_fetch_add rc_bw rc_rdma_read_bw rc_rdma_write_lat uc_rdma_write_bw ud_bw"
MISFITS = (
    "-t 1 -cm1 -i rxe0 -mt 1K -sl 1 -nr 1 -cp1 -ar1 -n 9 -m 8 -sb 8K rc_fetch_add_mr rc_rdma_write_poll_lat"
)

SERVERS = """
sysctl -qw net.ipv6.bindv6only=1
$hawser perf 2>/dev/null &
await_port 19765
sysctl -qw net.ipv6.bindv6only=0
$hawser perf -lp 19766 --allow_quit &
qperf -lp 19767 >/dev/null &
for port in 19766 19767; do await_port $port; done
touch /run/shared/ready
await_file done
"""

# The limit on each step allows for a host that is busy with other tests.
CLIENT = """
trap 'touch /run/shared/done' EXIT
await_file ready
ours="192.168.77.1 -to 30" stock="192.168.77.1 -to 30 -lp 19767"
perf="$hawser perf $ours --json -t 0.1"
"""

ROCE = f"""
step plain '$perf {ALL}'
step verified '$perf --verify -m 3001 {ALL}'
step options '$perf -cp1 -mt 1K -gi 1 -nr 2 --parallel 2 --verify rc_rdma_read_bw rc_bi_bw ver_rc_fetch_add'
step manager '$hawser perf fd77::1 -to 30 --json -t 0.1 -cm1 rc_bw rc_rdma_read_bw ud_lat rc_lat'
step counted '$hawser perf $ours --json -m 64 -n 100 rc_bw uc_bw ud_bw'
step unprivileged 'ulimit -l 8192; setpriv --reuid 65534 $perf rc_bi_bw --verify rc_rdma_write_bw'
for test in {SPOILT}; do step "spoilt $test" '$perf -t 20 --verify --inject_error $test'; done
step 'spoilt word' '$perf --rem_inject_error ver_rc_fetch_add'
for line in '-i frob' '-gi 99' '-mt 100' '-sr 7' '-m 5000'; do step "bad $line" '$perf $line ud_lat'; done

# qperf's server names its port before it listens there, and its own client gives up if it is early.
among_qperfs() {{
  for _ in 1 2 3; do
    qperf $stock "$@" >/tmp/out 2>&1; status=$?
    grep -q 'Event rejected' /tmp/out || break
  done
  cat /tmp/out; return $status
}}
step 'qperf to qperf' 'among_qperfs {WITH_QPERF}'
step 'qperf to hawser' 'qperf $ours {WITH_QPERF}'
step 'hawser to qperf' '$hawser perf $stock {WITH_QPERF}'
step 'misfits of qperf' 'among_qperfs -vu {MISFITS}'
step 'misfits of hawser' '$hawser perf $ours -vu {MISFITS}'
step 'counted by qperf' 'qperf $ours -cm1 -m 64 -n 50 -vvs rc_bw'
step 'counted for qperf' '$hawser perf $stock -cm1 -m 64 -n 50 -vvs rc_bw'
step 'manager unasked' '$hawser perf $stock --json -t 1 rc_lat'

tc qdisc add dev eth0 root handle 1: prio
tc qdisc add dev eth0 parent 1:3 netem loss 25%
tc filter add dev eth0 parent 1: protocol ip u32 match ip protocol 17 0xff flowid 1:3
step lossy '$hawser perf $ours --json -m 64 -n 600 ud_bw uc_bw -t 3 ud_lat'
tc qdisc change dev eth0 parent 1:3 netem loss 100%
step blocked '$perf -to 2 rc_lat'
tc qdisc del dev eth0 root

ip link set eth0 mtu 1500
step 'goes on' '$perf -m 8K ud_lat rc_lat tcp_lat'
step 'small mtu' '$perf rc_bw ud_bw'
step 'quit refused' '$hawser perf $ours quit'
step 'quit allowed' '$hawser perf $ours -lp 19766 quit'
"""

IWARP = f"""
step plain '$perf {ALL}'
step verified '$perf --verify -m 3001 {TRANSFERS}'
step small '$perf -t 0.5 -m 1 rc_bw rc_bi_bw rc_rdma_write_bw'
step self '$hawser perf --self --json -to 30 -t 0.1 rc_lat'
step 'qperf to hawser' 'qperf $ours -cm1 -t 1 rc_lat'
step 'hawser to qperf' '$hawser perf $stock --json -t 1 rc_lat'
"""


class InGuests(Case):
    def gave(self, step, tests, output=None):
        """The step's results, having checked that each of the tests moved data over the guest's device."""
        results = records(output or self.succeeds(self.steps[step]))
        self.assertEqual([result["test"] for result in results], tests.split())
        for result in results:
            self.assertEqual((result["transport"], result["device"]), ("rdma", self.device))
            self.assertGreater(result["bytes_per_sec"], 0, result)
            self.assertGreater(result.get("verified", 1), 0, result)
            self.assertGreater(result.get("latency_ns", 1), 0, result)
        return results


class SoftRoce(InGuests):
    device = "rxe0"

    @classmethod
    def setUpClass(cls):
        cls.steps = in_guests("rxe", SERVERS, CLIENT + ROCE)

    def test_all_21_run_with_no_options(self):
        self.assertEqual(len(self.gave("plain", ALL)), 21)

    def test_all_21_carry_their_payloads_intact(self):
        self.assertTrue(all("verified" in result for result in self.gave("verified", ALL)))

    def test_options(self):
        self.gave("options", "rc_rdma_read_bw rc_bi_bw ver_rc_fetch_add")
        self.gave("manager", "rc_bw rc_rdma_read_bw ud_lat rc_lat")
        self.gave("unprivileged", "rc_bi_bw rc_rdma_write_bw")
        for result in self.gave("counted", "rc_bw uc_bw ud_bw"):
            self.assertEqual(result["messages"] + result.get("lost", 0), 100)

    def test_sizes_follow_the_smaller_mtu(self):
        self.assertEqual(self.gave("small mtu", "rc_bw ud_bw")[1]["msg_size"], 1024)

    def test_the_tests_after_a_failed_one_run(self):
        self.fails(self.steps["goes on"], r'(?s)at most one MTU.*"test":"rc_lat".*"test":"tcp_lat"')

    def test_corruption_is_found(self):
        for test in [*SPOILT.split(), "word"]:
            self.fails(self.steps[f"spoilt {test}"], "verification failed")

    def test_bad_settings_are_named(self):
        for line, pattern in [
            ("-i frob", "frob"),
            ("-gi 99", "no GID at index 99"),
            ("-mt 100", "bad MTU"),
            ("-sr 7", "bad static rate"),
            ("-m 5000", "at most one MTU"),
        ]:
            self.fails(self.steps[f"bad {line}"], pattern)

    def test_qperf_is_a_peer_in_both_roles_and_the_output_is_the_same(self):
        expected = without_figures(self.succeeds(self.steps["qperf to qperf"]))
        for step in "qperf to hawser", "hawser to qperf":
            text = self.succeeds(self.steps[step])
            self.assertEqual(without_figures(text), expected)
            self.assertNotRegex(text, r"(bw|latency|msg_rate) += +0 ")
        misfits = [self.succeeds(self.steps[f"misfits of {program}"]) for program in ("hawser", "qperf")]
        self.assertEqual(*map(without_figures, misfits))
        self.gave("manager unasked", "rc_lat")
        for step in "counted by qperf", "counted for qperf":
            self.assertRegex(self.succeeds(self.steps[step]), r"recv_msgs += +50 ")

    def test_loss_is_measured(self):
        *floods, pings = self.gave("lossy", "ud_bw uc_bw ud_lat")
        for result in floods:
            self.assertAlmostEqual(result["loss"], 0.25, delta=0.12)
            self.assertEqual(result["messages"] + result["lost"], 600)
        self.assertGreater(pings["lost"], 0)

    def test_a_blocked_path_is_an_error(self):
        self.fails(self.steps["blocked"], "no message got through|retries exceeded")

    def test_quit_from_another_host_needs_permission(self):
        self.fails(self.steps["quit refused"], "--allow_quit")
        self.succeeds(self.steps["quit allowed"])


class SoftIwarp(InGuests):
    device = "siw0"

    @classmethod
    def setUpClass(cls):
        cls.steps = in_guests("siw", SERVERS, CLIENT + IWARP)

    def test_what_the_device_can_do_runs_and_the_rest_says_why_not(self):
        step = self.steps["plain"]
        self.gave("plain", TRANSFERS, "".join(re.findall(r"^{.*\n", step.stdout, re.M)))
        for tests, reason in (ATOMICS, "it has no atomic"), (UNRELIABLE, "iWARP has only reliable"):
            for test in tests.split():
                self.fails(step, f"cannot run {test}: {reason}")

    def test_payloads_are_intact_and_a_flood_never_overruns_the_receiver(self):
        self.gave("verified", TRANSFERS)
        self.gave("small", "rc_bw rc_bi_bw rc_rdma_write_bw")

    def test_self_finds_the_address_of_the_device(self):
        self.gave("self", "rc_lat")

    def test_qperf_is_a_peer(self):
        self.assertRegex(self.succeeds(self.steps["qperf to hawser"]), r"latency += +[1-9]")
        self.gave("hawser to qperf", "rc_lat")

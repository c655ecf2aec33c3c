"""Each fault that hawser doctor tells apart, staged on software RDMA devices."""

import re

from support import Case, in_guests, records

ALONE = """
doctor="$hawser doctor --json"
device=$(ls /sys/class/infiniband)
as_user() { (ulimit -l "$1" && exec setpriv --reuid 65534 --regid 65534 --clear-groups "${@:2}"); }
cp $hawser /run/hawser
step healthy '$doctor'
step text '$hawser doctor'
step devices '$hawser devices --json'
step listing '$hawser devices'
step root_limit 'ulimit -l 64; $doctor'
step low_limit 'as_user 1024 /run/hawser doctor --json'
step no_room 'as_user 16 /run/hawser doctor --json 2>/dev/null'

chmod 600 /dev/infiniband/uverbs0
step node_denied 'as_user 8192 /run/hawser doctor --json'
mv /dev/infiniband/uverbs0 /dev/hidden
step no_node '$doctor'
mv /dev/hidden /dev/infiniband/uverbs0

mount -t tmpfs none /etc/libibverbs.d
step no_provider '$doctor 2>/dev/null'
step unusable '$hawser devices --json 2>/dev/null'
umount /etc/libibverbs.d

ip link add spare type dummy
rdma link add spare0 type ${device%0} netdev spare
step spare '$doctor'
rdma link delete spare0

ip address flush dev eth0 scope global
step no_address '$doctor'
ip link set eth0 down
step port_down '$doctor'
rdma link delete $device
step no_device '$doctor'
step no_device_text '$hawser doctor'
step no_devices '$hawser devices'
"""

SERVER = """
$hawser perf --allow_quit 2>/dev/null &
qperf -lp 7000 &
HAWSER_TRANSPORT=tcp $hawser perf -lp 7002 2>/dev/null &
await_port 19765; await_port 7000; await_port 7002
touch /run/shared/ready
await_file remove
rdma link delete $(ls /sys/class/infiniband)
touch /run/shared/removed
await_file done
"""

CLIENT = """
doctor="$hawser doctor --json"
await_file ready
step healthy '$doctor 192.168.77.1'
step ipv6 '$doctor fd77::1'
step nothing_listening '$doctor 192.168.77.1:7001'
step rdma_unused '$doctor 192.168.77.1:7002'
step wrong_server '$doctor 192.168.77.1:7000'
%s
touch /run/shared/remove
await_file removed
step no_rdma_there '$doctor 192.168.77.1'
touch /run/shared/done
"""

# Drops RoCE's UDP packets as they arrive, if their length has the bits of $1.
LOSSES = """
drop() {
  tc filter add dev eth0 ingress protocol ip u32 match ip protocol 17 0xff match u16 $1 $1 at 2 action drop
  tc filter add dev eth0 ingress protocol ipv6 u32 match ip6 protocol 17 0xff match u16 $1 $1 at 4 action drop
}
drop 0x1000
step large_packets_lost '$doctor 192.168.77.1'
tc filter del dev eth0 ingress
drop 0
step rdma_blocked '$doctor 192.168.77.1'
tc filter del dev eth0 ingress
"""


class Staged(Case):
    def expect(self, step, status, *codes):
        """The doctor found these faults and no others."""
        findings = records(step.stdout)
        found = [finding["code"] for finding in findings if finding["status"] != "ok"]
        self.assertEqual((step.returncode, found), (status, list(codes)), step.stdout)
        for finding in findings:
            self.assertTrue(finding["remedy"] or finding["status"] == "ok", finding)
        return {finding["check"]: finding["detail"] for finding in findings}

    def alone(self, device, link_layer):
        steps = in_guests(device, ALONE)
        self.assertIn("unchanged", self.expect(steps["healthy"], 0)["data"])
        self.assertRegex(self.succeeds(steps["text"]), rf"(?m)^ok +data +{device}0:1: ")
        self.assertIn("privileged", self.expect(steps["root_limit"], 0)["locked-memory"])
        low = self.expect(steps["low_limit"], 0, "low_lock_limit")
        self.assertIn(
            int(re.search(r"1 MiB.* about (\d+) connections", low["locked-memory"])[1]), range(2, 64)
        )
        self.assertIn("data", low)
        self.expect(steps["no_room"], 1, "low_lock_limit")
        self.expect(steps["spare"], 0, "port_down")
        for code in ("node_denied", "no_node", "no_provider", "no_address", "port_down", "no_device"):
            self.expect(steps[code], 1, code)
        self.assertRegex(steps["no_device_text"].stdout, r"^failed +device .*\n +fix: .*\n$")

        (port,) = records(self.succeeds(steps["devices"]))
        expected = {
            "device": f"{device}0",
            "port": 1,
            "state": "active",
            "link_layer": link_layer,
            "mtu": 4096,
        }
        self.assertEqual({name: port[name] for name in expected}, expected)
        self.assertEqual((port["interfaces"], port["atomics"]), (["eth0"], device == "rxe"))
        self.assertLessEqual({"192.168.77.1", "fd77::1"}, set(port["addresses"]))
        self.assertEqual("::ffff:192.168.77.1" in [entry["gid"] for entry in port["gids"]], device == "rxe")
        for fact in (
            f"{device}0:1  active, {link_layer}",
            port["guid"],
            "192.168.77.1",
            str(port["max_queue_pairs"]),
        ):
            self.assertIn(fact, self.succeeds(steps["listing"]))
        self.assertIn("provider", records(steps["unusable"].stdout)[0]["error"])
        self.assertIn("no RDMA device", self.succeeds(steps["no_devices"]))

    def between(self, device, more=""):
        steps = in_guests(device, SERVER, CLIENT % more)
        for name in ("healthy", "ipv6"):
            found = self.expect(steps[name], 0)
            self.assertRegex(found["connection"], f"get rdma, {device}0.*not shm: ")
            self.assertIn("full-packets", found)
        for code in ("nothing_listening", "wrong_server"):
            self.expect(steps[code], 1, code)
        self.expect(steps["rdma_unused"], 1, "tcp_only", "rdma_unused")
        found = self.expect(steps["no_rdma_there"], 1, "tcp_only", "no_rdma_there")
        self.assertRegex(found["connection"], "get tcp.*not rdma: .*no RDMA device")
        return steps

    def test_soft_roce_alone(self):
        self.alone("rxe", "RoCE")

    def test_soft_iwarp_alone(self):
        self.alone("siw", "iWARP")

    def test_soft_roce_between_two(self):
        steps = self.between("rxe", LOSSES)
        for code in ("large_packets_lost", "rdma_blocked"):
            self.expect(steps[code], 1, "tcp_only", code)

    def test_soft_iwarp_between_two(self):
        self.between("siw")

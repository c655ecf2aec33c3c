#include "fabric/network.hpp"

#include <filesystem>
#include <fstream>

namespace hawser::test {
namespace {

constexpr const char* flag = "/run/shared/flag";

struct Recipe {
  const char* apply;
  const char* undo;
};

Recipe recipe_for(Change change) {
  switch (change) {
    case Change::link_down:
      return {"ip link set eth0 down", "ip link set eth0 up; ip address replace fd77::$me/64 dev eth0 nodad"};
    case Change::loss:
      // The qdisc stays, since removing it would drop packets in the way that Soft-RoCE cannot bear.
      return {"tc qdisc replace dev eth0 root handle 1: netem delay 2ms reorder 5% loss 5%",
              "tc qdisc change dev eth0 root handle 1: netem delay 0"};
    case Change::rdma_blocked:
      // The mask passes the ports from 6912 to 7167.
      return {R"(tc -batch - <<END
filter add dev eth0 ingress prio 1 protocol ip u32 match ip sport 6912 0xff00 action pass
filter add dev eth0 ingress prio 1 protocol ip u32 match ip dport 6912 0xff00 action pass
filter add dev eth0 ingress prio 2 protocol ipv6 u32 match ip6 protocol 58 0xff action pass
filter add dev eth0 ingress prio 3 protocol ip matchall action drop
filter add dev eth0 ingress prio 4 protocol ipv6 matchall action drop
END)",
              "tc filter del dev eth0 ingress"};
    case Change::small_mtu:
      return {"ip link set eth0 mtu 1500", "ip link set eth0 mtu 4200"};
    case Change::second_device:
      return {R"(ip -batch - <<END
link add extra type gretap local 192.168.77.$me remote 192.168.77.$other
address add 10.8.0.$me/24 dev extra
link set extra up
address add 10.9.0.$me/32 dev lo
route add 10.9.0.$other via 192.168.77.$other src 10.9.0.$me
END
tc qdisc add dev extra ingress
rdma link add extra0 type $type netdev extra)",
              "rdma link delete extra0; ip link delete extra; ip address del 10.9.0.$me/32 dev lo"};
    case Change::second_blocked:
      return {"tc filter add dev extra ingress matchall action drop",
              // Soft-iWARP would go on dialling for two minutes, and the device could not be deleted.
              "tc filter del dev extra ingress; ss -tK state syn-sent >/dev/null"};
  }
  fail("there is no such change");
}

std::string device_type() { return target().fabric == "RoCE" ? "rxe" : "siw"; }

}  // namespace

bool succeeds(const std::string& command) {
  const std::string numbers = target().host.ends_with('1') ? "me=1 other=2" : "me=2 other=1";
  return std::system(("set -e; " + numbers + " type=" + device_type() + "\n" + command).c_str()) == 0;
}

void run(const std::string& command, Where where) { require(succeeds(command), command + " works", where); }

std::string first_device() { return device_type() + "0"; }

void await_fresh_ports() { std::this_thread::sleep_for(1s); }

Here::Here(Change change) : change_(change) { run(recipe_for(change).apply); }

Here::~Here() { EXPECT_TRUE(succeeds(recipe_for(change_).undo)); }

Everywhere::Everywhere(Change change)
    : there_([](Stage& stage) {
        const Recipe recipe = recipe_for(static_cast<Change>(stage.await_cue()));
        run(recipe.apply);
        stage.say();
        stage.await_cue();
        run(recipe.undo);
      }),
      here_(change) {
  there_.cue(static_cast<std::uint64_t>(change));
  there_.hear();
}

Everywhere::~Everywhere() {
  there_.cue();
  EXPECT_NO_THROW(there_.join());
}

void raise_flag() { const std::ofstream file(flag); }

void await_flag(Where where) {
  eventually(
      [] {
        std::this_thread::sleep_for(20ms);
        return std::filesystem::remove(flag);
      },
      where);
}

}  // namespace hawser::test

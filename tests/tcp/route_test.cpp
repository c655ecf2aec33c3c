// Which ways between two sockets let the data leave TCP. Both ends are in one process, so shared memory would
// always work.

#include "handshake/route.hpp"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/if_tun.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <future>

#include "handshake/messages.hpp"
#include "support/socket.hpp"
#include "tcp/forwarder.hpp"
#include "tcp/own_network.hpp"

namespace hawser::tcp_test {
namespace {

using test::must;
using test::Socket;

constexpr Transports shm_or_tcp = Transport::shm | Transport::tcp;

struct Ends {
  void expect_fast() {
    for (const Connection* end : {&client, &server})
      EXPECT_EQ(end->path().transport, Transport::shm) << end->path().to_string();
    expect_working();
  }
  void expect_kept_on_tcp(std::string_view reason) {
    for (const Connection* end : {&client, &server}) {
      ASSERT_EQ(end->path().transport, Transport::tcp);
      test::require_mention(end->path().passed_over.at(0).reason, reason);
      test::require_mention(end->path().passed_over.at(0).reason, "allow_bypass");
    }
    expect_working();
  }
  void expect_working() {
    must(client.send("hello", 10s));
    EXPECT_EQ(must(server.receive_vector(10s)).size(), 5);
  }

  Connection client;
  Connection server;
};

Ends adopted(Socket client, Socket server, bool allow_bypass = false) {
  const Options options{.transports = shm_or_tcp, .linger = 0s, .allow_bypass = allow_bypass};
  Connecting connecting = must(start_adopt(client.release(), Role::client, options));
  Connection accepted = must(adopt(server.release(), Role::server, options));
  return {must(connecting.finish()), std::move(accepted)};
}

class BehindAProxy : public testing::Test {
 protected:
  Result<Ends> connect_with(const Options& of_client, const Options& of_server) {
    Listener listener = must(listen("127.0.0.1:0", of_server));
    auto client = connect(forwarder_.emplace(listener.local_address()).address(), of_client);
    if (!client) return client.error();
    return Ends{std::move(*client), must(listener.accept(10s))};
  }

  const Options plain{.transports = shm_or_tcp};
  const Options allowing{.transports = shm_or_tcp, .allow_bypass = true};

 private:
  std::optional<Forwarder> forwarder_;
};

TEST_F(BehindAProxy, TheDataStaysOnTcp) { must(connect_with(plain, plain)).expect_kept_on_tcp("proxy"); }

TEST_F(BehindAProxy, BothEndsTogetherCanAllowTheBypass) {
  must(connect_with(allowing, plain)).expect_kept_on_tcp("proxy");
  must(connect_with(plain, allowing)).expect_kept_on_tcp("proxy");
  must(connect_with(allowing, allowing)).expect_fast();
}

TEST_F(BehindAProxy, WithoutTcpTheErrorNamesTheRemedy) {
  test::require_mention(
      test::must_fail(connect_with({.transports = Transport::shm}, plain), Errc::no_transport),
      "HAWSER_ALLOW_BYPASS");
}

TEST(Route, ALoopbackProxyThatHappensOnTheClientsPortIsStillSeen) {
  using handshake::Tag;
  const auto view = [](const char* server, const char* boot, std::uint64_t network) {
    return handshake::Route(os::Fields()
                                .add_text(Tag::client_address, "127.0.0.1:40000")
                                .add_text(Tag::server_address, server)
                                .add_text(Tag::boot, boot)
                                .add_number(Tag::network, network));
  };
  const handshake::Route ours = view("127.0.0.1:7000", "a", 1);
  for (const auto& same : {ours, view("127.0.0.1:7000", "", 0)}) {
    EXPECT_TRUE(ours.is_direct(same));
    EXPECT_FALSE(ours.reason_to_stay(same));
  }
  for (const auto& other : {view("127.0.0.1:7001", "a", 1), view("127.0.0.1:7000", "b", 1),
                            view("127.0.0.1:7000", "a", 2), handshake::Route(os::Fields())}) {
    EXPECT_FALSE(ours.is_direct(other));
    EXPECT_TRUE(ours.reason_to_stay(other));
  }
}

void run(const std::string& commands) {
  test::require(std::system(("set -e; PATH=$PATH:/usr/sbin:/sbin; " + commands).c_str()) == 0, commands);
}

void translate(const std::string& hook, const std::string& rule) {
  run("nft 'add table inet t; add chain inet t " + hook + " { type nat hook " + hook +
      " priority 0; }; add rule inet t " + hook + ' ' + rule + "'");
}

/// This process's namespace, which is near, and a far one. The library cannot look up the far one's routes.
class TwoNetworks {
 public:
  TwoNetworks() {
    far_ = std::async(std::launch::async, [] {
             test::require(unshare(CLONE_NEWNET) == 0, "a second namespace can be made");
             return Socket(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC));
           }).get();
  }

  auto in_far(auto job) const {
    return std::async(std::launch::async, [&] { return setns(far_.get(), CLONE_NEWNET), job(); }).get();
  }
  void run_far(const std::string& commands) const {
    in_far([&] { run(commands); });
  }

  /// Each of these joins the two by devices of that name.
  void add_veth(const std::string& name) const {
    run_far("ip link add " + name + " type veth peer name " + name + " netns " + std::to_string(getpid()));
  }
  void add_tunnel(const std::string& name, short kind) {
    const auto open_device = [&] {
      Socket device(open("/dev/net/tun", O_RDWR | O_CLOEXEC));
      ifreq request{};
      name.copy(request.ifr_name, IFNAMSIZ - 1);
      request.ifr_flags = kind;
      test::require(ioctl(device.get(), TUNSETIFF, &request) == 0, "a tunnel can be made");
      return device;
    };
    pump_ = std::jthread([near = open_device(), far = in_far(open_device)](const std::stop_token& token) {
      const auto pass = [](const Socket& from, const Socket& to) {
        std::array<char, 2048> packet;
        const ssize_t size =
            test::readable(from.get(), 1ms) ? read(from.get(), packet.data(), packet.size()) : 0;
        return size > 0 && write(to.get(), packet.data(), size) == size;
      };
      for (; !token.stop_requested(); pass(far, near)) pass(near, far);
    });
  }
  /// The same with a tap device, which the far side hides under a bridge.
  void add_near_tunnel() {
    add_tunnel("tap", IFF_TAP);
    run_far("ip link add bridge0 type bridge; ip link set tap master bridge0 up");
    number("tap", 1, "bridge0");
  }

  /// The near device gets 10.0.N.1, fdN::1 and fe80::1, and the far one the same with 2.
  void number(const std::string& near, int network, const std::string& far = "") const {
    const std::string commands = "n=" + std::to_string(network) + R"(; ip link set $device up
        ip address add 10.0.$n.$host/24 dev $device
        ip address add fd0$n::$host/64 dev $device nodad
        ip address add fe80::$host/64 dev $device nodad)";
    run("host=1 device=" + near + ' ' + commands);
    run_far("host=2 device=" + (far.empty() ? near : far) + ' ' + commands);
  }

  /// The far server listens on port 7000 of both families, so its IPv4 addresses are mapped ones.
  Ends dial_far(const std::string& ip, std::uint16_t port = 7000, bool allow_bypass = false) {
    if (listening_.get() < 0)
      listening_ = in_far([] { return Socket::listening(must(Address::from_ip("::", 7000))); });
    Socket client = Socket::connected(must(Address::from_ip(ip, port)));
    return adopted(std::move(client), listening_.accept(), allow_bypass);
  }
  Ends dial_near(const std::string& ip) const {
    const Options options{.transports = shm_or_tcp, .linger = 0s};
    Listener listener = must(listen(":0", options));
    Socket client = in_far(
        [&] { return Socket::connected(must(Address::from_ip(ip, listener.local_address().port()))); });
    return {must(adopt(client.release(), Role::client, options)), must(listener.accept(10s))};
  }

 private:
  Socket far_;
  Socket listening_;
  std::jthread pump_;
};

void in_two_networks(void (*test)(TwoNetworks&)) {
  if (access("/dev/net/tun", R_OK | W_OK) != 0) GTEST_SKIP() << "cannot open /dev/net/tun";
  in_own_network([&] {
    TwoNetworks networks;
    test(networks);
  });
}

TEST(RouteDeathTest, ATunDeviceKeepsTheDataOnTcpUnlessBothEndsAllowTheBypass) {
  in_two_networks([](TwoNetworks& networks) {
    networks.add_tunnel("vpn", IFF_TUN);
    networks.number("vpn", 1);
    for (const char* ip : {"10.0.1.2", "fd01::2", "fe80::2%vpn"}) {
      networks.dial_far(ip).expect_kept_on_tcp("tunnel vpn");
      networks.dial_far(ip, 7000, true).expect_fast();
    }
  });
}

TEST(RouteDeathTest, EitherEndsTunnelCounts) {
  in_two_networks([](TwoNetworks& networks) {
    networks.add_near_tunnel();
    for (const char* ip : {"10.0.1.2", "::ffff:10.0.1.2", "fd01::2", "fe80::2%tap"})
      networks.dial_far(ip).expect_kept_on_tcp("client's tunnel tap");
    for (const char* ip : {"10.0.1.1", "fd01::1", "fe80::1%bridge0"})
      networks.dial_near(ip).expect_kept_on_tcp("server's tunnel tap");
  });
}

TEST(RouteDeathTest, TheRouteDecidesAndNotTheLocalAddress) {
  in_two_networks([](TwoNetworks& networks) {
    networks.add_near_tunnel();
    networks.add_veth("wire");
    networks.number("wire", 2);
    networks.run_far("ip link set lo up");
    run(R"(ip route add 10.0.2.2 via 10.0.1.2 src 10.0.2.1 table 9
           ip route add fd02::2 via fd01::2 src fd02::1 table 9)");
    networks.dial_far("10.0.2.2").expect_fast();
    networks.dial_far("fd02::2").expect_fast();
    run("for family in -4 -6; do ip $family rule add ipproto tcp dport 7000 table 9; done");
    for (const char* ip : {"10.0.2.2", "fd02::2"}) networks.dial_far(ip).expect_kept_on_tcp("tunnel tap");
    networks.dial_far("fe80::2%wire").expect_fast();
  });
}

TEST(RouteDeathTest, ASocketOfAnotherNamespaceIsJudgedByItsAddress) {
  in_two_networks([](TwoNetworks& networks) {
    networks.add_tunnel("tap", IFF_TAP);
    run("ip link add bridge0 type bridge; ip link set tap master bridge0 up");
    networks.number("bridge0", 1, "tap");
    networks.dial_far("10.0.1.2").expect_kept_on_tcp("server's tunnel tap");
  });
}

void forbid_netlink() {
  std::array<sock_filter, 6> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 3),
                                    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_NETLINK, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAFNOSUPPORT),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{rules.size(), rules.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program);
  test::require(socket(AF_NETLINK, SOCK_RAW, 0) < 0, "netlink is forbidden");
}

TEST(RouteDeathTest, WithoutNetlinkTheLocalAddressDecides) {
  in_two_networks([](TwoNetworks& networks) {
    networks.add_near_tunnel();
    networks.add_veth("wire");
    networks.number("wire", 2);
    forbid_netlink();
    for (const char* ip : {"10.0.1.2", "fd01::2", "fe80::2%tap"})
      networks.dial_far(ip).expect_kept_on_tcp("tunnel tap");
    for (const char* ip : {"10.0.2.2", "fd02::2", "fe80::2%wire"}) networks.dial_far(ip).expect_fast();
  });
}

TEST(RouteDeathTest, AnEthernetOverlayKeepsTheFastPaths) {
  in_two_networks([](TwoNetworks& networks) {
    networks.add_veth("wire");
    networks.number("wire", 1);
    run("ip link add overlay type vxlan id 1 dstport 4789 remote 10.0.1.2");
    networks.run_far("ip link add overlay type vxlan id 1 dstport 4789 remote 10.0.1.1");
    networks.number("overlay", 2);
    networks.dial_far("10.0.2.2").expect_fast();
  });
}

TEST(RouteDeathTest, DestinationNatKeepsTheFastPathsAndSourceNatDoesNot) {
  in_two_networks([](TwoNetworks& networks) {
    networks.add_veth("wire");
    networks.number("wire", 1);
    translate("output", "ip daddr 10.0.1.99 tcp dport 80 dnat ip to 10.0.1.2:7000");
    networks.dial_far("10.0.1.99", 80).expect_fast();
    translate("postrouting", "ip protocol tcp snat ip to 10.0.1.1:999");
    networks.dial_far("10.0.1.2").expect_kept_on_tcp("source NAT");
  });
}

TEST(RouteDeathTest, DestinationNatOnLoopbackKeepsTheFastPaths) {
  in_own_network([] {
    translate("output", "tcp dport 80 redirect to :7000");
    Listener listener = must(listen(":7000", {.transports = shm_or_tcp}));
    for (const char* address : {"127.0.0.1:80", "[::1]:80"})
      Ends{must(connect(address, {.transports = shm_or_tcp})), must(listener.accept(10s))}.expect_fast();
  });
}

}  // namespace
}  // namespace hawser::tcp_test

// A test with a stopped peer runs in a process with a network namespace of its own, whose loopback link it
// can cut.

#include <gtest/gtest.h>
#include <netinet/tcp.h>
#include <sys/prctl.h>

#include <csignal>

#include <hawser/hawser.hpp>

#include "tcp/own_network.hpp"

namespace hawser::tcp_test {
namespace {

constexpr auto keepalive = 1s;
// More than the kernel's buffers hold, so that a stopped peer's TCP window closes.
const Options options{.transports = Transport::tcp, .window = 64 << 20, .keepalive = keepalive};

/// A connection to a process that is stopped, so that only its kernel can answer.
struct StoppedPeer {
  explicit StoppedPeer(Clock::duration first_keepalive) {
    const PlainListener listener;
    const pid_t child = fork();
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      const auto held = connect(listener.address().to_string(), options);
      for (;;) pause();
    }
    Options ours = options;
    ours.keepalive = first_keepalive;
    connection = adopt(dup(listener.accept().get()), Role::server, ours).value();
    EXPECT_EQ(connection.path().transport, Transport::tcp);
    connection.check(10s).value();
    kill(child, SIGSTOP);
    waitpid(child, nullptr, WUNTRACED);
  }

  void flood() {
    const std::vector<std::byte> block(1 << 20);
    while (connection.write_some(block, 200ms)) {
    }
  }

  void expect_alive_for(Clock::duration time) {
    EXPECT_TRUE(connection.receive_vector(time).is(Errc::timed_out));
  }

  void expect_reset_within(Clock::duration time) {
    EXPECT_TRUE(connection.receive_vector(time).is(Errc::connection_reset));
  }

  Connection connection;
};

void with_stopped_peer(const std::function<void(StoppedPeer&)>& test,
                       Clock::duration first_keepalive = keepalive) {
  in_own_network([&] {
    StoppedPeer peer(first_keepalive);
    test(peer);
    peer.connection.abort();
  });
}

TEST(KeepaliveDeathTest, ReportsACutLinkWhenIdle) {
  with_stopped_peer([](StoppedPeer& peer) {
    peer.expect_alive_for(2 * keepalive);
    set_loopback(false);
    peer.expect_reset_within(keepalive);
  });
}

TEST(KeepaliveDeathTest, ReportsACutLinkWhenBusy) {
  with_stopped_peer([](StoppedPeer& peer) {
    set_loopback(false);
    EXPECT_TRUE(peer.connection.send(std::vector<std::byte>(32 << 20), keepalive).is(Errc::connection_reset));
  });
}

TEST(KeepaliveDeathTest, BearsAStoppedPeerWithAFullSocketUntilTheLinkIsCut) {
  with_stopped_peer([](StoppedPeer& peer) {
    peer.flood();
    peer.expect_alive_for(7 * keepalive);  // By now our kernel asks for room only every few seconds.
    set_loopback(false);
    peer.expect_reset_within(keepalive + 1s);  // The peer's keepalives cannot be less than 1 s apart.
  });
}

TEST(KeepaliveDeathTest, ALowerValueOrAFirstOneReportsACutLink) {
  for (const auto first : {60s, 0s}) {
    with_stopped_peer(
        [](StoppedPeer& peer) {
          set_loopback(false);
          peer.expect_alive_for(keepalive);
          peer.connection.set_keepalive(keepalive).value();
          peer.expect_reset_within(keepalive);
        },
        first);
  }
}

TEST(KeepaliveDeathTest, AHigherValueBearsACutLinkForLonger) {
  with_stopped_peer([](StoppedPeer& peer) {
    peer.connection.set_keepalive(3 * keepalive).value();
    set_loopback(false);
    peer.expect_alive_for(1500ms);
    peer.expect_reset_within(1500ms);
  });
}

TEST(KeepaliveDeathTest, ZeroBearsACutLink) {
  with_stopped_peer([](StoppedPeer& peer) {
    peer.connection.set_keepalive(0s).value();
    set_loopback(false);
    peer.expect_alive_for(2 * keepalive);
  });
}

TEST(KeepaliveDeathTest, ALowerValueThatAStoppedPeerCannotLearnIsNotHeldAgainstIt) {
  for (const auto first : {60s, 0s}) {
    with_stopped_peer(
        [](StoppedPeer& peer) {
          peer.flood();
          peer.connection.set_keepalive(keepalive).value();
          peer.expect_alive_for(6 * keepalive);
        },
        first);
  }
}

TEST(KeepaliveDeathTest, SignsOfLifeRiseWithAcknowledgementsAndStopAtACut) {
  with_stopped_peer(
      [](StoppedPeer& peer) {
        Connection& connection = peer.connection;
        const std::uint64_t before = connection.signs_of_life();
        connection.send("acknowledged").value();
        connection.flush(10s).value();
        set_loopback(false);
        const std::uint64_t at_the_cut = connection.signs_of_life();
        EXPECT_GT(at_the_cut, before);
        connection.send("lost").value();
        peer.expect_alive_for(500ms);
        EXPECT_EQ(connection.signs_of_life(), at_the_cut);
      },
      0s);
}

TEST(Keepalive, ThePeersKernelFollowsOurValue) {
  auto listener = listen("127.0.0.1:0", options).value();
  const auto peer_socket = connect_to(listener.local_address());
  const auto peer = adopt(dup(peer_socket.get()), Role::client, options).value();
  auto connection = listener.accept(10s).value();
  const auto option = [&](int level, int name) {
    int value = -1;
    socklen_t size = sizeof value;
    getsockopt(peer_socket.get(), level, name, &value, &size);
    return value;
  };
  for (const int seconds : {20, 0, 2, 1}) {
    connection.set_keepalive(3s * seconds).value();
    EXPECT_TRUE(eventually([&] {
      return option(SOL_SOCKET, SO_KEEPALIVE) * option(IPPROTO_TCP, TCP_KEEPINTVL) == seconds;
    })) << seconds;
  }
}

TEST(Keepalive, ReportsALinkThatIsCutOnlyTowardsThePeer) {
  auto listener = listen("127.0.0.1:0", options).value();
  const auto peer_socket = connect_to(listener.local_address());
  auto peer = adopt(dup(peer_socket.get()), Role::client, {.transports = Transport::tcp}).value();
  auto connection = listener.accept(10s).value();

  drop_arrivals(peer_socket);
  peer.send("repeated by its kernel, which hears no acknowledgement").value();
  connection.discard(10s).value();
  EXPECT_TRUE(connection.receive_vector(keepalive).is(Errc::connection_reset));
  peer.abort();
}

}  // namespace
}  // namespace hawser::tcp_test

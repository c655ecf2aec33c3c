// A test with a stopped peer runs in a process with a network namespace of its own, whose loopback link it
// can cut.

#include <gtest/gtest.h>
#include <linux/filter.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include <hawser/hawser.hpp>

#include "tcp/sockets.hpp"

namespace hawser::tcp_test {
namespace {

constexpr auto keepalive = 1s;
constexpr int no_namespace = 77;
// More than the kernel's buffers hold, so that a stopped peer's TCP window closes.
const Options options{.transports = Transport::tcp, .window = 64 << 20, .keepalive = keepalive};

void set_loopback(bool up) {
  ifreq request{};
  std::ranges::copy("lo", request.ifr_name);
  request.ifr_flags = up ? IFF_UP : 0;
  ASSERT_EQ(ioctl(new_socket().get(), SIOCSIFFLAGS, &request), 0);
}

/// A connection to a process that is stopped, so that only its kernel can answer.
struct StoppedPeer {
  StoppedPeer() {
    const PlainListener listener;
    const pid_t child = fork();
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      const auto held = connect(listener.address().to_string(), options);
      for (;;) pause();
    }
    connection = adopt(dup(listener.accept().get()), Role::server, options).value();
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

void in_own_network(const std::function<void(StoppedPeer&)>& test) {
  fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    if (unshare(CLONE_NEWNET) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) _exit(no_namespace);
    try {
      set_loopback(true);
      StoppedPeer peer;
      test(peer);
      peer.connection.abort();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  if (WIFEXITED(status) && WEXITSTATUS(status) == no_namespace)
    GTEST_SKIP() << "cannot make a network namespace";
  EXPECT_EQ(status, 0);
}

// The suite's name makes these run first, while the process has no service thread: ThreadSanitizer cannot
// follow a child of a process with threads.
TEST(KeepaliveDeathTest, ReportsACutLinkWhenIdle) {
  in_own_network([](StoppedPeer& peer) {
    peer.expect_alive_for(2 * keepalive);
    set_loopback(false);
    peer.expect_reset_within(keepalive);
  });
}

TEST(KeepaliveDeathTest, ReportsACutLinkWhenBusy) {
  in_own_network([](StoppedPeer& peer) {
    set_loopback(false);
    EXPECT_TRUE(peer.connection.send(std::vector<std::byte>(32 << 20), keepalive).is(Errc::connection_reset));
  });
}

TEST(KeepaliveDeathTest, BearsAStoppedPeerWithAFullSocketUntilTheLinkIsCut) {
  in_own_network([](StoppedPeer& peer) {
    peer.flood();
    peer.expect_alive_for(7 * keepalive);  // By now our kernel asks for room only every few seconds.
    set_loopback(false);
    peer.expect_reset_within(keepalive + 1s);  // The peer's keepalives cannot be less than 1 s apart.
  });
}

TEST(Keepalive, ReportsALinkThatIsCutOnlyTowardsThePeer) {
  auto listener = listen("127.0.0.1:0", options).value();
  const auto peer_socket = connect_to(listener.local_address());
  auto peer = adopt(dup(peer_socket.get()), Role::client, {.transports = Transport::tcp}).value();
  auto connection = listener.accept(10s).value();

  sock_filter drop_all = BPF_STMT(BPF_RET | BPF_K, 0);
  const sock_fprog filter{1, &drop_all};
  ASSERT_EQ(setsockopt(peer_socket.get(), SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter), 0);
  peer.send("repeated by its kernel, which hears no acknowledgement").value();
  connection.discard(10s).value();
  EXPECT_TRUE(connection.receive_vector(keepalive).is(Errc::connection_reset));
  peer.abort();
}

}  // namespace
}  // namespace hawser::tcp_test

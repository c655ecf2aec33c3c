#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/suite.hpp"

namespace hawser::test {
namespace {

/// Small messages each way on one thread, through every way of sending and receiving them.
void exchange(Pair& pair, std::size_t trips) {
  std::array<std::byte, 64> block{};
  for (std::size_t trip = 0; trip < trips; ++trip) {
    must(pair.client.send(payload(trip, 64), patience));
    require_equal(must(pair.server.receive(block, patience)), 64);
    must(pair.server.write({payload(trip, 8), payload(trip, 8)}));
    for (std::size_t missing = 16; missing > 0;) missing -= must(pair.client.read(block));
    must(pair.client.reserve(8));
    must(pair.client.commit(8));
    must(pair.server.consume(must(pair.server.peek()).bytes.size()));
  }
}

TEST(Costs, NoAllocationOnceWarm) {
  if (sanitized) GTEST_SKIP() << "the sanitizers own the allocator";
  Pair pair({.window = smallest_window});
  const auto work = [&] {
    exchange(pair, scaled(1000));
    EXPECT_TRUE(pair.server.next(no_wait).is(Errc::would_block));
    EXPECT_TRUE(pair.server.next(1ms).is(Errc::timed_out));
  };
  work();
  const std::size_t before = allocations();
  ASSERT_GT(before, 0U);
  work();
  require_equal(allocations() - before, 0);
}

TEST(Costs, OneWorkRequestAMessageOnRoce) {
  Pair pair;
  if (pair.client.path().fabric != "RoCE") GTEST_SKIP() << "needs RoCE";
  expect_working(pair.client, pair.server);
  const std::uint64_t before = pair.client.statistics().work_requests;
  for (int trip = 0; trip < 200; ++trip) expect_working(pair.client, pair.server);
  // A keepalive probe may fall in between.
  EXPECT_LE(pair.client.statistics().work_requests - before, 201U);
}

TEST(ProcessCosts, NoSystemCallOnSharedMemory) {
  if (target().transport != Transport::shm || sanitized)
    GTEST_SKIP() << "needs shared memory, and no sanitizer";
  Peer peer([](Stage& /*stage*/) {
    Pair pair;
    exchange(pair, 10000);
    settle();
    exchange(pair, 10000);
    std::array<sock_filter, 4> only_exit{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                          BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
                                          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog program{only_exit.size(), only_exit.data()};
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
            "this thread can be denied system calls");
    exchange(pair, 10000);
    _exit(0);
  });
  peer.join();
}

TEST(Costs, EndedConnectionsLeaveNothingBehind) {
  const auto cycle = [] {
    Pair closed;
    Pair aborted;
    Poller poller = must(Poller::create());
    must(poller.add(closed.server, Direction::receive, 1));
    must(closed.client.descriptor(Direction::send));
    expect_working(closed.client, closed.server);
    aborted.client.abort();
  };
  cycle();
  settle();
  const std::size_t descriptors = open_descriptors();
  const std::size_t pinned = pinned_bytes();
  for (std::size_t round = 0; round < scaled(30); ++round) cycle();
  eventually([&] { return open_descriptors() <= descriptors && pinned_bytes() <= pinned; });
}

TEST(ProcessCosts, AConnectionHoldsAtMostOneMebibyte) {
  if (sanitized) GTEST_SKIP() << "the sanitizers add memory of their own";
  constexpr std::size_t count = 8;
  constexpr std::size_t messages = 50;
  Peer peer([](Stage& stage) {
    std::array<Connection, count + 1> connections;
    std::size_t before = 0;
    for (Connection& connection : connections) {
      connection = stage.connect();
      echo(connection);
      if (before == 0) before = resident_bytes();
    }
    stage.say((resident_bytes() - before) / count);
  });
  std::array<Connection, count + 1> connections;
  for (Connection& connection : connections) {
    connection = peer.accept();
    // Enough to touch all of both rings.
    together({[&] { send_numbered(connection, messages, 8000); },
              [&] { expect_numbered(connection, messages, 8000); }});
    must(connection.half_close());
  }
  EXPECT_LE(peer.hear(), 1U << 20);
}

TEST(ProcessCosts, TheUsualLockLimitHoldsThirtyTwoConnections) {
  Peer peer([](Stage& stage) {
    become_unprivileged(8 << 20);
    std::array<Connection, 32> connections;
    for (Connection& connection : connections) connection = stage.connect();
    for (Connection& connection : connections) echo(connection);
  });
  std::array<Connection, 32> connections;
  for (Connection& connection : connections) connection = peer.accept();
  for (Connection& connection : connections) {
    must(connection.send(payload(1, 20000)));
    expect_message(connection, payload(1, 20000));
    must(connection.close());
  }
  peer.join();
}

TEST(ProcessCosts, ALowLockLimitShrinksTheWindowBeforeRdmaIsGivenUp) {
  if (target().transport != Transport::rdma) GTEST_SKIP() << "needs RDMA";
  Peer peer([](Stage& stage) {
    become_unprivileged(256 << 10);
    Connection connection = stage.connect({.transports = Transport::rdma | Transport::tcp});
    echo(connection);
  });
  Connection connection = peer.accept({.transports = Transport::rdma | Transport::tcp});
  EXPECT_LT(connection.path().send_window, 256U << 10);
  must(connection.send(payload(1, 500000)));
  expect_message(connection, payload(1, 500000));
}

}  // namespace
}  // namespace hawser::test

#include <sys/socket.h>

#include "rdma/child.hpp"
#include "rdma/ends.hpp"
#include "support/socket.hpp"
#include "verbs/ends.hpp"

namespace hawser::rdma_test {
namespace {

bool is_iwarp() { return verbs::test::the_port().fabric == verbs::Fabric::iwarp; }

TEST(Traffic, ASmallSendInAConversationIsOneRequestAndOnIwarpTwo) {
  constexpr std::uint64_t count = 500;
  Ends ends({.keepalive = 0s}, {.keepalive = 0s});
  for (std::uint64_t number = 0; number < count; ++number) {
    send_number(ends.client, number);
    send_number(ends.server, receive_number(ends.server));
    ASSERT_EQ(receive_number(ends.client), number);
  }
  EXPECT_EQ(ends.client.statistics().work_requests, is_iwarp() ? 2 * count : count);
  EXPECT_EQ(ends.server.statistics().work_requests, is_iwarp() ? 2 * count : count);
}

TEST(Traffic, OutlivesTheSocketOfItsHello) {
  Listener listener = listen(":0", over_rdma()).value();
  const auto hello =
      test::Socket::connected(Address::from_ip("127.0.0.1", listener.local_address().port()).value());
  auto client = adopt(dup(hello.get()), Role::client, over_rdma()).value();
  auto server = listener.accept(patience).value();
  shutdown(hello.get(), SHUT_RDWR);
  EXPECT_TRUE(server.receive_vector(1500ms).is(Errc::timed_out));
  expect_traffic(client, server);
}

TEST(Traffic, AKilledPeerIsNoticedWithoutTheConnectionManagerOrKeepalive) {
  const Options options = over_rdma({.keepalive = 0s, .rdma_cm = is_iwarp()});
  Listener listener = listen(":0", options).value();
  Child peer([&, address = loopback(listener)] {
    auto client = connect(address, options).value();
    expect_reset(client);
  });
  auto server = listener.accept(patience).value();
  server.check(patience).value();
  peer.signal(SIGKILL);
  EXPECT_TRUE(server.receive_vector(2s).is(Errc::connection_reset));
}

// Far more flushes than the stopped receiver has receives. The sender then cannot announce the rest.
TEST(Traffic, WhatWasFlushedToAStoppedPeerArrivesThoughTheSenderStopsOrDies) {
  constexpr std::uint64_t count = 50;
  const Options options = over_rdma({.queue_depth = 8});
  for (const int fate : {SIGSTOP, SIGKILL}) {
    Child receiver([&] {
      Listener listener = listen(":0", options).value();
      const pid_t parent = getpid();
      Child sender([&, address = loopback(listener)] {
        auto client = connect(address, options).value();
        receive_number(client);
        kill(parent, SIGSTOP);
        for (std::uint64_t number = 0; number < count; ++number) {
          send_number(client, number);
          EXPECT_TRUE(client.flush(patience));
        }
        kill(parent, SIGCONT);
        if (!testing::Test::HasFailure()) raise(fate);
      });
      auto server = listener.accept(patience).value();
      send_number(server, 0);
      EXPECT_EQ(sender.stops(), fate == SIGSTOP);
      for (std::uint64_t number = 0; number < count; ++number) ASSERT_EQ(receive_number(server), number);
      server.abort();
    });
    EXPECT_TRUE(receiver.succeeds());
  }
}

}  // namespace
}  // namespace hawser::rdma_test

#include "rdma/child.hpp"
#include "rdma/ends.hpp"
#include "support/usage.hpp"

namespace hawser::rdma_test {
namespace {

/// Runs `body` as a user who is held to the limit, which root is not.
bool passes_with_lock_limit(std::size_t bytes, const std::function<void()>& body) {
  Child child([&] {
    test::become_unprivileged(bytes);
    body();
  });
  return child.succeeds();
}

TEST(LockLimit, TheUsualEightMebibytesHoldBothEndsOf32Connections) {
  EXPECT_TRUE(passes_with_lock_limit(8 << 20, [] {
    std::vector<Ends> all(32);
    for (Ends& ends : all) expect_traffic(ends);
    EXPECT_GE(all.back().client.path().send_window, 8 << 10);
  }));
}

TEST(LockLimit, AWindowThatDoesNotFitShrinks) {
  EXPECT_TRUE(passes_with_lock_limit(2 << 20, [] {
    Ends ends({.window = 16 << 20}, {.window = 16 << 20});
    EXPECT_LT(ends.client.path().send_window, 1 << 20);
    expect_traffic(ends);
  }));
}

TEST(LockLimit, BuffersLeaveRoomForNewConnectionsAndAreCopiedBeyondThat) {
  EXPECT_TRUE(passes_with_lock_limit(4 << 20, [] {
    Ends ends;
    std::vector<Buffer> pinned;
    Result<void> outcome;
    while (outcome && pinned.size() < 1000)
      outcome = ends.client.pin(pinned.emplace_back(numbered(16 << 10)));
    ASSERT_FALSE(outcome);
    EXPECT_TRUE(mentions(outcome.error().message(), "ulimit -l"));
    Ends later;
    const Buffer range = numbered(1 << 20);
    const Buffer copy = Buffer::allocate(range.size()).value();
    const auto [grant, handle] = share(later.server, later.client, range, Access::read);
    later.client.get(handle, 0, copy, patience).value();
    EXPECT_TRUE(same(copy, range));
    EXPECT_EQ(later.client.statistics().bytes_relayed, range.size());
  }));
}

TEST(LockLimit, WithNoRoomAtAllTcpServesAndTheRemedyIsNamed) {
  EXPECT_TRUE(passes_with_lock_limit(4096, [] {
    const Options options{.transports = Transport::rdma | Transport::tcp};
    Ends ends(options, options);
    EXPECT_EQ(ends.client.path().transport, Transport::tcp);
    EXPECT_TRUE(mentions(ends.client.path().to_string(), "ulimit -l"));
    expect_traffic(ends);
  }));
}

}  // namespace
}  // namespace hawser::rdma_test

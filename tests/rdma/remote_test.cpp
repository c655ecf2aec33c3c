// That the device itself does the work, which the conformance suite cannot tell from the emulation.

#include <array>

#include "rdma/ends.hpp"
#include "verbs/ends.hpp"

namespace hawser::rdma_test {
namespace {

constexpr std::size_t several_operations = (3 << 20) + 8;

std::uint64_t relayed(const Ends& ends) {
  return ends.client.statistics().bytes_relayed + ends.server.statistics().bytes_relayed;
}

TEST(Remote, BulkGetAndPutPassThroughNoRing) {
  for (const Options& options : {Options{}, Options{.queue_depth = 8}, Options{.domain = Domain()}}) {
    Ends ends(options, options);
    const Buffer range = Buffer::allocate(several_operations).value();
    const Buffer copy = Buffer::allocate(several_operations).value();
    const Buffer message = numbered(several_operations, 7);
    ends.client.start_send(message, 1).value();
    ends.server.receive(range, patience).value();
    EXPECT_TRUE(same(range, message));

    const auto [grant, handle] = share(ends.server, ends.client, range, Access::read | Access::write);
    const Buffer pattern = numbered(several_operations, 9);
    ends.client.put(handle, 0, pattern, patience).value();
    EXPECT_TRUE(same(range, pattern));
    ends.client.get(handle, 0, copy, patience).value();
    EXPECT_TRUE(same(copy, pattern));
    EXPECT_EQ(relayed(ends), 0);
  }
}

TEST(Remote, DeviceAtomicsCostTheOwnerNothingWhereTheDeviceHasThem) {
  constexpr std::uint64_t count = 200;
  Ends ends({}, {.keepalive = 0s});
  const auto [grant, handle] = share(ends.server, ends.client, numbered(4096), Access::device_atomic);
  const std::uint64_t before = ends.server.statistics().work_requests;
  for (std::uint64_t turn = 0; turn < count; ++turn)
    ASSERT_EQ(ends.client.fetch_add(handle, 8, 3, patience).value(), 2 + 3 * turn);
  EXPECT_EQ(ends.client.compare_swap(handle, 16, 3, 50, patience).value(), 3);
  EXPECT_EQ(ends.client.compare_swap(handle, 16, 3, 60, patience).value(), 50);
  const auto device = verbs::Device::open(ends.server.path().device).value();
  EXPECT_EQ(ends.server.statistics().work_requests == before, device.has_atomics() && !device.is_iwarp());
}

TEST(Remote, ARevokedHandleChangesNothingAndIsNamed) {
  for (const Options& options : {Options{}, Options{.domain = Domain()}}) {
    for (const bool writes : {true, false}) {
      Ends ends(options, options);
      const Buffer range = numbered(4096);
      const Buffer local = numbered(4096, 7);
      const RemoteHandle handle = share(ends.server, ends.client, range, Access::read | Access::write).second;
      const auto outcome =
          writes ? ends.client.put(handle, 0, local, patience) : ends.client.get(handle, 0, local, patience);
      ASSERT_TRUE(outcome.is(Errc::connection_reset));
      EXPECT_TRUE(options.domain || mentions(outcome.error().message(), "revoked"))
          << outcome.error().message();
      EXPECT_TRUE(same(range, numbered(4096)));
      EXPECT_TRUE(same(local, numbered(4096, 7)));
      expect_reset(ends.server);
    }
  }
}

TEST(Remote, ABatchAndAFloodShareTheSmallestQueue) {
  constexpr std::size_t blocks = 500;
  constexpr std::size_t block_size = 1024;
  Ends ends({.queue_depth = 8}, {.queue_depth = 8});
  const Buffer range = numbered(blocks * block_size);
  const Buffer copy = Buffer::allocate(range.size()).value();
  const auto shared = share(ends.server, ends.client, range, Access::read);
  std::vector<Block> batch;
  for (std::size_t offset = 0; offset < range.size(); offset += block_size)
    batch.push_back({&shared.second, offset, copy.slice(offset, block_size).value()});
  ends.client.start_get(batch, 1).value();
  const std::jthread reader([&] {
    while (ends.server.discard(patience)) continue;
  });
  const std::vector<std::byte> filler(20'000);
  std::array<Completion, 1> room;
  while (!ends.client.completions(room, no_wait)) ends.client.send(filler, patience).value();
  EXPECT_TRUE(room[0].result && same(copy, range));
  EXPECT_TRUE(ends.client.half_close());
}

TEST(Remote, AGrantMayOutliveItsConnection) {
  const Buffer range = numbered(4096);
  Grant grant;
  {
    Ends ends;
    grant = share(ends.server, ends.client, range, Access::write).first;
  }
  EXPECT_TRUE(grant.revoke(patience));
  EXPECT_FALSE(range.busy());
}

}  // namespace
}  // namespace hawser::rdma_test

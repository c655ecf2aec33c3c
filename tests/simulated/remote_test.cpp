// How Buffers are registered and opened, on a device with memory windows (sim0) and on one without (sim1).

#include <sys/mman.h>

#include "simulated/fixture.hpp"
#include "support/checks.hpp"

namespace hawser::rdma_test {
namespace {

using SimulatedRemote = OnSimulatedDevices;

constexpr std::size_t pool_size = 4 << 20;

/// How many times a pool is pinned once it is open to five clients.
std::size_t times_pinned(const Options& at_server) {
  std::vector<Ends> all;
  while (all.size() < 5) all.emplace_back(Options{.device = "sim0"}, at_server);
  const Buffer pool = numbered(pool_size);
  const Buffer copy = Buffer::allocate(4096).value();
  const std::size_t before = simulated::pinned_bytes();
  std::vector<Grant> grants;
  for (Ends& ends : all) {
    const Buffer part = pool.slice(grants.size() * copy.size(), copy.size()).value();
    auto [grant, handle] = share(ends.server, ends.client, part, Access::read);
    ends.client.get(handle, 0, copy, patience).value();
    EXPECT_TRUE(same(copy, part));
    EXPECT_EQ(ends.server.statistics().bytes_relayed, 0);
    grants.push_back(std::move(grant));
  }
  return (simulated::pinned_bytes() - before) / pool_size;
}

TEST_F(SimulatedRemote, WindowsOrADomainShareOneRegistration) {
  EXPECT_EQ(times_pinned({.device = "sim0"}), 1);
  EXPECT_EQ(times_pinned({.device = "sim1"}), 5);
  EXPECT_EQ(times_pinned({.device = "sim1", .domain = Domain()}), 1);
}

TEST_F(SimulatedRemote, InTheSharedDomainNoRegionIsOpenToPeers) {
  Ends ends;
  const auto shared = share(ends.server, ends.client, numbered(4096), Access::write | Access::device_atomic);
  EXPECT_EQ(ends.client.fetch_add(shared.second, 8, 5, patience).value(), 2);
  EXPECT_EQ(simulated::regions_open_to_peers(), 0);
}

TEST_F(SimulatedRemote, ARegistrationEndsWithItsBuffer) {
  for (const char* device : {"sim0", "sim1"}) {
    Ends ends({}, {.device = device});
    const std::size_t before = simulated::pinned_bytes();
    EXPECT_TRUE(share(ends.server, ends.client, numbered(pool_size), Access::write).first.revoke(patience));
    EXPECT_EQ(simulated::pinned_bytes(), before);
  }
}

TEST_F(SimulatedRemote, ARevokedKeyStaysDeadHoweverOftenItsWindowIsReused) {
  Ends ends;
  const Buffer range = numbered(4096);
  const RemoteHandle stale = share(ends.server, ends.client, range, Access::write).second;
  for (int reuse = 1; reuse < 256; ++reuse) share(ends.server, ends.client, range, Access::write);
  const auto live = share(ends.server, ends.client, range, Access::write);
  const auto outcome = ends.client.put(stale, 0, "changed", patience);
  ASSERT_TRUE(outcome.is(Errc::connection_reset));
  EXPECT_TRUE(mentions(outcome.error().message(), "revoked"));
  EXPECT_TRUE(same(range, numbered(4096)));
}

TEST_F(SimulatedRemote, ARangeLongerThanAWindowIsOpenAllThrough) {
  constexpr std::size_t size = std::size_t{9} << 30;
  void* start =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(start, MAP_FAILED);
  const Buffer range =
      Buffer::wrap({start, size}, std::shared_ptr<void>(start, [](void* last) { munmap(last, size); }))
          .value();
  Ends ends;
  const Buffer copy = Buffer::allocate(pool_size).value();
  for (std::size_t round = 0; round < 2; ++round) {
    const auto [grant, handle] = share(ends.server, ends.client, range, Access::read | Access::write);
    // Across the end of each window, and up to the last byte.
    for (std::size_t end = size; end > pool_size; end = (end - pool_size) >> 30 << 30) {
      const std::size_t offset = std::min(end - pool_size * 3 / 4 - 8, size - pool_size);
      const Buffer pattern = numbered(pool_size, offset + round);
      ends.client.put(handle, offset, pattern, patience).value();
      ends.client.get(handle, offset, copy, patience).value();
      EXPECT_TRUE(same(copy, pattern));
      EXPECT_TRUE(same(range.slice(offset, pool_size).value(), pattern));
    }
  }
  EXPECT_EQ(ends.client.statistics().bytes_relayed, 0);
}

TEST_F(SimulatedRemote, ADeviceThatCannotBindItsWindowsServesWithout) {
  simulated::set_binds_fail(true);
  Ends ends({.device = "sim0"}, {.device = "sim0"});
  simulated::set_binds_fail(false);
  const Buffer range = numbered(pool_size);
  const Buffer copy = Buffer::allocate(pool_size).value();
  const auto [grant, handle] = share(ends.server, ends.client, range, Access::read);
  ends.client.get(handle, 0, copy, patience).value();
  EXPECT_TRUE(same(copy, range));
  EXPECT_EQ(ends.client.statistics().bytes_relayed, 0);
  // Makes the library open the device anew, and so forget.
  simulated::raise_event("sim0", IBV_EVENT_DEVICE_FATAL);
  expect_reset(ends.client);
}

TEST_F(SimulatedRemote, BindsAndInvalidationsWaitForAFullQueue) {
  constexpr std::size_t count = 20;
  constexpr std::size_t size = 64 << 10;
  Ends ends({.queue_depth = 8}, {.queue_depth = 8});
  Grant grant = ends.server.expose(numbered(8), Access::read).value();
  const Buffer message = numbered(size);
  for (std::size_t tag = 0; tag < count; ++tag) ends.client.start_send(message, tag).value();
  ends.client.check(patience).value();

  simulated::set_paused(true);
  std::vector<Buffer> landed;
  while (landed.size() < count)
    ends.server.start_receive(landed.emplace_back(Buffer::allocate(size).value()), 0, patience).value();
  EXPECT_TRUE(grant.revoke(20ms).is(Errc::timed_out));
  simulated::set_paused(false);

  EXPECT_TRUE(grant.revoke(patience));
  for (const Buffer& buffer : landed) {
    Completion completion;
    ends.server.completions({&completion, 1}, patience).value();
    EXPECT_TRUE(completion.result && same(buffer, message));
  }
}

TEST_F(SimulatedRemote, ABufferIsBusyUntilTheDeviceLetsGo) {
  Ends ends;
  const auto [grant, handle] = share(ends.server, ends.client, numbered(pool_size), Access::read);
  const Buffer copy = Buffer::allocate(pool_size).value();
  simulated::set_paused(true);
  EXPECT_TRUE(ends.client.get(handle, 0, copy, 20ms).is(Errc::timed_out));
  EXPECT_TRUE(copy.busy());
  ends.client.abort();
  test::eventually([&] { return !copy.busy(); });
  simulated::set_paused(false);
  expect_reset(ends.server);
  EXPECT_TRUE(same(copy, Buffer::allocate(pool_size).value()));
}

}  // namespace
}  // namespace hawser::rdma_test

#include <sys/resource.h>
#include <unistd.h>

#include "verbs/ends.hpp"

namespace hawser::verbs::test {
namespace {

TEST(Ports, DescribeThemselves) {
  const Port port = the_port();
  EXPECT_EQ(port.state(), "active");
  EXPECT_GE(port.mtu(), 256);
  EXPECT_GT(port.bits_per_second(), 0);
  EXPECT_FALSE(port.gids.empty());
  EXPECT_NE(Device::open(port.device).value().guid(), 0);
}

// On Soft-iWARP the 145th would start at a page that its library refuses.
TEST(Devices, HoldHundredsOfQueues) {
  const Device device = Device::open(the_port().device).value();
  std::vector<CompletionQueue> queues;
  while (queues.size() < 200) {
    const auto queue = CompletionQueue::create(device, 8);
    ASSERT_TRUE(queue) << "after " << queues.size() << ": " << queue.error().message();
    queues.push_back(*queue);
  }
}

TEST(Ports, AreFoundByAddressAndByName) {
  const Port port = the_port();
  ASSERT_FALSE(port.addresses.empty());
  for (const Address& address : port.addresses)
    EXPECT_EQ(port_for(address.with_port(9)).value().name(), port.name());
  EXPECT_EQ(find_port(" " + port.name() + " ").value().name(), port.name());
  EXPECT_TRUE(port_for(Address::from_ip("127.0.0.1").value()).is(Errc::no_device));
}

TEST(Ports, AWrongNameListsTheRightOnes) {
  const Port port = the_port();
  for (const Error& error : {find_port("nothing").error(), Device::open("nothing").error()}) {
    EXPECT_EQ(error, Errc::no_device);
    EXPECT_NE(error.message().find(port.device), std::string::npos) << error.message();
  }
  EXPECT_TRUE(Device::open(port.device).value().port(0).is(Errc::no_device));
}

TEST(Routes, UseLidsWithinASubnetAndGidsBeyond) {
  const Gid near{{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 1}};
  const Gid far{{0xfe, 0xc0, 0, 0, 0, 0, 0, 1, 2}};
  const Port port{.device = "ib0", .number = 2, .gids = {{near}}};
  EXPECT_FALSE(Route::between(port, 5, near).value().global);
  EXPECT_FALSE(Route::between(port, 5).value().global);
  EXPECT_TRUE(Route::between(port, 5, far).value().global);
}

TEST(Routes, StartFromTheNearestGidOfTheSameKind) {
  const auto ipv4 = [](std::uint8_t network) {
    return Gid{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 10, network, 0, 1}};
  };
  const Port port{.fabric = Fabric::roce,
                  .gids = {{ipv4(1), 3, IBV_GID_TYPE_ROCE_V2}, {ipv4(2), 5, IBV_GID_TYPE_ROCE_V2}}};
  EXPECT_EQ(Route::between(port, 0, ipv4(2)).value().source_gid_index, 5);
  EXPECT_TRUE(Route::between(port, 0, Gid{{0xfd}}).is(Errc::no_transport));
  EXPECT_TRUE(Route::between(port, 7).is(Errc::invalid_argument));
}

TEST(Limits, AreNamedWhenExceeded) {
  const End end;
  const auto deep = QueuePair::create(end.domain, end.queue, end.queue, {.send_depth = 1U << 30});
  ASSERT_TRUE(deep.is(Errc::invalid_argument));
  EXPECT_NE(deep.error().message().find(std::to_string(end.device.attributes().max_qp_wr)),
            std::string::npos);
  EXPECT_TRUE(CompletionQueue::create(end.device, 1U << 30).is(Errc::invalid_argument));
  EXPECT_TRUE(MemoryRegion::allocate(end.domain, 0, everything).is(Errc::invalid_argument));
  EXPECT_TRUE(ProtectionDomain::create({}).is(Errc::closed));
}

TEST(Limits, AnInlineSizeIsLoweredToWhatTheDeviceHas) {
  const End end;
  const auto pair = QueuePair::create(end.domain, end.queue, end.queue, {.inline_size = 1U << 20}).value();
  EXPECT_GE(pair.limits().max_inline_data, 32);
  EXPECT_LT(pair.limits().max_inline_data, 1U << 20);
}

TEST(Limits, ALowLockLimitIsExplained) {
  const auto pin_too_much = [] {
    const End end;
    const rlimit small{1 << 20, 1 << 20};
    if (setrlimit(RLIMIT_MEMLOCK, &small) != 0 || (getuid() == 0 && setuid(65534) != 0)) _exit(1);
    const auto region = MemoryRegion::allocate(end.domain, 2 << 20, everything);
    if (!region) std::fputs(region.error().message().c_str(), stderr);
    _exit(0);
  };
  EXPECT_EXIT(pin_too_much(), testing::ExitedWithCode(0), "lock only 1024 KiB.*ulimit -l");
}

TEST(Waits, EndAtTheirDeadline) {
  const End end;
  Completion completion{};
  EXPECT_EQ(end.queue.poll({&completion, 1}).value(), 0);
  EXPECT_TRUE(end.queue.wait({&completion, 1}, 5ms).is(Errc::timed_out));
  EXPECT_TRUE(end.queue.spin({&completion, 1}, 5ms).is(Errc::timed_out));
  EXPECT_TRUE(end.queue.wait({&completion, 1}, no_wait).is(Errc::would_block));
  EXPECT_TRUE(end.device.next_event().is(Errc::would_block));
  EXPECT_TRUE(CmChannel::create().value().next(5ms).is(Errc::timed_out));
}

}  // namespace
}  // namespace hawser::verbs::test

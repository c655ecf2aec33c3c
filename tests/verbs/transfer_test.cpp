#include <array>

#include "verbs/ends.hpp"

namespace hawser::verbs::test {
namespace {

class Connected : public testing::Test {
 protected:
  Connected() { connect(client, server); }

  End client;
  End server;
};

TEST_F(Connected, SendsAGatheredMessage) {
  server.pair.post(ReceiveRequest(server.memory.slice(0, 64)).id(3)).value();
  std::array pieces{client.put(0, "haw"), client.put(100, "ser")};
  EXPECT_EQ(client.run(SendRequest::send({}).slices(pieces).id(9)).id(), 9);
  const Completion arrived = server.next();
  EXPECT_TRUE(arrived.ok() && arrived.is_receive());
  EXPECT_EQ(arrived.id(), 3);
  EXPECT_EQ(server.text(0, arrived.byte_len), "hawser");
}

TEST_F(Connected, AChainOfInlineAndEmptySendsArrivesInOrder) {
  std::array receives{ReceiveRequest(server.memory.slice(0, 8)), ReceiveRequest(server.memory.slice(8, 8))};
  server.pair.post(receives).value();
  std::string word = "inline";
  std::array sends{SendRequest::send(unregistered(std::as_bytes(std::span(word)))).inlined(),
                   SendRequest::send({}).signalled().id(2)};
  client.pair.post(sends).value();
  word.assign(word.size(), 'x');
  EXPECT_EQ(client.next().id(), 2);
  EXPECT_EQ(server.text(0, server.next().byte_len), "inline");
  EXPECT_EQ(server.next().byte_len, 0);
}

TEST_F(Connected, WritesAndReadsBack) {
  client.pair.post(SendRequest::write(client.put(0, "remote"), server.memory.remote() + 40)).value();
  client.run(SendRequest::read(client.memory.slice(200, 6), server.memory.remote() + 40)).result().value();
  EXPECT_EQ(client.text(200, 6), "remote");
  EXPECT_EQ(server.text(40, 6), "remote");
}

TEST_F(Connected, CarriesImmediateData) {
  if (client.device.is_iwarp()) GTEST_SKIP() << "iWARP has no immediate data";
  server.pair.post(ReceiveRequest()).value();
  client.run(SendRequest::write(client.put(0, "x"), server.memory.remote()).immediate(0x01020304))
      .result()
      .value();
  EXPECT_EQ(server.next().immediate(), 0x01020304);
}

TEST_F(Connected, AtomicsReturnTheOldValue) {
  if (!client.device.has_atomics()) GTEST_SKIP() << "the device has no atomics";
  const auto old_value = [&](const SendRequest& request) {
    client.run(request).result().value();
    std::uint64_t value = 0;
    std::memcpy(&value, client.memory.bytes().data(), sizeof value);
    return value;
  };
  const Slice old = client.memory.slice(0, 8);
  EXPECT_EQ(old_value(SendRequest::fetch_add(old, server.memory.remote(), 5)), 0);
  EXPECT_EQ(old_value(SendRequest::compare_swap(old, server.memory.remote(), 4, 8)), 5);
  EXPECT_EQ(old_value(SendRequest::compare_swap(old, server.memory.remote(), 5, 9)), 5);
  EXPECT_EQ(old_value(SendRequest::fetch_add(old, server.memory.remote(), 0)), 9);
}

TEST_F(Connected, AWindowIsOpenUntilItIsInvalidated) {
  auto window = MemoryWindow::create(server.domain);
  if (!server.device.has_windows()) {
    EXPECT_TRUE(window.is(Errc::not_supported));
    return;
  }
  const auto region =
      MemoryRegion::pin(server.domain, server.memory.bytes(), Access::local_write | Access::bind_windows)
          .value();
  server.run(window.value().bind(region, 64, 8, Access::remote_write)).result().value();
  client.run(SendRequest::write(client.put(0, "open"), window->remote())).result().value();
  server.run(SendRequest::invalidate(window->remote().key)).result().value();
  const Completion refused = client.run(SendRequest::write(client.put(0, "shut"), window->remote()));
  EXPECT_EQ(refused.status, IBV_WC_REM_ACCESS_ERR);
  EXPECT_TRUE(refused.result().error().message().starts_with("remote access error"));
  EXPECT_EQ(server.text(64, 4), "open");
}

TEST_F(Connected, AFullQueueNamesTheRequestThatDidNotFit) {
  std::vector<ReceiveRequest> many(server.pair.limits().max_recv_wr + 1,
                                   ReceiveRequest(server.memory.slice(0, 1)));
  const auto posted = server.pair.post(many);
  ASSERT_FALSE(posted);
  EXPECT_EQ(posted.error(), std::errc::no_buffer_space) << posted.error().message();
}

TEST_F(Connected, ParentsOutliveTheirHandles) {
  server.pair.post(ReceiveRequest(server.memory.slice(0, 8))).value();
  client.device = {};
  client.domain = {};
  client.queue = {};
  client.events = {};
  client.pair.post(SendRequest::send(client.put(0, "alive"))).value();
  EXPECT_EQ(server.text(0, server.next().byte_len), "alive");
}

class ByHand : public testing::TestWithParam<ibv_qp_type> {
 protected:
  void SetUp() override {
    if (the_port().fabric == Fabric::iwarp) GTEST_SKIP() << "iWARP needs the connection manager";
  }
};

TEST_P(ByHand, CarriesAMessageOnEveryGid) {
  constexpr std::uint32_t queue_key = 0x11111111;
  for (const GidEntry& entry : the_port().gids) {
    // Soft-RoCE derives a link-local GID from the MAC address even where the interface lacks that address.
    if (entry.type != IBV_GID_TYPE_IB && entry.gid.is_link_local()) continue;
    const End left(GetParam());
    const End right(GetParam());
    const Route route = Route::between(left.port, left.port.attributes.lid, entry.gid).value();
    for (const auto& [end, peer] : {std::pair(&left, &right), std::pair(&right, &left)}) {
      end->pair.initialize(end->port, queue_key).value();
      EXPECT_EQ(end->pair.state().value(), IBV_QPS_INIT);
      end->pair.connect({.route = route, .queue_pair = peer->pair.number(), .mtu = end->port.mtu()}).value();
      EXPECT_EQ(end->pair.state().value(), IBV_QPS_RTS);
    }
    right.pair.post(ReceiveRequest(right.memory.slice(0, 100))).value();
    const AddressHandle handle = AddressHandle::create(left.domain, route).value();
    auto request = SendRequest::send(left.put(0, "by hand")).immediate(7);
    if (GetParam() == IBV_QPT_UD) request.to(handle, right.pair.number(), queue_key);
    left.run(request).result().value();
    EXPECT_EQ(right.next().immediate(), 7) << entry.gid.to_string();
    EXPECT_EQ(right.text(GetParam() == IBV_QPT_UD ? datagram_header_size : 0, 7), "by hand");
  }
}

TEST_P(ByHand, ASkippedStateIsNamed) {
  const auto skipped = End(GetParam()).pair.ready_to_send();
  ASSERT_FALSE(skipped);
  EXPECT_NE(skipped.error().message().find("from RESET to RTS"), std::string::npos);
}

INSTANTIATE_TEST_SUITE_P(Types, ByHand, testing::Values(IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD));

}  // namespace
}  // namespace hawser::verbs::test

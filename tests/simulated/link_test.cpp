// What only a device that can be paused, unplugged and made to fail can show of the RDMA link.

#include "link/rdma/devices.hpp"
#include "simulated/fixture.hpp"
#include "support/checks.hpp"

namespace hawser::rdma_test {
namespace {

using SimulatedLink = OnSimulatedDevices;

TEST_F(SimulatedLink, TakesTheFastestPort) {
  Ends ends;
  EXPECT_EQ(ends.client.path().device, "sim0");
  EXPECT_EQ(ends.client.path().fabric, "InfiniBand");
  EXPECT_EQ(ends.server.path().bits_per_second, 100'000'000'000);
  expect_traffic(ends);
}

TEST_F(SimulatedLink, OneListenerServesEveryDevice) {
  Listener listener = listen(":0", over_rdma()).value();
  for (const char* local : {"sim0", "sim1"}) {
    for (const char* remote : {"sim0", "sim1"}) {
      auto client =
          connect(loopback(listener), over_rdma({.device = local, .remote_device = remote})).value();
      auto server = listener.accept(patience).value();
      EXPECT_EQ(client.path().device, local);
      EXPECT_EQ(server.path().device, remote);
      expect_traffic(client, server);
    }
  }
}

TEST_F(SimulatedLink, TheServerCanNameBothDevices) {
  const Ends ends({}, {.device = " SIM0:1 ", .remote_device = "sim1"});
  EXPECT_EQ(ends.server.path().device, "sim0");
  EXPECT_EQ(ends.client.path().device, "sim1");
}

TEST_F(SimulatedLink, PassesOverPortsWhosePacketsVanish) {
  simulated::set_plugged("sim0", false);
  Ends ends({.connect_timeout = 3s});
  EXPECT_EQ(ends.client.path().device, "sim1");
  EXPECT_EQ(ends.server.path().device, "sim1");
  expect_traffic(ends);
}

TEST_F(SimulatedLink, FallsBackToTcpWhenNoPacketPasses) {
  simulated::set_plugged("sim0", false);
  const Options options{
      .transports = Transport::rdma | Transport::tcp, .connect_timeout = 2s, .device = "sim0"};
  Ends ends(options, options);
  EXPECT_EQ(ends.client.path().transport, Transport::tcp);
  EXPECT_TRUE(mentions(ends.client.path().to_string(), "RDMA packets got no answer"));
  expect_traffic(ends);
}

TEST_F(SimulatedLink, CutsTheQueueDepthToTheDevicesLimit) {
  const Options options{.queue_depth = 16384};
  const Ends ends(options, options);
  const auto pairs = simulated::queue_pairs();
  ASSERT_EQ(pairs.size(), 2);
  for (const ibv_qp_attr& pair : pairs) EXPECT_EQ(pair.cap.max_send_wr, 8192);
}

TEST_F(SimulatedLink, FloodsBothWaysAtAnyDepth) {
  constexpr std::uint64_t count = 20'000;
  for (const auto& [near, far] : {std::pair(8U, 8U), {8U, 1000U}, {9U, 13U}, {128U, 128U}}) {
    Ends ends({.window = 4096, .queue_depth = near}, {.queue_depth = far});
    std::vector<std::jthread> threads;
    for (Connection* end : {&ends.client, &ends.server}) {
      threads.emplace_back([end] {
        for (std::uint64_t number = 0; number < count; ++number) send_number(*end, number);
      });
      threads.emplace_back([end] {
        for (std::uint64_t number = 0; number < count; ++number) ASSERT_EQ(receive_number(*end), number);
      });
    }
  }
}

TEST_F(SimulatedLink, MergesWhileTheDeviceIsBusyAndSendsTheRestUnasked) {
  Ends ends;
  simulated::set_paused(true);
  constexpr std::uint64_t count = 5000;
  for (std::uint64_t number = 0; number < count; ++number) send_number(ends.client, number);
  simulated::set_paused(false);
  for (std::uint64_t number = 0; number < count; ++number) ASSERT_EQ(receive_number(ends.server), number);
  EXPECT_LT(ends.client.statistics().work_requests, count / 10);
}

TEST_F(SimulatedLink, FlushWaitsForTheDevice) {
  Ends ends;
  simulated::set_paused(true);
  send_number(ends.client, 7);
  EXPECT_TRUE(ends.client.flush(50ms).is(Errc::timed_out));
  simulated::set_paused(false);
  EXPECT_TRUE(ends.client.flush(patience));
  EXPECT_EQ(receive_number(ends.server), 7);
}

TEST_F(SimulatedLink, AnIdleLinkThatDiesIsReported) {
  Ends ends({.keepalive = 1s}, {.keepalive = 1s});
  simulated::set_plugged("sim0", false);
  expect_reset(ends.client);
  expect_reset(ends.server);
}

TEST_F(SimulatedLink, FatalEventsEndOnlyThatDevicesLinksAndLoseNothing) {
  for (const ibv_event_type type : {IBV_EVENT_DEVICE_FATAL, IBV_EVENT_QP_FATAL}) {
    Ends struck;
    Ends spared({.device = "sim1"}, {.device = "sim1"});
    send_number(struck.client, 7);
    struck.client.flush(patience).value();
    simulated::raise_event("sim0", type);
    EXPECT_EQ(receive_number(struck.server), 7);
    expect_reset(struck.server);
    expect_reset(struck.client);
    expect_traffic(spared);
  }
}

TEST_F(SimulatedLink, AFailedQueryOfPortsLeavesLinksTheirEvents) {
  Ends ends({.keepalive = 0s}, {.keepalive = 0s});
  // An event of a port makes the next look a fresh one.
  const auto await_first_device = [](std::string_view name) {
    simulated::raise_event("sim0", IBV_EVENT_PORT_ACTIVE);
    test::eventually([&] {
      std::string first;
      service::call([&] { first = link::rdma::local_ports().value().front().device; });
      return first == name;
    });
  };
  simulated::doom_call("ibv_query_port", 0);
  await_first_device("sim1");
  await_first_device("sim0");
  expect_traffic(ends);
  simulated::raise_event("sim0", IBV_EVENT_DEVICE_FATAL);
  for (Connection* end : {&ends.client, &ends.server})
    EXPECT_TRUE(mentions(test::must_fail(end->next(patience), Errc::connection_reset), "sim0 has failed"));
}

TEST_F(SimulatedLink, APortThatBlinksEndsNothing) {
  Ends ends;
  simulated::set_plugged("sim0", false);
  simulated::raise_event("sim0", IBV_EVENT_PORT_ERR);
  send_number(ends.client, 7);
  EXPECT_TRUE(ends.server.receive_vector(100ms).is(Errc::timed_out));
  simulated::set_plugged("sim0", true);
  simulated::raise_event("sim0", IBV_EVENT_PORT_ACTIVE);
  EXPECT_EQ(receive_number(ends.server), 7);
  expect_traffic(ends);
}

TEST_F(SimulatedLink, AnEndPinsUnderAMebibyteAndLeavesNothing) {
  {
    const Ends ends;
    EXPECT_LT(simulated::pinned_bytes() / 2, 768 << 10);
  }
  EXPECT_EQ(simulated::pinned_bytes(), 0);
  EXPECT_TRUE(simulated::queue_pairs().empty());
}

TEST_F(SimulatedLink, ShrinksTheWindowUntilBothEndsFit) {
  simulated::set_lock_limit(1 << 20);
  Ends ends({.window = 8 << 20}, {.window = 8 << 20});
  EXPECT_LT(ends.client.path().send_window, 256 << 10);
  EXPECT_EQ(ends.client.path().send_window, ends.server.path().receive_window);
  EXPECT_EQ(ends.client.path().receive_window, ends.server.path().send_window);
  expect_traffic(ends);
}

}  // namespace
}  // namespace hawser::rdma_test

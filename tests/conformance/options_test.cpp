#include "support/suite.hpp"

namespace hawser::test {
namespace {

TEST(Settings, TheEnvironmentGivesDefaultsAndOptionsWin) {
  const Variable transport("HAWSER_TRANSPORT", " " + std::string(to_string(target().transport)) + " ");
  const Variable window("HAWSER_WINDOW", "32 KiB");
  const Variable max_message("HAWSER_MAX_MESSAGE", "1k");
  Listener listener = must(listen(host_port(0)));
  const Connection client = checked(connect(listener.local_address().to_string(), {.window = 8 << 10}));
  require_equal(client.path().send_window, 32 << 10);
  require_equal(client.path().receive_window, 8 << 10);
  require_equal(client.peer_max_message(), 1024);
}

TEST(Settings, ABadOneIsRefusedByName) {
  const Listener listener = open_listener();
  const std::string address = listener.local_address().to_string();
  require_mention(must_fail(connect(address, {.window = smallest_window - 1}), Errc::invalid_argument),
                  "window");
  require_mention(must_fail(listen(host_port(0), {.backlog = 0}), Errc::invalid_argument), "backlog");
  const Variable keepalive("HAWSER_KEEPALIVE", "soon");
  require_mention(must_fail(start_connect(address), Errc::invalid_argument), "HAWSER_KEEPALIVE");
}

TEST(Settings, ExtremesWork) {
  constexpr auto longest = Options::Duration::max();
  Pair pair({.queue_depth = 16384,
             .max_message = UINT64_MAX,
             .connect_timeout = longest,
             .keepalive = longest,
             .linger = longest,
             .type_of_service = 0x68},
            {.queue_depth = 8, .keepalive = 0s, .linger = 0s, .spin = 0s, .type_of_service = 0});
  expect_working(pair.client, pair.server);
  must(pair.client.close());
  expect_end(pair.server);
}

TEST(Settings, TheSourceAddressIsUsed) {
  Listener listener = must(listen("127.0.0.1:0", on_target()));
  const Connection client =
      checked(connect(listener.local_address().to_string(), on_target({.source_address = "127.0.0.2"})));
  EXPECT_EQ(checked(listener.accept()).peer_address().ip(), "127.0.0.2");
}

TEST(Settings, DevicesCanBeNamed) {
  if (target().transport != Transport::rdma) GTEST_SKIP() << "needs RDMA";
  const Path path = Pair().client.path();
  const Pair pair(
      {.device = path.device + ":" + std::to_string(path.device_port), .remote_device = path.device}, {});
  EXPECT_EQ(pair.client.path().device, path.device);
  EXPECT_EQ(pair.server.path().device, path.device);
}

TEST(Reporting, StatisticsCountWhatPassed) {
  Pair pair;
  send_numbered(pair.client, 3, 50000);
  send_numbered(pair.client, 7, 10);
  expect_numbered(pair.server, 3, 50000);
  expect_numbered(pair.server, 7, 10);
  const Statistics sender = pair.client.statistics();
  const Statistics receiver = pair.server.statistics();
  require_equal(sender.messages_sent, 10);
  require_equal(sender.bytes_sent, 150070);
  require_equal(receiver.messages_received, 10);
  require_equal(receiver.bytes_received, 150070);
  require_equal(sender.bytes_received + receiver.bytes_sent + sender.errors + sender.fallbacks, 0);
  require_equal(sender.connections, 1);
  EXPECT_EQ(sender.work_requests > 0, target().transport == Transport::rdma);
}

TEST(Reporting, DevicesAddUpOpenAndClosedConnections) {
  const auto sum = [] {
    DeviceStatistics all;
    for (const DeviceStatistics& each : device_statistics()) {
      all.open_connections += each.open_connections;
      all.totals += each.totals;
      all.device += each.device + " ";
    }
    return all;
  };
  settle();
  const DeviceStatistics before = sum();
  {
    Pair pair;
    expect_working(pair.client, pair.server);
    const Path& path = pair.client.path();
    require_mention(sum().device, path.device.empty() ? to_string(path.transport) : path.device);
    require_equal(sum().open_connections - before.open_connections, 2);
    require_equal(sum().totals.messages_sent - before.totals.messages_sent, 2);
  }
  const DeviceStatistics after = sum();
  require_equal(after.open_connections, before.open_connections);
  require_equal(after.totals.connections - before.totals.connections, 2);
  require_equal(after.totals.bytes_received - before.totals.bytes_received, 16);
  require_equal(after.totals.errors, before.totals.errors);
}

TEST(Reporting, TheLogShowsTheChoice) {
  const auto lines = std::make_shared<std::string>();
  set_log_handler([lines](std::string_view line) { lines->append(line); });
  const std::string path = Pair().client.path().to_string();
  set_log_handler({});
  require_mention(*lines, path);
}

TEST(ProcessReporting, NothingIsPrintedUnasked) {
  const auto script = [](Stage& stage) {
    const bool asked = stage.await_cue() != 0;
    const Variable log("HAWSER_LOG", asked ? "1" : "");
    testing::internal::CaptureStderr();
    testing::internal::CaptureStdout();
    Pair pair;
    pair.client.abort();
    must_fail(pair.server.next(), Errc::connection_reset);
    pair.client = {};
    pair.server = {};
    const std::string printed =
        testing::internal::GetCapturedStderr() + testing::internal::GetCapturedStdout();
    require(printed.empty() != asked, "the library prints if asked, and only then: " + printed);
  };
  for (const int asked : {0, 1}) {
    Peer peer(script);
    peer.cue(asked);
    peer.join();
  }
}

}  // namespace
}  // namespace hawser::test

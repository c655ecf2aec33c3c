#include "tcp/forwarder.hpp"

#include <gtest/gtest.h>

#include <future>

#include <hawser/hawser.hpp>

namespace hawser::tcp_test {
namespace {

class ThroughAForwarder : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(client.path().transport, Transport::tcp);
    ASSERT_EQ(client.max_in_place(), 32 << 10);
  }

  Options options{.transports = Transport::tcp};
  Listener listener = listen("127.0.0.1:0", options).value();
  Forwarder forwarder{listener.local_address()};
  Connection client = connect(forwarder.address(), options).value();
  Connection server = listener.accept(10s).value();
};

TEST_F(ThroughAForwarder, BothEndsSendAndCloseAtOnce) {
  const auto message = noise(5'000'001);
  const auto exchange = [&](Connection& end) {
    auto sending = std::async(std::launch::async, [&] { return end.send(message, 20s) && end.half_close(); });
    EXPECT_TRUE(end.receive_vector(20s).value() == message);
    EXPECT_TRUE(end.receive_vector(20s).is(Errc::end_of_stream));
    EXPECT_TRUE(sending.get());
    end.close().value();
  };
  auto other = std::async(std::launch::async, exchange, std::ref(server));
  exchange(client);
  other.get();
}

TEST_F(ThroughAForwarder, FlushWaitsForThePeerAndNotTheForwarder) {
  forwarder.holding = true;
  client.send("hello").value();
  EXPECT_TRUE(client.flush(400ms).is(Errc::timed_out));
  forwarder.holding = false;
  client.flush(10s).value();
  client.abort();
  EXPECT_EQ(server.receive_vector(10s).value().size(), 5);
  EXPECT_TRUE(server.receive_vector(10s).is(Errc::connection_reset));
}

TEST_F(ThroughAForwarder, ThePeerReadsEverythingAfterClose) {
  const auto message = noise(client.path().send_window);
  client.send(message, 10s).value();
  client.close().value();
  EXPECT_TRUE(server.receive_vector(10s).value() == message);
  EXPECT_TRUE(server.receive_vector(10s).is(Errc::end_of_stream));
}

TEST_F(ThroughAForwarder, SignsOfLifeFollowThePeerAndNotTheForwarder) {
  // Too little for credit, and never read.
  for (int round = 0; round < 3; ++round) {
    const std::uint64_t before = client.signs_of_life();
    client.send("one way").value();
    EXPECT_TRUE(eventually([&] { return client.signs_of_life() > before; }));
  }
  client.set_keepalive(1s).value();
  for (int round = 0; round < 4; ++round) {
    const std::uint64_t before = client.signs_of_life();
    EXPECT_TRUE(eventually([&] { return client.signs_of_life() > before; }));
  }

  forwarder.holding = true;
  std::this_thread::sleep_for(300ms);
  const std::uint64_t frozen = client.signs_of_life();
  client.send("acknowledged by the forwarder's kernel").value();
  std::this_thread::sleep_for(500ms);
  EXPECT_EQ(client.signs_of_life(), frozen);
  forwarder.holding = false;
  EXPECT_TRUE(eventually([&] { return client.signs_of_life() > frozen; }));
}

}  // namespace
}  // namespace hawser::tcp_test

#include <gtest/gtest.h>

#include <atomic>
#include <future>

#include <hawser/hawser.hpp>

#include "tcp/sockets.hpp"

namespace hawser::tcp_test {
namespace {

/// Relays one connection as a balancer does, and passes on the end of each direction.
class Forwarder {
 public:
  explicit Forwarder(const Address& target)
      : thread_([this, target] {
          const auto client = listener_.accept();
          const auto server = connect_to(target);
          const std::jthread back([&] { relay(server.get(), client.get()); });
          relay(client.get(), server.get());
        }) {}
  ~Forwarder() { holding = false; }

  std::string address() const { return listener_.address().to_string(); }

  std::atomic<bool> holding = false;

 private:
  void relay(int from, int to) const {
    std::vector<char> buffer(10'000);
    for (ssize_t count = 0; (count = recv(from, buffer.data(), buffer.size(), 0)) > 0;) {
      while (holding) std::this_thread::sleep_for(1ms);
      if (send(to, buffer.data(), count, MSG_NOSIGNAL) != count) break;
    }
    shutdown(to, SHUT_WR);
  }

  PlainListener listener_;
  std::jthread thread_;
};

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

}  // namespace
}  // namespace hawser::tcp_test

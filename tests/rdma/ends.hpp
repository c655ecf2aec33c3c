#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include <hawser/hawser.hpp>

// Shared by the tests on real devices and those on the simulated one.

namespace hawser::rdma_test {

using namespace std::chrono_literals;

inline constexpr auto patience = 30s;

inline Options over_rdma(Options options = {}) {
  if (!options.transports) options.transports = Transport::rdma;
  return options;
}

inline std::string loopback(const Listener& listener) {
  return "127.0.0.1:" + std::to_string(listener.local_address().port());
}

/// Both ends of a connection, which is over RDMA unless the options name other transports.
struct Ends {
  explicit Ends(const Options& at_client = {}, const Options& at_server = {}) {
    Listener listener = listen(":0", over_rdma(at_server)).value();
    client = connect(loopback(listener), over_rdma(at_client)).value();
    server = listener.accept(patience).value();
    if (!at_client.transports) {
      EXPECT_EQ(client.path().transport, Transport::rdma);
    }
  }

  Connection client;
  Connection server;
};

/// Collects what the library says while it lives.
class Log {
 public:
  Log() {
    set_log_handler([this](std::string_view line) {
      const std::lock_guard lock(mutex_);
      text_.append(line).push_back('\n');
    });
  }
  ~Log() { set_log_handler({}); }
  std::string text() {
    const std::lock_guard lock(mutex_);
    return text_;
  }

 private:
  std::mutex mutex_;
  std::string text_;
};

/// Why two such ends cannot connect over RDMA; empty if they can.
inline std::string refusal(const Options& at_client, const Options& at_server = {}) {
  const auto listener = listen(":0", over_rdma(at_server));
  if (!listener) return listener.error().message();
  const auto client = connect(loopback(*listener), over_rdma(at_client));
  return client ? "" : client.error().message();
}

inline testing::AssertionResult mentions(const std::string& text, std::string_view part) {
  return testing::AssertionResult(text.find(part) != std::string::npos)
         << '"' << text << "\" should mention \"" << part << '"';
}

/// Sends a message each way that is longer than the window, so that it needs credit.
inline void expect_traffic(Connection& one, Connection& other) {
  for (const auto& [from, to] : {std::pair(&one, &other), std::pair(&other, &one)}) {
    std::vector<std::uint32_t> sent(from->path().send_window / 2 + 1);
    for (std::size_t index = 0; index < sent.size(); ++index) sent[index] = index * 2654435761U & UINT32_MAX;
    std::vector<std::uint32_t> received(sent.size());
    const std::jthread sender([&, from = from] { EXPECT_TRUE(from->send(sent, patience)); });
    EXPECT_EQ(to->receive(received, patience).value(), sent.size() * sizeof sent[0]);
    EXPECT_TRUE(received == sent);
  }
}

inline void expect_traffic(Ends& ends) { expect_traffic(ends.client, ends.server); }

inline void expect_reset(Connection& connection) {
  EXPECT_TRUE(connection.receive_vector(patience).is(Errc::connection_reset));
}

inline std::uint64_t receive_number(Connection& connection) {
  std::uint64_t number = 0;
  connection.receive(bytes_of(number), patience).value();
  return number;
}

/// Exposes the range at `owner`, and gives the grant with the handle as the peer got it.
inline std::pair<Grant, RemoteHandle> share(Connection& owner, Connection& peer, const Buffer& range,
                                            Access access) {
  Grant grant = owner.expose(range, access).value();
  owner.send(grant.handle().bytes(), patience).value();
  return {std::move(grant), RemoteHandle::parse(peer.receive_vector(patience).value()).value()};
}

/// A Buffer in which each word holds its own index plus `first`.
inline Buffer numbered(std::size_t size, std::uint64_t first = 1) {
  Buffer buffer = Buffer::allocate(size).value();
  std::iota(reinterpret_cast<std::uint64_t*>(buffer.data()),
            reinterpret_cast<std::uint64_t*>(buffer.data() + size), first);
  return buffer;
}

inline bool same(const Buffer& one, const Buffer& other) {
  return one.size() == other.size() && std::memcmp(one.data(), other.data(), one.size()) == 0;
}

inline void send_number(Connection& connection, std::uint64_t number) {
  connection.send(bytes_of(number), patience).value();
}

}  // namespace hawser::rdma_test

#pragma once

#include <map>

#include "support/suite.hpp"

namespace hawser::test {

/// Sends every message back, to any number of clients, from one thread with one Poller.
class EchoServer {
 public:
  explicit EchoServer(const Options& options = {});
  EchoServer(const EchoServer&) = delete;
  EchoServer& operator=(const EchoServer&) = delete;
  ~EchoServer();

  std::uint16_t port() const { return listener_.local_address().port(); }
  /// How often the Poller has reported the client that came first.
  std::uint64_t turns_of_first_client() const { return turns_of_first_; }
  std::size_t clients() const { return count_; }

 private:
  struct Client {
    Connection connection;
    std::optional<Scratch> reply;
  };

  void run();
  /// False once the client has gone.
  bool serve(Client& client, std::uint64_t tag);

  Listener listener_;
  Poller poller_ = must(Poller::create());
  std::map<std::uint64_t, Client> clients_;
  std::atomic<std::uint64_t> turns_of_first_ = 0;
  std::atomic<std::size_t> count_ = 0;
  std::atomic<bool> ending_ = false;
  std::thread thread_;
};

}  // namespace hawser::test

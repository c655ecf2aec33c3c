#pragma once

#include <atomic>

#include "tcp/sockets.hpp"

namespace hawser::tcp_test {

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

}  // namespace hawser::tcp_test

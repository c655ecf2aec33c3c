#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include <hawser/hawser.hpp>

#include "processes.hpp"

namespace bench {

/// Where a benchmark and its `Peer` meet, over one transport. The peer accepts, and the other connects.
class Rendezvous {
 public:
  Rendezvous(const char* transport, const char* ip)
      : options{.transports = hawser::Transports::parse(transport).value()}, host(ip) {
    require(pipe(pipe_.data()) == 0, "pipe");
  }

  hawser::Listener& listener() {
    if (!listener_) {
      listener_ = hawser::listen(host + ":0", options).value();
      port_ = listener_->local_address().port();
      require(write(pipe_[1], &port_, sizeof port_) == sizeof port_, "write");
    }
    return *listener_;
  }

  hawser::Connection accept() { return listener().accept().value(); }

  std::string address() {
    if (port_ == 0) {
      close(pipe_[1]);  // So that a peer that fails to listen ends the wait.
      require(read(pipe_[0], &port_, sizeof port_) == sizeof port_, "read");
    }
    return host + ":" + std::to_string(port_);
  }

  hawser::Connection connect() { return hawser::connect(address(), options).value(); }

  const hawser::Options options;
  const std::string host;

 private:
  std::array<int, 2> pipe_{};
  std::optional<hawser::Listener> listener_;
  std::uint16_t port_ = 0;
};

/// The `main` of a program whose arguments are COMMAND TRANSPORT HOST.
inline int run_command(int count, char** words,
                       const std::map<std::string, void (*)(Rendezvous&)>& commands) {
  if (count != 4 || !commands.contains(words[1])) {
    std::fputs("usage: COMMAND TRANSPORT HOST\n", stderr);
    return 2;
  }
  Rendezvous place(words[2], words[3]);
  commands.at(words[1])(place);
  return 0;
}

}  // namespace bench

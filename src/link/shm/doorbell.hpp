#pragma once

#include "link/link.hpp"
#include "os/descriptor.hpp"

namespace hawser::link::shm {

/// The Unix socket between the two processes. A byte wakes the party that it names, and the socket's end
/// says that the peer has gone.
class Doorbell {
 public:
  explicit Doorbell(os::Descriptor socket) : socket_(std::move(socket)) {}

  void start(Host& host) { host_ = &host; }
  int descriptor() const { return socket_.get(); }
  void ring(Party party) const;
  /// Takes in what has come, and passes on what is for others than `listener`.
  void answer(Party listener);
  void shut() const;
  void report_violation(const char* what) const;

 private:
  os::Descriptor socket_;
  Host* host_ = nullptr;
};

}  // namespace hawser::link::shm

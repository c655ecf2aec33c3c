#pragma once

#include "connection/arrivals.hpp"
#include "handshake/acceptor.hpp"

namespace hawser::core {

/// What a `Listener` owns.
class Backlog final : public Arrivals {
 public:
  Backlog(std::vector<os::Descriptor> sockets, const link::Settings& settings);
  ~Backlog();

  Result<Connection> accept(Deadline deadline);
  void stop();
  Address address() const { return address_; }

 private:
  Address address_;
  std::size_t limit_;
  std::atomic<bool> was_full_{false};
  std::unique_ptr<handshake::Acceptor> acceptor_;  // Only the service thread touches it.
  service::Task room_made_;
};

}  // namespace hawser::core

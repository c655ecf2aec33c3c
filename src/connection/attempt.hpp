#pragma once

#include "connection/arrivals.hpp"
#include "handshake/dialer.hpp"

namespace hawser::core {

/// What a `Connecting` owns.
class Attempt final : public Arrivals {
 public:
  Attempt(Endpoint endpoint, link::Settings settings);
  Attempt(os::Descriptor socket, Role role, link::Settings settings);
  ~Attempt();

  Result<Connection> finish(Deadline deadline);
  bool pending() const { return pending_; }

 private:
  void conclude(Result<handshake::Established> outcome);

  bool pending_ = true;
  // Only the service thread touches these.
  os::Descriptor adopted_;
  std::unique_ptr<handshake::Dialer> dialer_;
  std::unique_ptr<handshake::Handshake> handshake_;
  service::Task start_;
};

}  // namespace hawser::core

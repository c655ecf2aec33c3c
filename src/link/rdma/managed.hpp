#pragma once

#include <chrono>
#include <cstdint>

#include "link/rdma/end.hpp"
#include "link/setup.hpp"

// Connecting a queue pair through the connection manager. The request carries the hello's token.

namespace hawser::link::rdma {

/// The client's part. `end` must outlive it.
class Dialler {
 public:
  Dialler(End& end, const Meeting& meeting) : end_(end), meeting_(meeting) {}
  Dialler(const Dialler&) = delete;
  Dialler& operator=(const Dialler&) = delete;
  ~Dialler();

  Result<void> start(std::uint16_t port, std::chrono::milliseconds timeout);
  /// Takes the step that follows the event.
  Result<void> handle(const Inbox::Event& event);
  bool established() const { return established_; }

 private:
  Result<void> resolve();
  Result<void> request();

  End& end_;
  const Meeting& meeting_;
  std::uint16_t port_ = 0;
  std::chrono::milliseconds timeout_{};
  bool established_ = false;
};

/// The server's part: a listener on a port of its own, for one request. `end` must outlive it.
class Answerer {
 public:
  Answerer(End& end, const Meeting& meeting) : end_(end), meeting_(meeting) {}

  /// Gives the port.
  Result<std::uint16_t> listen();
  Result<void> handle(const Inbox::Event& event);

 private:
  End& end_;
  const Meeting& meeting_;
  verbs::CmId listener_;
};

}  // namespace hawser::link::rdma

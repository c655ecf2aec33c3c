#pragma once

#include <deque>
#include <optional>

#include "connection/session.hpp"
#include "os/condition.hpp"

namespace hawser::core {

/// Connections that the service thread has completed, on their way to any number of the program's threads.
class Arrivals : public Waitable {
 public:
  bool inherited() const { return birth_.inherited(); }
  bool ready() override;
  bool closed() const;
  Result<Connection> take(Deadline deadline);

 protected:
  ~Arrivals() = default;

  /// On the service thread.
  void deliver(handshake::Established established);
  std::size_t waiting() const;
  /// Aborts what was not taken. `take` answers `reason` from here on.
  void close(const Error& reason);

 private:
  os::Birth birth_;
  mutable std::mutex mutex_;
  os::Condition changed_;
  std::deque<std::unique_ptr<Session>> sessions_;
  std::optional<Error> closed_;
};

}  // namespace hawser::core

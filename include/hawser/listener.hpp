#pragma once

#include <memory>
#include <string_view>

#include <hawser/connection.hpp>
#include <hawser/options.hpp>

namespace hawser {

namespace core {
class Backlog;
}

/// One TCP port, behind which clients get whichever transport suits them. Connections complete in the
/// background, up to `backlog` of them ahead of `accept`. Any number of threads may use a listener.
class Listener {
 public:
  Listener() noexcept;
  explicit Listener(std::unique_ptr<core::Backlog> backlog) noexcept;
  Listener(Listener&& other) noexcept;
  Listener& operator=(Listener&& other) noexcept;
  ~Listener();

  Result<Connection> accept(Deadline deadline = forever);
  /// Frees the port, aborts connections not yet accepted, and makes `accept` answer `Errc::closed`.
  void close() noexcept;

  /// The bound address, with the port that was picked if 0 was asked for.
  Address local_address() const noexcept;
  /// Readable from the moment that `accept` has an answer until it next answers `would_block`.
  Result<int> descriptor();

 private:
  friend class Poller;
  std::unique_ptr<core::Backlog> backlog_;
};

/// Listens on ":7000" (every address, IPv4 and IPv6) or on "HOST:7000" (every address of that host).
/// Port 0 picks a free port. Blocks only while a name is looked up.
Result<Listener> listen(std::string_view address, const Options& options = {});

}  // namespace hawser

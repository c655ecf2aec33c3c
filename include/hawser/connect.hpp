#pragma once

#include <memory>
#include <string_view>

#include <hawser/connection.hpp>
#include <hawser/options.hpp>

namespace hawser {

namespace core {
class Attempt;
}

/// Which half of the hello this end speaks. The two ends of an adopted socket must differ.
enum class Role : std::uint8_t { client, server };

/// A connection that is being set up in the background. Destroying it gives up.
class Connecting {
 public:
  Connecting() noexcept;
  explicit Connecting(std::unique_ptr<core::Attempt> attempt) noexcept;
  Connecting(Connecting&& other) noexcept;
  Connecting& operator=(Connecting&& other) noexcept;
  ~Connecting();

  /// The connection, once; or why there is none, which is `timed_out` if `connect_timeout` has passed.
  /// When only this call's deadline has passed, `pending()` stays true and the call can be repeated.
  Result<Connection> finish(Deadline deadline = forever);
  bool pending() const noexcept;
  /// Readable from the moment that `finish` has an answer.
  Result<int> descriptor();

 private:
  friend class Poller;
  std::unique_ptr<core::Attempt> attempt_;
};

/// Connects to "HOST:PORT" over the fastest transport that works, trying every address of the host, and
/// gives up at `connect_timeout` or the deadline, whichever is first. `no_wait` needs `start_connect`.
Result<Connection> connect(std::string_view address, const Options& options = {},
                           Deadline deadline = forever);
Result<Connection> connect(std::string_view address, Deadline deadline);
/// Never blocks, not even to look up a name.
Result<Connecting> start_connect(std::string_view address, const Options& options = {});

/// Runs the hello on a connected TCP socket, which belongs to Hawser from here on, even on failure.
/// The peer adopts its end too, or is a `Listener` or a caller of `connect`.
Result<Connection> adopt(int socket, Role role, const Options& options = {}, Deadline deadline = forever);
Result<Connecting> start_adopt(int socket, Role role, const Options& options = {});

}  // namespace hawser

#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include <hawser/connection.hpp>
#include <hawser/options.hpp>

namespace hawser::cli::cat {

/// A byte stream each way, for one sending and one receiving thread. Failures are thrown.
///
/// Two cats can also tell each other why they failed, so they must not half-close while they may still fail.
/// They send their data as messages, an empty message for its end, and an empty one with a header for a
/// cause. Any other peer gets the plain stream.
class Channel {
 public:
  /// Lets another cat recognise this one.
  static void identify(Options& options);
  /// `options` are those that the connection was made with.
  Channel(Connection connection, const Options& options);

  void write(ConstBytes bytes);
  void end_writing();
  /// Returns 0 at the end.
  std::size_t read(Bytes block);
  /// Throws if the peer has vanished, which otherwise only a waiting call would show.
  void check();
  /// Once both directions have ended: waits until the peer has written out everything too.
  void close();
  void abort(std::string_view cause);

  const Connection& connection() const noexcept { return connection_; }

 private:
  Result<std::size_t> receive(Bytes block, Deadline deadline);
  template <class T>
  T or_incomplete(Result<T> result);

  Connection connection_;
  bool between_cats_;
  std::atomic<bool> aborting_ = false;
  std::timed_mutex sending_;
  std::mutex receiving_;
  std::optional<Error> peer_failure_;
};

}  // namespace hawser::cli::cat

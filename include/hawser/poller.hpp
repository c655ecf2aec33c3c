#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include <hawser/connect.hpp>
#include <hawser/connection.hpp>
#include <hawser/listener.hpp>

namespace hawser {

namespace core {
class PollSet;
}

/// Something that can progress. Listeners and connections in the making report `Direction::receive`.
struct Event {
  std::uint64_t tag = 0;
  Direction direction = Direction::receive;
};

/// Waits for many connections and listeners at a cost that follows how many are ready. Like poll, it
/// reports a direction for as long as that can progress (data, room, end or error), and in turn where more
/// are ready than fit.
///
/// One thread at a time calls `wait`, which counts as a call in each watched direction: to hand a direction
/// to another thread, `remove` it first. Everything else is safe from any thread. What is watched may be
/// moved, and leaves the Poller when it is closed or destroyed. A direction is in one Poller at a time.
class Poller {
 public:
  /// `spin` is the longest that `wait` polls before it sleeps; by default as for `Options::spin`.
  static Result<Poller> create(std::optional<std::chrono::nanoseconds> spin = std::nullopt);
  Poller(Poller&& other) noexcept;
  Poller& operator=(Poller&& other) noexcept;
  ~Poller();

  /// Adding what this Poller already watches changes its tag.
  Result<void> add(Connection& connection, Direction direction, std::uint64_t tag);
  Result<void> add(Listener& listener, std::uint64_t tag);
  Result<void> add(Connecting& connecting, std::uint64_t tag);
  /// Removing what it does not watch does nothing.
  void remove(Connection& connection, Direction direction) noexcept;
  void remove(Listener& listener) noexcept;
  void remove(Connecting& connecting) noexcept;

  /// Fills `events` and returns the filled part, which is empty only after `wake`. With nothing ready it
  /// answers `timed_out` or `would_block`.
  Result<std::span<Event>> wait(std::span<Event> events, Deadline deadline = forever);
  /// Makes the current or next `wait` return.
  void wake() noexcept;
  /// Readable from the moment that `wait` has an answer until it next answers `would_block`.
  Result<int> descriptor();

 private:
  explicit Poller(std::shared_ptr<core::PollSet> set) noexcept;
  std::shared_ptr<core::PollSet> set_;
};

}  // namespace hawser

#pragma once

#include <chrono>
#include <utility>

#include "link/tcp/socket.hpp"

namespace hawser::link::tcp {

/// Judges whether the host at the other end of a socket is alive.
class Liveness {
 public:
  using Clock = std::chrono::steady_clock;

  Liveness(Clock::duration keepalive, bool direct) : keepalive_(keepalive), direct_(direct) {}
  void set_keepalive(Clock::duration keepalive) { keepalive_ = keepalive; }

  /// True if there has been a sign of life since the last call, or none could be expected. The peer's kernel
  /// paces its keepalives by `confirmed`, which lags behind our own value while the peer is stopped.
  bool alive(const Socket::Activity& activity, Clock::duration confirmed) {
    const auto now = Clock::now();
    const Socket::Activity before = std::exchange(seen_, activity);
    // The peer's segments of data prove nothing: it repeats them when only our direction is cut.
    if (activity.bytes_acknowledged != before.bytes_acknowledged ||
        activity.empty_segments_received != before.empty_segments_received) {
      heard_ = now;
      return true;
    }
    if (!activity.peer_is_full) return false;
    // A forwarder sends no keepalives. Without them, all we have is our kernel's ever rarer requests for
    // room.
    if (!direct_ || confirmed == Clock::duration::zero()) return activity.unanswered_probes < 2;
    // Our caller bears half of `keepalive` by itself.
    return now - heard_ <
           Socket::keepalive_interval(confirmed) + std::chrono::milliseconds(300) - keepalive_ / 2;
  }

  /// The same where the kernel keeps no statistics. New bytes stop whichever direction is cut.
  bool alive(std::uint64_t bytes_read) { return std::exchange(bytes_read_, bytes_read) != bytes_read; }

 private:
  Clock::duration keepalive_;
  bool direct_;
  Socket::Activity seen_;
  Clock::time_point heard_;
  std::uint64_t bytes_read_ = 0;
};

}  // namespace hawser::link::tcp

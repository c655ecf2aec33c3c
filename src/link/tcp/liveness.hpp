#pragma once

#include <chrono>
#include <utility>

#include "link/tcp/socket.hpp"

namespace hawser::link::tcp {

/// Judges from the kernel's view of a socket whether the host at its other end is alive.
class Liveness {
 public:
  using Clock = std::chrono::steady_clock;

  Liveness(Clock::duration keepalive, bool direct) : keepalive_(keepalive), direct_(direct) {}

  /// True if there has been a sign of life since the last call, or none could be expected.
  bool alive(const Socket::Activity& activity) {
    const auto now = Clock::now();
    const Socket::Activity before = std::exchange(seen_, activity);
    // The peer's data proves nothing: it goes on arriving when only our direction is cut.
    if (activity.bytes_acknowledged != before.bytes_acknowledged ||
        activity.empty_segments_received != before.empty_segments_received) {
      heard_ = now;
      return true;
    }
    if (!activity.peer_is_full) return false;
    // A forwarder sends no keepalives, so all we have is our kernel's ever rarer requests for room.
    if (!direct_) return activity.unanswered_probes < 2;
    // The peer's kernel sends them at most once a second. Our caller bears half of `keepalive` by itself.
    return now - heard_ < std::chrono::milliseconds(1300) - keepalive_ / 2;
  }

 private:
  Clock::duration keepalive_;
  bool direct_;
  Socket::Activity seen_;
  Clock::time_point heard_;
};

}  // namespace hawser::link::tcp

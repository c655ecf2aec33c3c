#pragma once

#include <array>
#include <atomic>
#include <cassert>

#include <hawser/waiter.hpp>

#include "connection/bell.hpp"

namespace hawser::core {

/// Something that a Poller or an event loop can wait for.
class Waitable {
 public:
  /// Whether a call would progress now.
  virtual bool ready() = 0;
  /// The same for one who watches `source`: it may overlook what makes that readable.
  virtual bool ready_in_hand() { return ready(); }
  /// Follows the arming of `bell`, and precedes a last look. From then on progress rings the bell or makes
  /// `source` readable.
  virtual void arm_source() {}
  /// A descriptor that the directions of one connection share, or -1.
  virtual int source() const { return -1; }
  /// Whether `ready` only reads memory.
  virtual bool cheap_to_poll() const { return false; }
  /// The cache lines that `ready` and the calls that it leads to will read, for a Poller to fetch ahead.
  using Footprint = std::array<const void*, 9>;
  virtual Footprint footprint() const { return {}; }

  void leave_poller() {
    if (const auto observer = bell.current_observer()) observer->leave();
  }

  Bell bell;

 protected:
  ~Waitable() = default;
};

/// In a debug build, catches two threads in one direction of a connection.
class Turn {
 public:
#ifdef NDEBUG
  explicit Turn(std::atomic<bool>& /*taken*/) {}
#else
  explicit Turn(std::atomic<bool>& taken) : taken_(taken) {
    [[maybe_unused]] const bool was_taken = taken_.exchange(true, std::memory_order_relaxed);
    assert(!was_taken && "two threads are using one direction of a connection");
  }
  ~Turn() { taken_.store(false, std::memory_order_relaxed); }

 private:
  std::atomic<bool>& taken_;
#endif
};

}  // namespace hawser::core

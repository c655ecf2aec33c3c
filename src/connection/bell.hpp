#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include <hawser/deadline.hpp>

#include "os/descriptor.hpp"

namespace hawser::core {

/// Wakes whoever waits for one direction: a blocked call, the user's event loop or a Poller. They arm it,
/// look once more and sleep. It rings once for each arming, and is silent and cheap otherwise.
class Bell {
 public:
  class Observer {
   public:
    /// Called under the bell's lock.
    virtual void rang() = 0;
    /// Stops observing. On return it no longer touches the direction.
    virtual void leave() = 0;

   protected:
    ~Observer() = default;
  };

  enum Audience : unsigned { sleeper = 1, event_loop = 2, observer = 4, napper = 8 };

  /// Any thread, after it has published what the waiter is looking for.
  void ring() { ring(sleeper | event_loop | observer | napper); }
  [[gnu::noinline]] void ring(unsigned audience);
  void arm(Audience audience);
  /// For one who has gone back to polling.
  void disarm(Audience audience) { armed_.fetch_and(~audience, std::memory_order_relaxed); }

  /// Ends a call that did not answer would_block. What it left unread may no longer show in the link's
  /// descriptor, so those who watch must look again.
  [[gnu::always_inline]] void settle() {
    if (armed_.load(std::memory_order_relaxed) != 0) [[unlikely]] {
      armed_.fetch_and(~(sleeper | napper), std::memory_order_relaxed);
      ring();
    }
  }

  /// After `arm(sleeper)`. Returns when rung, when `source` is readable, at `expiry`, or without cause.
  void sleep(int source, Deadline::Clock::time_point expiry);

  /// A descriptor that is readable from now until `arm(event_loop)`, and then once rung or while `source`
  /// (if not negative) is readable.
  Result<int> expose(int source);
  bool exposed() const { return exposed_.load(std::memory_order_relaxed); }

  /// What ends the nap of one who has armed as `napper`.
  void set_rouser(std::function<void()> rouse);
  void set_observer(std::shared_ptr<Observer> watching);
  std::shared_ptr<Observer> current_observer();
  bool observer_armed() const { return (armed_.load(std::memory_order_relaxed) & observer) != 0; }

 private:
  Result<void> open_event();
  void set_event();

  std::atomic<unsigned> armed_{0};
  std::atomic<bool> exposed_{false};
  std::mutex mutex_;
  os::Descriptor event_;  // Opened on first need, as most directions never sleep.
  bool event_set_ = false;
  os::Descriptor event_or_source_;
  std::shared_ptr<Observer> observer_;
  std::function<void()> rouse_;
};

}  // namespace hawser::core

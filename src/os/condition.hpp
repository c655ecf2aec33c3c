#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include <hawser/deadline.hpp>
#include <hawser/result.hpp>

namespace hawser::os {

/// A condition variable whose waits a signal handler can interrupt, since each thread sleeps on a word of its
/// own. All calls need the lock.
class Condition {
 public:
  /// Waits until `ready()`, or answers `timed_out` or `interrupted`.
  Result<void> wait(std::unique_lock<std::mutex>& lock, Deadline deadline, auto ready) {
    if (ready()) return {};
    for (const auto expiry = deadline.expiry(); !ready();) {
      if (auto slept = sleep(lock, expiry); !slept) return slept;
    }
    return {};
  }
  void notify_one();
  void notify_all();

 private:
  /// Fails only without having released the lock, so a thread that leaves takes no notification with it.
  Result<void> sleep(std::unique_lock<std::mutex>& lock, Deadline::Clock::time_point expiry);

  std::vector<std::atomic<std::uint32_t>*> sleepers_;
};

}  // namespace hawser::os

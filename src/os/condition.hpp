#pragma once

#include <algorithm>
#include <condition_variable>

#include <hawser/deadline.hpp>

namespace hawser::os {

/// Waits until `ready()`, and returns false if the deadline comes first.
///
/// A standard library that was built for an old glibc, as conda-forge's is, converts the time to the system
/// clock. The ends of the range overflow there, and `wait_until` then spins without ever releasing the lock.
template <class Ready>
bool wait_until(std::condition_variable& condition, std::unique_lock<std::mutex>& lock, Deadline deadline,
                Ready ready) {
  using Time = Deadline::Clock::time_point;
  constexpr Time never{std::chrono::years(150)};
  const Time expiry = std::max(deadline.expiry(), Time());
  if (expiry < never) return condition.wait_until(lock, expiry, ready);
  condition.wait(lock, ready);
  return true;
}

}  // namespace hawser::os

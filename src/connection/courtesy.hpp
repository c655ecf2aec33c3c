#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace hawser::core {

/// Lets kernel threads run between polls, for a link whose work they do. Otherwise the thread that is to
/// bring the message may wait behind the one that polls for it.
class Courtesy {
 public:
  using Clock = std::chrono::steady_clock;

  /// Returns the time after it.
  [[gnu::noinline]] Clock::time_point give_way() {
    using namespace std::chrono_literals;
    const Clock::time_point before = Clock::now();
    if (before < resumes_) return before;
    std::this_thread::yield();
    const Clock::time_point after = Clock::now();
    // After a long one, a busy thread has had a whole turn, and would get one at every poll.
    strikes_ = after - before > 700us ? strikes_ + strike : std::max(strikes_, 1U) - 1;
    if (strikes_ >= 3 * strike) {
      resumes_ = after + 1s;
      strikes_ = 2 * strike;
    }
    return after;
  }

 private:
  /// So many short yields make up for a long one.
  static constexpr unsigned strike = 32;

  Clock::time_point resumes_;
  unsigned strikes_ = 0;
};

}  // namespace hawser::core

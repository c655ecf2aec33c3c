#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace hawser::core {

/// Lets kernel threads run between polls, for a link whose work they do. Otherwise the thread that is to
/// bring the message may wait behind the one that polls for it.
class Courtesy {
 public:
  [[gnu::noinline]] void give_way() {
    using namespace std::chrono_literals;
    const Clock::time_point before = Clock::now();
    if (before < resumes_) return;
    std::this_thread::yield();
    // A busy thread has then had a whole turn, and would get one at every poll.
    const Clock::time_point after = Clock::now();
    strikes_ = after - before > 700us ? strikes_ + strike : std::max(strikes_, 1U) - 1;
    if (strikes_ < 3 * strike) return;
    resumes_ = after + 1s;
    strikes_ = 2 * strike;
  }

 private:
  using Clock = std::chrono::steady_clock;
  /// So many short yields make up for a long one.
  static constexpr unsigned strike = 32;

  Clock::time_point resumes_;
  unsigned strikes_ = 0;
};

}  // namespace hawser::core

#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <utility>

namespace hawser::link::tcp {

/// Tells a flood of small sends, which gains from sharing system calls, from sends that someone waits for.
class Burst {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::microseconds longest_hold{100};

  /// A send finds nothing held. True if it should wait for company.
  bool continues() {
    // A hold that gathered many sends outweighs a pause, which the write that ended it may have caused.
    const auto pause = std::exchange(merged_, 0) >= 8 ? longest_hold : std::chrono::microseconds(5);
    const unsigned before = streak_.load(std::memory_order_relaxed);
    const unsigned streak = before == 0 || Clock::now() - written_ < pause ? std::min(before + 1, enough) : 1;
    streak_.store(streak, std::memory_order_relaxed);
    return streak == enough;
  }
  void note_merged() { ++merged_; }
  void note_written() { written_ = Clock::now(); }
  /// The program has turned to waiting. Any thread may say so.
  void interrupt() { streak_.store(0, std::memory_order_relaxed); }

 private:
  static constexpr unsigned enough = 4;

  Clock::time_point written_;
  std::atomic<unsigned> streak_{0};
  unsigned merged_ = 0;
};

}  // namespace hawser::link::tcp

#pragma once

#include <chrono>
#include <thread>

namespace hawser::link::tcp {

/// Judges whether the reader of a lane is coming for a large record. Anyone else would have to copy it
/// through the queue.
class ReaderWatch {
 public:
  /// This thread has taken part of one.
  void note_present() {
    note_called();
    thread_ = std::this_thread::get_id();
  }
  void note_called() {
    seen_ = Clock::now();
    awaited_since_ = {};
  }

  /// The wait counts from the first asking, since the asker may have kept the reader off its core until then.
  bool worth_awaiting() {
    constexpr std::chrono::milliseconds longest_turn(20);
    constexpr std::chrono::microseconds patience(500);
    const Clock::time_point now = Clock::now();
    if (now - seen_ >= longest_turn) return false;
    if (awaited_since_ == Clock::time_point()) awaited_since_ = now;
    return now - awaited_since_ < patience;
  }
  bool is_another_thread() const { return thread_ != std::this_thread::get_id(); }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point seen_;
  Clock::time_point awaited_since_;
  std::thread::id thread_;
};

}  // namespace hawser::link::tcp

#pragma once

#include <chrono>
#include <optional>
#include <thread>

namespace hawser::link::tcp {

/// Judges whether the reader of a lane is about to come for a large record. Anyone else would have to copy it
/// through the queue.
class ReaderWatch {
 public:
  using Clock = std::chrono::steady_clock;

  /// This thread has taken part of one.
  void note_present(Clock::time_point now) {
    if (asked_) prompt_ = now - *asked_ < patience;
    thread_ = std::this_thread::get_id();
    note_called(now);
  }
  void note_called(Clock::time_point now) {
    seen_ = now;
    asked_.reset();
  }

  /// A reader that has been away for longer than `patience` may only have been kept off its core by the
  /// asker. So it gets that long again, if that was enough the last time.
  bool worth_awaiting(Clock::time_point now) {
    if (!asked_) asked_ = now;
    return now - seen_ < patience || is_awaited_elsewhere(now);
  }
  /// Whether somebody has asked, and the reader is another thread that still has time to come.
  bool is_awaited_elsewhere(Clock::time_point now) const {
    return prompt_ && asked_ && now - *asked_ < patience && now - seen_ < longest_turn &&
           thread_ != std::this_thread::get_id();
  }

 private:
  static constexpr std::chrono::microseconds patience{500};
  static constexpr std::chrono::milliseconds longest_turn{20};

  Clock::time_point seen_;
  std::optional<Clock::time_point> asked_;  // First, since it was seen.
  bool prompt_ = true;
  std::thread::id thread_;
};

}  // namespace hawser::link::tcp

#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <new>
#include <utility>

#include "link/tcp/frame.hpp"
#include "link/tcp/record_queue.hpp"

namespace hawser::link::tcp {

/// The receiver's account of one lane's credit.
class ReceiveWindow {
 public:
  ReceiveWindow(WindowRange range, RecordQueue& queue)
      : queue_(queue), size_(range.initial), largest_(range.largest), granted_(credit_for(size_)) {}

  /// A record begins. False if the sender had no credit for it.
  [[nodiscard]] bool admit(std::size_t credit) {
    sender_starved_ = false;
    if (credit > granted_) return false;
    granted_ -= credit;
    return true;
  }
  void release(std::size_t credit) { released_ += credit; }

  void note_sender_starved() { sender_starved_ = true; }
  /// The reader has found nothing. If the sender is waiting too, the window is what holds them both up.
  void note_reader_starved() {
    if (std::exchange(sender_starved_, false)) grow();
  }

  /// Whether there is enough credit for the sender to be worth a frame.
  bool grant_due() const { return released_ >= size_ / 8; }
  [[gnu::noinline]] std::size_t grant() {
    time_lap();
    granted_ += released_;
    return std::exchange(released_, 0);
  }
  /// Whether `unsent` credit should have a segment to itself rather than wait to ride on a record.
  bool urgent(std::size_t unsent) const { return unsent > 0 && granted_ < unsent + least_left(); }

 private:
  using Clock = std::chrono::steady_clock;

  /// A fast flow is safe with half of a wide window.
  std::size_t least_left() const { return size_ >= (4 << 20) ? size_ / 2 : size_ / 4 * 3; }

  /// Without the address space for it, the window stays as it is.
  [[gnu::noinline]] void grow() {
    const std::size_t larger = std::min(2 * size_, largest_);
    try {
      if (!queue_.reserve(larger)) return;
    } catch (const std::bad_alloc&) {
      return;  // Not even the words of the error found room.
    }
    released_ += credit_for(larger) - credit_for(size_);
    size_ = larger;
  }

  /// A segment of credit costs both ends as much as some 30 KiB of data, so a fast reader gets a window that
  /// needs few of them.
  void time_lap() {
    constexpr std::chrono::milliseconds quick_lap(4);
    if (size_ >= largest_) return;
    lap_ += released_;
    if (lap_ < 2 * size_) return;
    lap_ = 0;
    const Clock::time_point now = Clock::now();
    if (now - std::exchange(lap_began_, now) < quick_lap) grow();
  }

  RecordQueue& queue_;
  std::size_t size_;
  std::size_t largest_;
  std::size_t granted_;
  std::size_t released_ = 0;
  std::size_t lap_ = 0;  // Released since `lap_began_`. A lap is two windows.
  Clock::time_point lap_began_;
  bool sender_starved_ = false;
};

}  // namespace hawser::link::tcp

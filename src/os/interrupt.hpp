#pragma once

#include <atomic>
#include <cstdint>

#include "os/descriptor.hpp"

namespace hawser::os {

/// A thread's pending interrupt. The thread sleeps either on `word` as a futex or with `event` among its
/// descriptors, and `raise` wakes both.
class InterruptFlag {
 public:
  /// The lowest bit of `word`. A `Condition` counts in the others.
  static constexpr std::uint32_t raised = 1;

  explicit InterruptFlag(Descriptor event) : event_(std::move(event)) {}
  /// Null if the thread has no `Interrupter`, or is `Uninterruptible`.
  static InterruptFlag* of_this_thread() noexcept;

  void raise() noexcept;
  /// True once for any number of `raise`s.
  bool take() noexcept {
    return (word.load(std::memory_order_relaxed) & raised) != 0 && (word.fetch_and(~raised) & raised) != 0;
  }
  bool inherited() const noexcept { return birth_.inherited(); }
  int event() const noexcept { return event_.get(); }

  std::atomic<std::uint32_t> word{0};

 private:
  Descriptor event_;
  Birth birth_;
};

inline bool take_interrupt(InterruptFlag* flag = InterruptFlag::of_this_thread()) noexcept {
  return flag != nullptr && flag->take();
}

/// For a destructor, which cannot report an interrupt. That stays pending for the thread's next wait.
class Uninterruptible {
 public:
  Uninterruptible() noexcept;
  Uninterruptible(const Uninterruptible&) = delete;
  ~Uninterruptible();

 private:
  InterruptFlag* hidden_;
};

}  // namespace hawser::os

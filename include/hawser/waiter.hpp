#pragma once

#include <chrono>
#include <cstdint>

#include <hawser/deadline.hpp>

namespace hawser {

/// Tells the processor that this thread is polling.
inline void relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// Decides how long to poll before sleeping, and stops polling where it does not pay, as when both ends
/// share a core. Blocking calls and the deadline `one_turn` use one. So can a loop that polls something else:
///
///     while (!ready() && waiter.spin()) {}
///     waiter.finish();
class Waiter {
 public:
  static constexpr std::chrono::microseconds default_spin{50};

  explicit Waiter(std::chrono::nanoseconds longest_spin = default_spin) noexcept
      : longest_spin_(longest_spin) {}

  /// Pauses for an instant. False once it is time to sleep, or `expiry` has passed.
  bool spin(Deadline::Clock::time_point expiry = Deadline::Clock::time_point::max()) noexcept {
    if (polls_left_ == 0) return begin_round(expiry);
    --polls_left_;
    relax();
    return true;
  }

  /// Ends a wait, whichever way it went.
  void finish() noexcept {
    if (phase_ != Phase::idle && phase_ != Phase::given_up) misses_ = misses_ > 2 ? misses_ - 2 : 0;
    phase_ = Phase::idle;
    polls_left_ = 0;
  }

 private:
  enum class Phase : std::uint8_t { idle, first_round, timed, given_up };
  bool begin_round(Deadline::Clock::time_point expiry) noexcept;

  std::chrono::nanoseconds longest_spin_;
  Deadline::Clock::time_point started_;
  unsigned polls_left_ = 0;
  unsigned misses_ = 0;
  unsigned waits_to_skip_ = 0;
  Phase phase_ = Phase::idle;
};

}  // namespace hawser

#include <algorithm>

#include <hawser/waiter.hpp>

namespace hawser {

// The clock is read once a round, and not in the first, within which a busy peer answers.
bool Waiter::begin_round(Deadline::Clock::time_point expiry) noexcept {
  constexpr unsigned polls_in_a_round = 32;
  constexpr unsigned misses_forgiven = 2;
  constexpr unsigned most_misses = 10;

  if (phase_ == Phase::given_up) return false;
  if (phase_ == Phase::idle) {
    if (waits_to_skip_ > 0 || longest_spin_.count() <= 0) {
      if (waits_to_skip_ > 0) --waits_to_skip_;
      phase_ = Phase::given_up;
      return false;
    }
    phase_ = Phase::first_round;
  } else {
    const auto now = Deadline::Clock::now();
    if (phase_ == Phase::first_round) started_ = now;
    phase_ = Phase::timed;
    if (now - started_ >= longest_spin_) {
      misses_ = std::min(misses_ + 1, most_misses);
      if (misses_ > misses_forgiven) waits_to_skip_ = 1U << (misses_ - misses_forgiven);
      phase_ = Phase::given_up;
    }
    if (now >= expiry) phase_ = Phase::given_up;
    if (phase_ == Phase::given_up) return false;
  }
  polls_left_ = polls_in_a_round;
  return true;
}

}  // namespace hawser

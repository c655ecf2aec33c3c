#pragma once

#include <chrono>
#include <cstdint>

namespace hawser {

/// How long a call may wait: a duration (`1s`, counted anew by each call that is given it), a point in
/// time, `forever`, or `no_wait`, `briefly` or `one_turn`, which make the call non-blocking.
class Deadline {
 public:
  using Clock = std::chrono::steady_clock;

  /// Never passes.
  constexpr Deadline() noexcept = default;
  template <class Rep, class Period>
  constexpr Deadline(std::chrono::duration<Rep, Period> timeout) noexcept {
    if (std::chrono::duration<double>(timeout) >= as_good_as_forever) return;
    kind_ = Kind::timeout;
    if (timeout.count() > 0) time_ = std::chrono::ceil<Clock::duration>(timeout);
  }
  constexpr Deadline(Clock::time_point time) noexcept : time_(time.time_since_epoch()), kind_(Kind::point) {}

  /// A point `timeout` from now, for several calls to share.
  static Deadline after(Deadline timeout) noexcept { return timeout.waits() ? timeout.expiry() : timeout; }
  static constexpr Deadline non_blocking(bool polling = false) noexcept {
    Deadline deadline;
    deadline.kind_ = polling ? Kind::briefly : Kind::no_wait;
    return deadline;
  }
  static constexpr Deadline for_one_turn() noexcept {
    Deadline deadline;
    deadline.kind_ = Kind::one_turn;
    return deadline;
  }

  /// False for `no_wait`, `briefly` and `one_turn`.
  constexpr bool waits() const noexcept { return kind_ < Kind::briefly; }
  /// False for `no_wait` and `one_turn`.
  constexpr bool polls() const noexcept { return kind_ < Kind::no_wait; }
  constexpr bool is_one_turn() const noexcept { return kind_ == Kind::one_turn; }

  /// When a wait that starts now must end. Only a duration reads the clock.
  Clock::time_point expiry() const noexcept {
    if (kind_ == Kind::forever) return Clock::time_point::max();
    return kind_ == Kind::timeout ? Clock::now() + time_ : Clock::time_point(time_);
  }

 private:
  enum class Kind : std::uint8_t { forever, timeout, point, briefly, no_wait, one_turn };
  static constexpr std::chrono::hours as_good_as_forever{24 * 365 * 100};

  Clock::duration time_{};
  Kind kind_ = Kind::forever;
};

inline constexpr Deadline forever{};
/// The call answers `Errc::would_block` where it would have waited.
inline constexpr Deadline no_wait = Deadline::non_blocking();
/// The same, but a call on a connection first polls for as long as a blocking one would. It suits a thread
/// that has nothing else to do, yet must sleep in another's event loop.
inline constexpr Deadline briefly = Deadline::non_blocking(true);
/// For an event loop that has other work: each call on a connection takes one short step of a blocking call's
/// wait. It answers `would_block` with `call_again()` while it has more to move or polling still pays. Then
/// it asks the peer for a wake-up, looks once more, and answers without `call_again()`: sleep on the
/// descriptor.
inline constexpr Deadline one_turn = Deadline::for_one_turn();

}  // namespace hawser

#pragma once

#include <optional>

#include <hawser/connection.hpp>

#include "connection/control.hpp"
#include "connection/courtesy.hpp"
#include "connection/waitable.hpp"
#include "link/link.hpp"
#include "os/counter.hpp"
#include "os/interrupt.hpp"

namespace hawser::core {

class Session;

/// What one non-blocking go at an operation achieved.
enum class Step : std::uint8_t { stuck, advanced, done };

/// One direction of a connection. Its operations are written as steps, and `run` does all of the waiting.
class Side : public Waitable {
 public:
  void arm_source() override;
  int source() const override;
  bool cheap_to_poll() const override;

  [[nodiscard]] Turn take_turn() { return Turn(in_use_); }
  std::uint64_t sleeps() const { return sleeps_.get(); }

  /// Repeats `step`, which returns `Result<Step>`, until it is done or fails or the deadline passes.
  template <class Function>
  Result<void> run(Deadline deadline, Function step) {
    return deadline.waits() ? run_until(deadline, step) : run_while_possible(deadline, step);
  }

 protected:
  /// False where `arm_source` does more than arm the link.
  virtual bool may_nap() const { return true; }
  /// Changes with each call that succeeds without `run`.
  virtual std::uint64_t short_cuts_taken() const { return 0; }
  /// What to give a call that stops half done after `bytes`. Every earlier `Progress` is then out of date.
  Progress stop_at(std::uint64_t bytes);
  bool is_latest(const Progress& progress) const { return progress.begun && progress.serial == serial_; }
  Side(Session& session, link::Party party);
  ~Side() = default;

  /// Messages order the program's use of exposed memory against the service thread's, but by way of the peer,
  /// where ThreadSanitizer cannot follow. This shows it the same order.
  void meet_control() {
#if defined(__SANITIZE_THREAD__)
    control_.locked([] {});
#endif
  }

  /// Whether its waits go through `Courtesy`.
  bool gives_way() const { return courtesy_.has_value(); }

  Session& session_;
  Waiter waiter_;

 private:
  using Clock = Deadline::Clock;
  enum class Rest : std::uint8_t { awake, armed_for_nap, drowsy, armed };

  Result<void> run_while_possible(Deadline deadline, auto& step) {
    std::size_t steps_left = deadline.is_one_turn() ? 1 : most_steps_;
    if (deadline.is_one_turn()) begin_turn();
    const bool polls = deadline.polls() || deadline.is_one_turn();
    for (bool armed = false;;) {
      const Result<Step> outcome = step();
      if (!outcome || *outcome == Step::done) return conclude(outcome);
      if (*outcome == Step::advanced) {
        if (--steps_left == 0) return conclude(Error::yielded());
        waiter_.finish();
        armed = false;
      } else if (polls && waiter_.spin()) {
        // The wait goes on in the caller's next turn, so the waiter is not finished.
        if (deadline.is_one_turn()) return Error::yielded();
      } else if (armed || !bell.exposed()) {
        waiter_.finish();
        // The direction may now be waiting for something else than when its Poller last looked.
        if (bell.observer_armed()) bell.ring(Bell::observer);
        return Error::would_block();
      } else {
        bell.arm(Bell::event_loop);
        arm_source();
        armed = true;
      }
    }
  }

  Result<void> run_until(Deadline deadline, auto& step) {
    Result<Step> outcome = step();
    if (!outcome || *outcome == Step::done) return conclude(outcome);
    const Clock::time_point expiry = deadline.expiry();
    os::InterruptFlag* const interrupts = os::InterruptFlag::of_this_thread();
    Control::Helper helper(control_);
    for (Rest rest = Rest::awake; outcome && *outcome != Step::done; outcome = step()) {
      const bool stuck = !helper.help() && *outcome == Step::stuck;
      if (os::take_interrupt(interrupts)) return conclude(Error::interrupted());
      if (stuck && waiter_.spin(expiry) && (!courtesy_ || courtesy_->give_way() < expiry)) continue;
      if (expiry != Clock::time_point::max() && Clock::now() >= expiry) return conclude(Error::timed_out());
      if (stuck) {
        rest = rest_further(rest, expiry);
      } else {
        waiter_.finish();
        rest = Rest::awake;
      }
    }
    return conclude(outcome);
  }

  Result<void> conclude(const Result<Step>& outcome) {
    waiter_.finish();
    bell.settle();
    if (!outcome) return outcome.error();
    return {};
  }

  void begin_turn();
  /// Takes the next step towards sleep. The caller looks again after each.
  Rest rest_further(Rest rest, Clock::time_point expiry);

  Control& control_;
  link::Party party_;
  std::size_t most_steps_;  // Of a call that does not wait.
  std::uint64_t short_cuts_seen_ = 0;
  std::uint64_t serial_ = 0;
  std::optional<Courtesy> courtesy_;
  os::Counter sleeps_;
  std::atomic<bool> in_use_{false};
};

}  // namespace hawser::core

#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include <hawser/connection.hpp>

#include "connection/side.hpp"
#include "service/task.hpp"

namespace hawser::core {

/// The completion direction: what has ended and not been taken, and the answer to `check`.
class Completions final : public Side {
 public:
  explicit Completions(Session& session);

  /// Refuses once `max_outstanding` are untaken. Any thread.
  Result<void> check_room() const;
  /// Promises one `add`. Any thread.
  void expect() { expected_.fetch_add(1, std::memory_order_relaxed); }
  void add(Completion completion);
  /// The same promise before a message is taken, so that the end is not announced in between.
  void expect_receive();
  /// No message was taken after all.
  void cancel_receive();
  void stop_timer() { timer_.stop(); }

  /// For what the direction's own thread has done at once, which needs no promise and no lock.
  [[gnu::always_inline]] bool has_room_at_hand() const {
    return done_ - taken_ + expected_.load(std::memory_order_relaxed) < max_outstanding;
  }
  [[gnu::always_inline]] void add_at_hand(std::uint64_t tag, std::uint64_t value) {
    if (done_ == done_at_once_.size()) [[unlikely]]
      done_at_once_.resize(2 * done_ + 16);
    done_at_once_[done_++] = {tag, value};
    bell.settle();
  }

  Result<std::span<Completion>> take(std::span<Completion> room, Deadline deadline);
  Result<std::chrono::nanoseconds> check(Deadline deadline);
  bool ready() override;
  void arm_source() override;

 private:
  bool any() const { return taken_ < done_ || any_added_.load(std::memory_order_relaxed); }
  std::size_t take_added(std::span<Completion> room);
  std::size_t take_done_at_once(std::span<Completion> room);
  bool has_ended();
  void watch_receiver();
  std::optional<std::chrono::nanoseconds> answer();

  std::vector<std::pair<std::uint64_t, std::uint64_t>> done_at_once_;  // Tags and values.
  std::size_t done_ = 0;
  std::size_t taken_ = 0;
  bool checking_ = false;

  std::atomic<std::size_t> expected_{0};  // Promised, or added and not yet taken.
  std::atomic<bool> any_added_{false};
  std::mutex mutex_;
  std::deque<Completion> added_;

  std::atomic<bool> receives_started_{false};
  std::atomic<bool> watches_receiver_{false};
  service::Clock::duration interval_ = std::chrono::milliseconds(1);  // The timer's own.
  service::Task timer_{[this] { watch_receiver(); }};
};

Error too_many_outstanding();

}  // namespace hawser::core

#include "connection/completions.hpp"

#include <fmt/core.h>

#include "connection/session.hpp"
#include "os/try.hpp"

namespace hawser::core {

Error too_many_outstanding() {
  return {Errc::exhausted,
          fmt::format("{} transfers are outstanding; take their completions first", max_outstanding)};
}

Completions::Completions(Session& session) : Side(session, link::Party::control) {}

Result<void> Completions::check_room() const {
  if (expected_.load(std::memory_order_relaxed) >= max_outstanding) return too_many_outstanding();
  return {};
}

void Completions::add(Completion completion) {
  {
    const std::lock_guard lock(mutex_);
    added_.push_back(std::move(completion));
    any_added_.store(true, std::memory_order_relaxed);
  }
  bell.ring();
}

/// Returns whether any is at hand.
bool Completions::collect() {
  if (taken_ > at_hand_.size() / 2) {
    at_hand_.erase(at_hand_.begin(),
                   at_hand_.begin() + static_cast<std::ptrdiff_t>(std::exchange(taken_, 0)));
  }
  // One batch at a time, so that a slow taker is held to the limit and a busy one starves nothing.
  if (at_hand_.size() - taken_ < 256 && any_added_.load(std::memory_order_relaxed)) {
    const std::lock_guard lock(mutex_);
    any_added_.store(false, std::memory_order_relaxed);
    expected_.fetch_sub(added_.size(), std::memory_order_relaxed);
    std::ranges::move(added_, std::back_inserter(at_hand_));
    added_.clear();
  }
  return taken_ < at_hand_.size();
}

bool Completions::has_ended() const {
  return session_.status().has(Status::any) && expected_.load(std::memory_order_relaxed) == 0;
}

Result<std::span<Completion>> Completions::take(std::span<Completion> room, Deadline deadline) {
  if (room.empty()) return Error(Errc::invalid_argument, "completions needs room for at least one");
  const auto step = [&]() -> Result<Step> {
    if (collect()) return Step::done;
    session_.control.serve();
    if (collect()) return Step::done;
    if (has_ended()) return session_.why_unusable();
    return Step::stuck;
  };
  HAWSER_TRY(run(deadline, step));
  const std::size_t count = std::min(room.size(), at_hand_.size() - taken_);
  for (Completion& completion : room.first(count)) completion = std::move(at_hand_[taken_++]);
  return room.first(count);
}

Result<std::chrono::nanoseconds> Completions::check(Deadline deadline) {
  Control& control = session_.control;
  if (!std::exchange(checking_, true)) control.with([&] { control.pings.ask(); });
  std::optional<std::chrono::nanoseconds> time;
  const auto outcome = run(deadline, [&]() -> Result<Step> {
    if (session_.status().has(Status::halted | Status::closing)) return session_.why_halted();
    control.serve();
    time = answer();
    if (time) return Step::done;
    if (session_.status().has(Status::any)) return session_.why_unusable();
    return Step::stuck;
  });
  // After a time-out the next check asks anew, as a late answer says nothing of the present.
  checking_ = outcome.is(Errc::would_block);
  HAWSER_TRY(outcome);
  return *time;
}

bool Completions::ready() {
  if (collect()) return true;
  session_.control.serve();
  return collect() || has_ended() || (checking_ && (answer() || session_.status().has(Status::any)));
}

std::optional<std::chrono::nanoseconds> Completions::answer() {
  Control& control = session_.control;
  return control.locked([&] { return control.pings.answer(); });
}

}  // namespace hawser::core

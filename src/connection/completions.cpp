#include "connection/completions.hpp"

#include <fmt/format.h>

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

std::size_t Completions::take_added(std::span<Completion> room) {
  if (!any_added_.load(std::memory_order_relaxed)) return 0;
  const std::lock_guard lock(mutex_);
  const std::size_t count = std::min(room.size(), added_.size());
  for (Completion& completion : room.first(count)) {
    completion = std::move(added_.front());
    added_.pop_front();
  }
  any_added_.store(!added_.empty(), std::memory_order_relaxed);
  expected_.fetch_sub(count, std::memory_order_relaxed);
  return count;
}

std::size_t Completions::take_done_at_once(std::span<Completion> room) {
  const std::size_t count = std::min(room.size(), done_ - taken_);
  for (Completion& completion : room.first(count)) {
    const auto [tag, value] = done_at_once_[taken_++];
    completion.tag = tag;
    if (completion.result) {
      *completion.result = value;
    } else {
      completion.result = value;
    }
  }
  if (taken_ > done_ / 2) {
    std::copy(done_at_once_.data() + taken_, done_at_once_.data() + done_, done_at_once_.data());
    done_ -= std::exchange(taken_, 0);
  }
  return count;
}

bool Completions::has_ended() const {
  return session_.status().has(Status::any) && expected_.load(std::memory_order_relaxed) == 0;
}

Result<std::span<Completion>> Completions::take(std::span<Completion> room, Deadline deadline) {
  if (room.empty()) return Error(Errc::invalid_argument, "completions needs room for at least one");
  const auto step = [&]() -> Result<Step> {
    if (any()) return Step::done;
    session_.control.serve();
    if (any()) return Step::done;
    if (has_ended()) return session_.why_unusable();
    return Step::stuck;
  };
  HAWSER_TRY(run(deadline, step));
  const std::size_t count = take_added(room);
  return room.first(count + take_done_at_once(room.subspan(count)));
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
  if (any()) return true;
  session_.control.serve();
  return any() || has_ended() || (checking_ && (answer() || session_.status().has(Status::any)));
}

// The link does not notify the party that arms, and the look that follows may find a completion first.
void Completions::arm_source() {
  Side::arm_source();
  session_.control.serve();
}

std::optional<std::chrono::nanoseconds> Completions::answer() {
  Control& control = session_.control;
  return control.locked([&] { return control.pings.answer(); });
}

}  // namespace hawser::core

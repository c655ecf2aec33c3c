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

void Completions::expect_receive() {
  receives_started_.store(true, std::memory_order_relaxed);
  expect();
  // Pairs with the fence in `has_ended`: it sees the message, or this promise.
  std::atomic_thread_fence(std::memory_order_release);
}

void Completions::cancel_receive() {
  expected_.fetch_sub(1);
  if (session_.status().has(Status::any)) bell.ring();
}

// Messages that are left may still become completions. But a program that has never started a receive is told
// of a vanished peer at once.
bool Completions::has_ended() {
  const Status& status = session_.status();
  if (!status.has(Status::any)) return false;
  if (!status.has(Status::halted | Status::closing) &&
      (status.has(Status::peer_closed) || receives_started_.load(std::memory_order_relaxed)) &&
      session_.receiver.has_messages_left()) {
    if (!watches_receiver_.exchange(true)) timer_.run_soon();
    return false;
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return expected_.load(std::memory_order_relaxed) == 0;
}

// On a timer, since the receiver's quick path tells nobody that it has taken the last message.
void Completions::watch_receiver() {
  if (session_.receiver.has_messages_left()) {
    timer_.run_after(interval_);
    interval_ = std::min<service::Clock::duration>(2 * interval_, std::chrono::milliseconds(250));
  } else {
    watches_receiver_ = false;
    bell.ring();
  }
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

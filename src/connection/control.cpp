#include "connection/control.hpp"

#include <cstring>

#include "connection/session.hpp"
#include "os/try.hpp"

namespace hawser::core {
namespace {

thread_local const Control* being_served = nullptr;

}  // namespace

Control::Control(Session& session)
    : Side(session, link::Party::control),
      inlet_(session.link().inlet(link::Lane::control)),
      outlet_(session.link().outlet(link::Lane::control)) {}

bool Control::serve() {
  // Enough for a full lane, yet a peer that floods it cannot keep this thread.
  constexpr unsigned most_records = 8192;
  const std::lock_guard lock(mutex_);
  being_served = this;
  unsigned records = 0;
  do {
    look_again_ = false;
    for (link::Record record; records < most_records && (record = inlet_.peek({})); ++records) {
      handle(record);
      inlet_.release();
    }
    send_what_is_due();
  } while (look_again_ && records < most_records);
  being_served = nullptr;
  if (records == most_records && !session_.status().has(Status::halted))
    session_.notify(link::Party::control);
  return records > 0;
}

bool Control::prompt_if_serving() {
  if (being_served != this) return false;
  look_again_ = true;
  return true;
}

void Control::handle(link::Record record) {
  Notice notice{};
  if (record.mark == link::Mark::notice && record.size == sizeof notice) {
    std::memcpy(&notice, record.data, sizeof notice);
  }
  if (notice.kind == Kind::ping) {
    pong_due_ = true;
  } else if (notice.kind == Kind::pong && pings_answered_ < pings_sent_) {
    ++pings_answered_;
    round_trip_ = service::Clock::now() - ping_time_;
    bell.ring();
  } else if (notice.kind == Kind::goodbye && !session_.status().has(Status::peer_closed)) {
    peer_tally_ = notice.value;
    session_.note_peer_closed();
  } else {
    session_.halt({Errc::protocol, "the peer sent a control record that makes no sense"});
  }
}

void Control::send_what_is_due() {
  if (pong_due_ && post({Kind::pong, 0})) pong_due_ = false;
  if (pings_sent_ < pings_wanted_ && pings_answered_ == pings_sent_) {
    ping_time_ = service::Clock::now();
    if (post({Kind::ping, 0})) ++pings_sent_;
  }
  if (goodbye_due_ && post({Kind::goodbye, *goodbye_due_})) goodbye_due_.reset();
}

bool Control::post(Notice notice) {
  std::byte* room = outlet_.reserve(sizeof notice);
  if (room == nullptr) return false;
  std::memcpy(room, &notice, sizeof notice);
  outlet_.commit(sizeof notice, link::Mark::notice, false);
  return true;
}

Result<std::chrono::nanoseconds> Control::check(Deadline deadline) {
  if (!std::exchange(checking_, true)) {
    const std::lock_guard lock(mutex_);
    pings_wanted_ = pings_sent_ + 1;
  }
  std::optional<std::chrono::nanoseconds> time;
  const auto outcome = run(deadline, [&]() -> Result<Step> {
    if (session_.status().has(Status::halted | Status::closing)) return session_.why_halted();
    time = answer();
    if (time) return Step::done;
    if (session_.status().has(Status::any)) return session_.why_sending_ended();
    return Step::stuck;
  });
  // After a time-out the next check asks anew, as a late answer says nothing of the present.
  checking_ = outcome.is(Errc::would_block);
  HAWSER_TRY(outcome);
  return *time;
}

bool Control::ready() {
  const bool answered = answer().has_value();
  return (checking_ && answered) || session_.status().has(Status::any);
}

std::optional<std::chrono::nanoseconds> Control::answer() {
  serve();
  const std::lock_guard lock(mutex_);
  return pings_answered_ == pings_wanted_ ? std::optional(round_trip_) : std::nullopt;
}

void Control::say_goodbye(std::uint64_t tally) {
  {
    const std::lock_guard lock(mutex_);
    goodbye_due_ = tally;
  }
  serve();
}

}  // namespace hawser::core

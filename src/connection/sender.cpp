#include "connection/sender.hpp"

#include <fmt/core.h>

#include "connection/session.hpp"
#include "os/try.hpp"

namespace hawser::core {

using namespace std::chrono_literals;
using link::Mark;

class Sender::Detour {
 public:
  explicit Detour(Sender& sender) : sender_(sender) { sender_.loan_.reset(); }
  ~Detour() {
    const bool plain =
        sender_.want_ == Want::nothing && !sender_.half_done_ && !sender_.loan_ && !sender_.ended_;
    sender_.small_limit_ = plain ? sender_.max_whole_ + 1 : 0;
  }

 private:
  Sender& sender_;
};

Sender::Sender(Session& session, std::uint64_t peer_max_message)
    : Side(session, link::Party::sender),
      outlet_(session.link().outlet(link::Lane::data)),
      peer_max_message_(peer_max_message),
      max_whole_(std::min<std::uint64_t>(outlet_.max_record(), peer_max_message)),
      small_limit_(max_whole_ + 1),
      delivery_timer_([this] { bell.ring(); }) {}

Result<void> Sender::send(std::span<const ConstBytes> list, Framing framing, Deadline deadline, bool more) {
  const Detour detour(*this);
  Parts parts(list);
  const std::uint64_t size = parts.left();
  if (framing == Framing::message && size > peer_max_message_) {
    return Error(
        Errc::message_too_large,
        fmt::format("a message of {} bytes is over the peer's max_message of {}", size, peer_max_message_));
  }
  if (size > max_whole_) return send_large(list, framing, deadline, more);
  if (size == 0 && framing == Framing::stream) return usable();
  HAWSER_LET(room, wait_for_room(size, deadline));
  parts.gather({room, size});
  commit_whole(size, more);
  return {};
}

Result<void> Sender::send_large(std::span<const ConstBytes> list, Framing framing, Deadline deadline,
                                bool more) {
  HAWSER_TRY(usable());
  Parts parts(list);
  const std::uint64_t size = parts.left();
  bool opened = half_done_.has_value();
  if (half_done_) {
    if (half_done_->framing != framing || half_done_->fingerprint != fingerprint(list, size))
      return abandon();
    parts.advance(half_done_->sent);
    half_done_.reset();
  }
  auto outcome = run(deadline, [&]() -> Result<Step> {
    HAWSER_TRY(usable());
    if (framing == Framing::message && !opened) {
      // Asking for more than the opening needs makes it rare that a call is half done with nothing sent.
      std::byte* room = outlet_.reserve(outlet_.max_record());
      if (room == nullptr) return stall(outlet_.max_record());
      std::memcpy(room, &size, sizeof size);
      outlet_.commit(sizeof size, Mark::opening, true);
      opened = true;
    }
    return pour(parts, framing, more);
  });
  if (outcome) {
    if (framing == Framing::message) messages_.add();
  } else if (opened || parts.left() < size) {
    half_done_ = {framing, fingerprint(list, size), size - parts.left()};
  }
  return outcome;
}

Step Sender::pour(Parts<ConstBytes>& parts, Framing framing, bool more) {
  const Mark mark = framing == Framing::message ? Mark::piece : Mark::stream;
  const std::uint64_t at_first = parts.left();
  while (parts.left() > 0) {
    if (at_first - parts.left() >= step_budget) return Step::advanced;
    const std::size_t record = std::min<std::uint64_t>(parts.left(), max_whole_);
    const ConstBytes front = parts.front().first(std::min(parts.front().size(), peer_max_message_));
    std::size_t sent = 0;
    if (front.size() >= record) {
      sent = outlet_.pour(front, mark, more || front.size() < parts.left());
      parts.advance(sent);
    } else if (std::byte* room = outlet_.reserve(record)) {
      parts.gather({room, record});
      outlet_.commit(record, mark, more && parts.left() == 0);
      sent = record;
    }
    if (sent == 0) {
      stall(record);
      return parts.left() < at_first ? Step::advanced : Step::stuck;
    }
    want_ = Want::nothing;
    bytes_.add(sent);
    if (framing == Framing::stream) stream_parts_.add();
  }
  return Step::done;
}

Result<std::size_t> Sender::write_some(std::span<const ConstBytes> list, Deadline deadline) {
  const Detour detour(*this);
  HAWSER_TRY(ready_for_new_message());
  Parts parts(list);
  const std::uint64_t size = parts.left();
  const auto step = [&]() -> Result<Step> {
    HAWSER_TRY(usable());
    return pour(parts, Framing::stream, false) == Step::stuck ? Step::stuck : Step::done;
  };
  HAWSER_TRY(run(deadline, step));
  // A part that was poured as if the rest would follow must not be held for it.
  if (parts.left() > 0 && want_ != Want::room) session_.link().delivered();
  return size - parts.left();
}

Result<Bytes> Sender::reserve(std::size_t size, Deadline deadline) {
  const Detour detour(*this);
  if (size > max_whole_) {
    return Error(Errc::message_too_large,
                 fmt::format("cannot lend {} bytes of the ring; max_in_place() is {}", size, max_whole_));
  }
  HAWSER_LET(room, wait_for_room(size, deadline));
  loan_ = size;
  return Bytes(room, size);
}

Result<void> Sender::commit(std::size_t used, bool more) {
  if (!loan_) return Error(Errc::invalid_argument, "commit needs a reserve just before it");
  if (used > *loan_) {
    return Error(Errc::invalid_argument, fmt::format("cannot commit {} bytes of {} reserved", used, *loan_));
  }
  const Detour detour(*this);
  HAWSER_TRY(usable());
  commit_whole(used, more);
  return {};
}

Result<std::byte*> Sender::wait_for_room(std::size_t size, Deadline deadline) {
  HAWSER_TRY(ready_for_new_message());
  std::byte* room = nullptr;
  const auto step = [&]() -> Result<Step> {
    HAWSER_TRY(usable());
    room = outlet_.reserve(size);
    return room != nullptr ? Step::done : stall(size);
  };
  HAWSER_TRY(run(deadline, step));
  want_ = Want::nothing;
  return room;
}

Result<void> Sender::flush(Deadline deadline, Until until) {
  const Detour detour(*this);
  return run(deadline, [&] { return await(until); });
}

Result<Step> Sender::await(Until until) {
  const Status& status = session_.status();
  const bool delivered = !status.has(Status::failed) && session_.link().delivered();
  const bool peer_is_done = status.has(Status::failed | Status::peer_closed);
  if (peer_is_done) {
    const Error cause = session_.why_sending_ended();
    if (cause != Errc::broken_pipe) return cause;
    // While the link lives, the peer may be waiting for our own goodbye.
    const bool owes_goodbye = status.has(Status::closing) && !status.has(Status::failed) && !delivered;
    if (session_.control.peer_tally() != tally() && !owes_goodbye) {
      return Error(Errc::broken_pipe, "the peer closed the connection without reading everything");
    }
    if (status.has(Status::failed)) return Step::done;
  }
  if (!delivered && want_ != Want::delivery) delivery_interval_ = 50us;
  want_ = !delivered                                     ? Want::delivery
          : until == Until::peer_closes && !peer_is_done ? Want::goodbye
                                                         : Want::nothing;
  return want_ == Want::nothing ? Step::done : Step::stuck;
}

Result<void> Sender::half_close() {
  const Detour detour(*this);
  if (ended_) return {};
  if (half_done_) return abandon();
  // A peer that has closed needs no end.
  if (const auto sound = usable(); !sound && sound.error() != Errc::broken_pipe) return sound;
  ended_ = true;
  want_ = Want::nothing;
  outlet_.end();
  bell.settle();
  return {};
}

bool Sender::ready() {
  const Status& status = session_.status();
  if (status.has(Status::failed) || loan_) return true;
  if (want_ == Want::delivery) return session_.link().delivered() || session_.closing.overdue();
  if (want_ == Want::goodbye || status.has(Status::peer_closed)) return status.has(Status::peer_closed);
  return ended_ || outlet_.reserve(want_ == Want::room ? wanted_room_ : 1) != nullptr;
}

void Sender::arm_source() {
  Side::arm_source();
  if (want_ != Want::delivery) return;
  // Not every link can announce delivery: a kernel raises no event for an acknowledgement.
  delivery_timer_.run_after(delivery_interval_);
  delivery_interval_ = std::min<service::Clock::duration>(delivery_interval_ * 3 / 2, 20ms);
}

Result<void> Sender::usable() {
  if (session_.status().has(Status::any)) [[unlikely]] {
    if (session_.status().has(Status::failed | Status::peer_closed)) return session_.why_sending_ended();
  }
  if (ended_) return Error(Errc::broken_pipe, "cannot send: this end has closed its direction");
  return {};
}

Result<void> Sender::ready_for_new_message() {
  HAWSER_TRY(usable());
  if (half_done_) return abandon();
  return {};
}

Step Sender::stall(std::size_t size) {
  if (want_ != Want::room) stalls_.add();
  want_ = Want::room;
  wanted_room_ = size;
  return Step::stuck;
}

Error Sender::abandon() {
  return session_.halt({Errc::aborted,
                        "a half-done send or write was abandoned, which fails the connection; after "
                        "timed_out or would_block, repeat the call with the same memory"});
}

}  // namespace hawser::core

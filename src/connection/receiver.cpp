#include "connection/receiver.hpp"

#include <fmt/format.h>

#include "connection/filling.hpp"
#include "connection/session.hpp"
#include "os/try.hpp"

namespace hawser::core {
namespace {

using link::Inlet;
using link::Mark;

Error end_of_stream() {
  static const auto* const end = new Error(Errc::end_of_stream, "the peer has ended its direction");
  return *end;
}

}  // namespace

Receiver::Receiver(Session& session)
    : Side(session, link::Party::receiver),
      inlet_(session.link().inlet(link::Lane::data)),
      status_(session.status()),
      max_message_(session.settings().max_message),
      staging_(session) {}

/// A busy peer answers within these polls, and then there is nothing to undo on the way out.
[[gnu::always_inline]] inline std::ptrdiff_t Receiver::await_small(std::ptrdiff_t taken, Bytes buffer,
                                                                   Deadline deadline) {
  const unsigned most_polls = deadline.polls() && !gives_way() ? 32 : 0;
  for (unsigned polls = 0; taken == Inlet::no_record && polls < most_polls && waiter_.spin(); ++polls) {
    taken = take_if_sound(buffer);
    if (taken >= 0) waiter_.finish();
  }
  return taken;
}

Result<std::size_t> Receiver::receive_after(std::ptrdiff_t taken, Bytes buffer, Deadline deadline) {
  taken = await_small(taken, buffer, deadline);
  if (taken >= 0) return static_cast<std::size_t>(taken);
  Progress progress;
  auto size = receive_slowly(taken, buffer, progress, deadline);
  if (progress.begun) suspend({&buffer, 1});
  return size;
}

Result<std::size_t> Receiver::receive_slowly(std::ptrdiff_t taken, Bytes buffer, Progress& progress,
                                             Deadline deadline) {
  Filling filling(*this, {&buffer, 1}, progress);
  HAWSER_TRY(filling.resume());
  const auto outcome = run(deadline, [&, looked = true]() mutable -> Result<Step> {
    if (!std::exchange(looked, false)) taken = take_if_sound(buffer);
    if (taken == Inlet::other_record || (taken < 0 && status_.has(Status::failed))) return filling.step();
    return taken >= 0 ? Step::done : Step::stuck;
  });
  if (taken >= 0) return static_cast<std::size_t>(taken);
  return filling.finish(outcome);
}

Result<std::size_t> Receiver::receive(std::span<const Bytes> list, Deadline deadline) {
  Progress progress;
  auto size = receive_some(list, progress, deadline);
  if (progress.begun) suspend(list);
  return size;
}

Result<std::size_t> Receiver::receive_some(std::span<const Bytes> list, Progress& progress,
                                           Deadline deadline) {
  if (list.size() != 1) return Filling(*this, list, progress).run(deadline);
  const std::ptrdiff_t taken = await_small(take_if_sound(list.front()), list.front(), deadline);
  if (taken < 0) return receive_slowly(taken, list.front(), progress, deadline);
  progress = {};
  return static_cast<std::size_t>(taken);
}

void Receiver::suspend(std::span<const Bytes> list) {
  Control& control = session_.control;
  if (status_.has(stopped)) return;
  if (unfinished_ == Unfinished::receive) check_.note(list, received_, control.hash_seed);
  if (unfinished_ != Unfinished::landing || std::exchange(landing_suspended_, true)) return;
  // The bytes go on landing where no hash of ours can follow them, so the sender says what they are.
  bool asked = false;
  control.with([&] { asked = control.receives.ask_for_digest(*landing_); });
  if (!asked) landing_->digest = control.digest_of({landing_place_, left_});
}

Result<std::vector<std::byte>> Receiver::receive_vector(Deadline deadline) {
  if (unfinished_ != Unfinished::vector) HAWSER_TRY(refuse_if_unfinished());
  HAWSER_TRY(run(deadline, [&]() -> Result<Step> {
    for (const std::size_t at_first = vector_.size(); vector_.size() - at_first < step_budget;) {
      HAWSER_LET(fetched, fetch({}));
      if (fetched != Step::done) return vector_.size() > at_first ? Step::advanced : fetched;
      try {
        // Only address space until the bytes come, so a peer cannot claim memory by announcing a size.
        vector_.reserve(vector_.size() + left_);
      } catch (const std::exception&) {
        return Error(Errc::out_of_memory, fmt::format("no memory for a message of {} bytes", left_));
      }
      vector_.insert(vector_.end(), unread_.data(), unread_.data() + unread_.size());
      unfinished_ = Unfinished::vector;
      take(unread_.size());
      if (!in_message_) return Step::done;
    }
    return Step::advanced;
  }));
  return std::exchange(vector_, {});
}

Result<Incoming> Receiver::next(Deadline deadline) {
  forget_description();
  if (bulk_ && !landing_) session_.control.serve();
  HAWSER_TRY(run(deadline, [&] { return open({}); }));
  show(Seen::description);
  return Incoming{left_, header()};
}

Result<Piece> Receiver::receive_some(Bytes buffer, Deadline deadline) {
  HAWSER_TRY(refuse_if_unfinished());
  Bytes room = buffer;
  HAWSER_TRY(run(deadline, [&]() -> Result<Step> {
    do {
      const auto fetched = fetch(room);
      if (!fetched || *fetched != Step::done) return room.size() < buffer.size() ? Step::done : fetched;
      const std::size_t size = std::min(room.size(), unread_.size());
      if (unread_.data() != room.data()) copy_bytes(room.data(), unread_.data(), size);
      room = room.after(size);
      show(size > 0 ? Seen::bytes : Seen::description);
      take(size);
    } while (in_message_ && !room.empty() && buffer.size() - room.size() < step_budget);
    return Step::done;
  }));
  return Piece{buffer.first(buffer.size() - room.size()), left_};
}

Result<void> Receiver::discard(Deadline deadline) {
  vector_ = std::vector<std::byte>();
  pooled_ = {};
  // If a half-done message is withdrawn, the one after it must not be dropped in its place.
  if (unfinished_ != Unfinished::none && unfinished_ != Unfinished::discard) show(Seen::description);
  landing_.reset();
  return run(deadline, [&]() -> Result<Step> {
    HAWSER_LET(opened, open({}));
    if (opened != Step::done) return opened;
    if (bulk_) return finish_bulk(), Step::done;
    unfinished_ = Unfinished::discard;
    return drain(nullptr);
  });
}

Result<std::size_t> Receiver::read_after(std::ptrdiff_t taken, Bytes buffer, Deadline deadline) {
  taken = await_small(taken, buffer, deadline);
  if (taken > 0) {
    std::size_t filled = 0;
    do {
      filled += taken;
    } while (filled < buffer.size() && inlet_.more_in_hand() &&
             (taken = take_if_sound(buffer.after(filled))) > 0);
    return filled;
  }
  return read(std::span(&buffer, 1), deadline, taken == Inlet::no_record && !status_.has(Status::failed));
}

Result<std::size_t> Receiver::read(std::span<const Bytes> list, Deadline deadline, bool looked) {
  HAWSER_TRY(refuse_if_unfinished());
  Parts parts(list);
  const std::uint64_t capacity = parts.left();
  const auto outcome = run(deadline, [&]() -> Result<Step> {
    if (std::exchange(looked, false)) return Step::stuck;
    auto step = read_what_is_there(parts);
    // An end or a failure behind these bytes stays for the next call.
    return parts.left() < capacity ? Step::done : step;
  });
  if (!outcome && outcome.error() != Errc::end_of_stream) return outcome.error();
  return capacity - parts.left();
}

Result<Step> Receiver::read_what_is_there(Parts<Bytes>& parts) {
  if (seen_ == Seen::bytes) show(Seen::stream);
  for (std::size_t effort = 0; parts.left() > 0;) {
    if (effort >= step_budget) return Step::advanced;
    HAWSER_LET(fetched, fetch(parts.front()));
    if (fetched != Step::done) return fetched;
    const std::size_t size = std::min<std::uint64_t>(parts.left(), unread_.size());
    parts.scatter(unread_.first(size), left_);
    show(Seen::stream);
    take(size);
    effort += size + 64;  // Empty messages count too.
    // Looking for more would cost a system call, which a reply should not have to wait for.
    if (size > 0 && !in_message_ && !inlet_.more_in_hand()) break;
  }
  return Step::done;
}

Result<Piece> Receiver::peek(Deadline deadline) {
  HAWSER_TRY(refuse_if_unfinished());
  HAWSER_TRY(run(deadline, [&] { return fetch({}); }));
  show(Seen::bytes);
  return Piece{unread_, left_ - unread_.size()};
}

Result<void> Receiver::consume(std::size_t count) {
  if (status_.has(stopped)) return session_.why_halted();
  if (!holding_) return Error(Errc::invalid_argument, "consume needs a peek just before it");
  if (count > unread_.size()) {
    return Error(Errc::invalid_argument,
                 fmt::format("cannot consume {} bytes of {} peeked", count, unread_.size()));
  }
  take(count);
  return {};
}

bool Receiver::ready_with(bool only_in_hand) {
  if (holding_ || withdrawn_ || status_.has(Status::closing)) return true;
  // `in_message_` spares a Poller the cache line of `bulk_`.
  if (in_message_ && bulk_) return bulk_is_ready();
  if (status_.has(Status::failed)) return true;
  const link::Record record = only_in_hand ? inlet_.peek_in_hand() : inlet_.peek({});
  if (record.mark != Mark::fence || in_message_) return static_cast<bool>(record);
  const auto passed = pass_fence(record);
  return !passed || *passed != Step::stuck;
}

// A message is mostly answered.
Waitable::Footprint Receiver::footprint() const {
  const auto [bell_line, state, fences, outlet] = session_.sender.lines_of_short_send();
  const auto* inlet = reinterpret_cast<const std::byte*>(&inlet_);
  return {this, &max_message_, &status_, inlet, inlet + 64, bell_line, state, fences, outlet};
}

bool Receiver::has_messages_left() const {
  if (told_of_failure_) return false;
  // Read first, so that records that came just before a failure are still found.
  const bool failed = status_.has(Status::failed);
  // The lane may still hold fences and withdrawn messages, which only the peer's count tells from the rest.
  const Control& control = session_.control;
  const bool all_passed = status_.has(Status::peer_closed) &&
                          control.items_sent_by_peer() ==
                              messages_.get() + stream_bytes_.get() + control.receives.offers_passed.get();
  const Mark oldest = all_passed ? Mark::end : inlet_.oldest_mark();
  // Pairs with the fence in `open_offer`: an offer is still in the lane, or `in_bulk_` shows it.
  std::atomic_thread_fence(std::memory_order_acquire);
  return in_bulk_ || (oldest == Mark::none ? !failed : oldest != Mark::end);
}

void Receiver::dismantle() {
  leave_message();
  pooled_ = {};
  staging_.release();
}

/// Done once a message is current.
Result<Step> Receiver::open(Bytes destination) {
  if (status_.has(stopped)) return session_.why_halted();
  if (withdrawn_ || (bulk_ && !landing_ && bulk_->withdrawn)) return pass_withdrawn();
  if (in_message_) return Step::done;
  HAWSER_LET(record, look(destination));
  HAWSER_LET(opened, open_record(record));
  if (opened != Step::done) return opened;
  if (left_ > max_message_) return violation("a message larger than our max_message");
  in_message_ = true;
  in_stream_part_ = record.mark == Mark::stream;
  size_ = left_;
  seen_ = Seen::nothing;
  return Step::done;
}

/// A program that has seen anything of the message must not be handed the next one in its place.
Result<Step> Receiver::pass_withdrawn() {
  if (seen_ == Seen::stream) {
    return session_.halt(
        {Errc::aborted,
         "the peer withdrew a message of which read had taken a part, which fails the connection"});
  }
  if (!bulk_) bytes_withdrawn_ += size_ - left_;
  vector_ = std::vector<std::byte>();
  pooled_ = {};
  leave_message();
  if (seen_ != Seen::nothing) return withdrawn_by_sender();
  return Step::advanced;
}

void Receiver::leave_message() {
  bulk_.reset();
  in_bulk_ = false;
  landing_.reset();
  staging_.end();
  in_message_ = holding_ = withdrawn_ = false;
  left_ = 0;
  unfinished_ = Unfinished::none;
}

Result<Step> Receiver::open_record(link::Record record) {
  switch (record.mark) {
    case Mark::none:
      return Step::stuck;
    case Mark::end:
      return end_of_stream();  // Never released, so every later call finds it too.
    case Mark::whole:
    case Mark::stream:
      header_size_ = 0;
      unread_ = record.bytes();
      left_ = record.size;
      holding_ = true;
      return Step::done;
    case Mark::opening: {
      Opening opening;
      if (!read_preface(record, opening, opening) || unread_.size() > opening.size)
        return violation("a malformed opening");
      left_ = opening.size;
      holding_ = !unread_.empty() || left_ == 0;
      if (!holding_) inlet_.release();
      return Step::done;
    }
    case Mark::offer:
      return open_offer(record);
    case Mark::fence:
      return pass_fence(record);
    default:
      return violation("a record that begins no message");
  }
}

Result<Step> Receiver::pass_fence(link::Record record) {
  std::uint64_t serial = 0;
  if (record.size != sizeof serial) return violation("a malformed fence");
  std::memcpy(&serial, record.data, sizeof serial);
  Control& control = session_.control;
  const bool failed = status_.has(Status::failed);
  if (control.fences.settled_at_peer() < serial) control.serve();
  if (control.fences.settled_at_peer() < serial) {
    if (failed && !control.has_backlog()) return status_.cause();
    return Step::stuck;
  }
  inlet_.release();
  return Step::advanced;
}

/// Done once `unread_` holds the next bytes of the current or next message, or is all of an empty one.
Result<Step> Receiver::fetch(Bytes destination) {
  HAWSER_LET(opened, open(destination));
  if (opened != Step::done || holding_) return opened;
  if (bulk_) return fetch_staged(destination);
  HAWSER_LET(record, look(destination.first(std::min<std::uint64_t>(destination.size(), left_))));
  if (!record) return Step::stuck;
  if (record.mark == Mark::withdrawal) {
    // Left to the next `open`, since this call may already have bytes to return.
    inlet_.release();
    withdrawn_ = true;
    return Step::advanced;
  }
  if (record.mark != Mark::piece || record.size == 0 || record.size > left_) {
    return violation("a record that does not continue its message");
  }
  holding_ = true;
  unread_ = record.bytes();
  return Step::done;
}

Result<link::Record> Receiver::look(Bytes destination) {
  // In this order, so that records that came just before a failure are still found.
  const bool failed = status_.has(Status::failed);
  const link::Record record = inlet_.peek(destination);
  meet_control();
  if (!record && failed) return status_.cause();
  return record;
}

/// Moves the rest of the current message into `parts`, or nowhere.
Result<Step> Receiver::drain(Parts<Bytes>* parts) {
  for (const std::uint64_t at_first = left_; at_first - left_ < step_budget;) {
    HAWSER_LET(fetched, fetch(parts != nullptr ? parts->front() : Bytes()));
    if (fetched != Step::done) return left_ < at_first ? Step::advanced : fetched;
    if (parts != nullptr) parts->scatter(unread_, left_);
    take(unread_.size());
    if (!in_message_) return Step::done;
  }
  return Step::advanced;
}

void Receiver::take(std::size_t count) {
  unread_ = unread_.after(count);
  left_ -= count;
  if (!bulk_) bytes_.add(count);
  if (in_stream_part_) stream_bytes_.add(count);
  if (!unread_.empty()) return;
  holding_ = false;
  if (bulk_) return left_ == 0 ? finish_bulk() : void();
  inlet_.release();
  if (left_ > 0) return;
  in_message_ = false;
  unfinished_ = Unfinished::none;
  (in_stream_part_ ? stream_parts_ : messages_).add();
}

Result<void> Receiver::refuse_if_unfinished() {
  if (unfinished_ == Unfinished::none) return {};
  // Nothing of a withdrawn message was delivered, so nothing is lost by leaving it.
  if (withdrawn_ ||
      (landing_ && landing_->outcome.known() && landing_->outcome.result().is(Errc::withdrawn))) {
    HAWSER_TRY(pass_withdrawn());
    return {};
  }
  // The message can no longer be completed, so nothing is being abandoned.
  if (status_.has(stopped)) return session_.why_halted();
  if (status_.has(Status::failed) && !inlet_.peek({})) return status_.cause();
  return abandon();
}

Error Receiver::abandon() {
  return session_.halt(
      {Errc::aborted,
       "a half-done receive was abandoned, which fails the connection; after timed_out or "
       "would_block, repeat the call with the same, unchanged memory, or discard the message"});
}

Error Receiver::violation(std::string_view what) {
  return session_.halt({Errc::protocol, fmt::format("the peer sent {}", what)});
}

}  // namespace hawser::core

#include "connection/sender.hpp"

#include <fmt/format.h>

#include "connection/session.hpp"
#include "link/ring/ring.hpp"
#include "os/try.hpp"

namespace hawser::core {

using link::Mark;

namespace {

/// What a fence takes of a reservation that it shares with a message.
constexpr std::size_t fence_room = link::ring::footprint(sizeof(std::uint64_t));

Mark mark_of_part(Sender::Framing framing) {
  return framing == Sender::Framing::message ? Mark::piece : Mark::stream;
}

}  // namespace

Sender::Sender(Session& session, std::uint64_t peer_max_message)
    : Side(session, link::Party::sender),
      outlet_(session.link().outlet(link::Lane::data)),
      fences_(session.control.fences),
      peer_max_message_(peer_max_message),
      max_whole_(std::min<std::uint64_t>(outlet_.max_record(), peer_max_message)),
      small_limit_(max_whole_ + 1),
      delivery_(session, bell) {}

Result<void> Sender::check_message(std::uint64_t size, Header header) const {
  if (header.bytes.size() > Header::max_size) {
    return Error(Errc::invalid_argument, fmt::format("a header of {} bytes is over the limit of {}",
                                                     header.bytes.size(), Header::max_size));
  }
  if (size <= peer_max_message_) return {};
  return Error(
      Errc::message_too_large,
      fmt::format("a message of {} bytes is over the peer's max_message of {}", size, peer_max_message_));
}

Result<void> Sender::send(std::span<const ConstBytes> list, Framing framing, Deadline deadline, bool more,
                          Header header) {
  Progress progress;
  auto outcome = send_some(list, framing, progress, deadline, more, header);
  if (progress.begun) suspend(list);
  return outcome;
}

void Sender::suspend(std::span<const ConstBytes> list) {
  Control& control = session_.control;
  if (half_done_ && usable()) half_done_->check.note(list, half_done_->sent, control.hash_seed);
  if (!bulk_ || bulk_->digest) return;
  bulk_->digest = control.digest_of(bulk_->message.bytes());
  control.locked([&] { bulk_->send->digest = bulk_->digest; });
}

Result<void> Sender::send_some(std::span<const ConstBytes> list, Framing framing, Progress& progress,
                               Deadline deadline, bool more, Header header) {
  const Detour detour(*this);
  Parts parts(list);
  const std::uint64_t size = parts.left();
  if (framing == Framing::message) HAWSER_TRY(check_message(size, header));
  const std::size_t preface = header.bytes.empty() ? 0 : sizeof(Opening) + header.bytes.size();
  if (size > max_whole_ || preface + size > outlet_.max_record())
    return send_large(list, framing, progress, deadline, more, header);
  progress = {};
  if (size == 0 && framing == Framing::stream) return usable();
  HAWSER_TRY(begin_message(deadline));
  HAWSER_LET(room, wait_for_room(preface + size, deadline));
  if (preface != 0) room = write_preface(room, Opening{size, header.bytes.size()}, header);
  parts.gather({room, size});
  outlet_.commit(preface + size, preface == 0 ? Mark::whole : Mark::opening, more);
  count_message(size);
  return {};
}

bool Sender::continues_half_done(std::span<const ConstBytes> list, Framing framing, const Progress& progress,
                                 Header header) const {
  return half_done_->framing == framing && half_done_->size == Parts(list).left() &&
         std::ranges::equal(half_done_->header, header.bytes.span()) &&
         (is_latest(progress) || half_done_->check.admits(list, half_done_->sent));
}

Result<void> Sender::send_large(std::span<const ConstBytes> list, Framing framing, Progress& progress,
                                Deadline deadline, bool more, Header header) {
  Parts parts(list);
  const std::uint64_t size = parts.left();
  bool opened = half_done_.has_value();
  if (half_done_) {
    HAWSER_TRY(usable());
    if (!continues_half_done(list, framing, progress, header)) return abandon();
    parts.advance(half_done_->sent);
  } else {
    progress = {};
    HAWSER_TRY(begin_message(deadline));
  }
  // If the program has had the memory back, the last record waits for the check.
  const bool checks = half_done_ && !half_done_->check.empty();
  const std::size_t kept = checks ? std::min<std::uint64_t>(parts.left(), max_whole_) : 0;
  auto outcome = run(deadline, [&]() -> Result<Step> {
    HAWSER_TRY(usable());
    if (framing == Framing::message && !opened) {
      // Asking for more than the opening needs makes it rare that a call is half done with nothing sent.
      std::byte* room = outlet_.reserve(outlet_.max_record());
      if (room == nullptr) return stall(outlet_.max_record());
      outlet_.commit(write_preface(room, Opening{size, header.bytes.size()}, header) - room, Mark::opening,
                     true);
      opened = true;
    }
    const Step step = pour(parts, framing, more, kept);
    return step == Step::done && checks ? send_last_record(list, parts, more) : step;
  });
  if (outcome) {
    if (framing == Framing::message) messages_.add();
    half_done_.reset();
    progress = {};
  } else if (opened || parts.left() < size) {
    if (!half_done_)
      half_done_ = {framing, size, {header.bytes.data(), header.bytes.data() + header.bytes.size()}};
    half_done_->sent = size - parts.left();
    progress = stop_at(half_done_->sent);
  }
  return outcome;
}

// Room comes first, so that a check that has passed is never made again.
Result<Step> Sender::send_last_record(std::span<const ConstBytes> list, Parts<ConstBytes>& parts, bool more) {
  const std::size_t size = parts.left();
  std::byte* room = outlet_.reserve(size);
  if (room == nullptr) return stall(size);
  if (!half_done_->check.matches(list)) return abandon();
  parts.gather({room, size});
  outlet_.commit(size, mark_of_part(half_done_->framing), more);
  count_part(size, half_done_->framing);
  return Step::done;
}

void Sender::count_part(std::size_t size, Framing framing) {
  wanted_room_.reset();
  bytes_.add(size);
  if (framing == Framing::message) return;
  stream_parts_.add();
  stream_bytes_ += size;
}

/// Done when all but the last `kept` bytes have gone.
Step Sender::pour(Parts<ConstBytes>& parts, Framing framing, bool more, std::size_t kept) {
  const Mark mark = mark_of_part(framing);
  const std::uint64_t at_first = parts.left();
  while (parts.left() > kept) {
    if (at_first - parts.left() >= step_budget) return Step::advanced;
    const std::uint64_t left = parts.left() - kept;
    const std::size_t record = std::min<std::uint64_t>(left, max_whole_);
    const ConstBytes front = parts.front().first(std::min({parts.front().size(), peer_max_message_, left}));
    std::size_t sent = 0;
    if (front.size() >= record) {
      sent = outlet_.pour(front, mark, more || front.size() < parts.left());
      parts.advance(sent);
    } else if (std::byte* room = outlet_.reserve(record)) {
      // Short parts ahead of a long one wait for it, so that it needs no copy and they no call of their own.
      // A ring has spare room for one such record in a message.
      sent = parts.at_start() ? parts.distance_to_long_part(record) : record;
      parts.gather({room, sent});
      outlet_.commit(sent, mark, sent < record || (more && parts.left() == 0));
    }
    if (sent == 0) {
      stall(record);
      return parts.left() < at_first ? Step::advanced : Step::stuck;
    }
    count_part(sent, framing);
  }
  return Step::done;
}

Result<std::size_t> Sender::write_some(std::span<const ConstBytes> list, Deadline deadline) {
  const Detour detour(*this);
  HAWSER_TRY(begin_message(deadline));
  Parts parts(list);
  const std::uint64_t size = parts.left();
  const auto step = [&]() -> Result<Step> {
    HAWSER_TRY(usable());
    return pour(parts, Framing::stream, false) == Step::stuck ? Step::stuck : Step::done;
  };
  HAWSER_TRY(run(deadline, step));
  // A part that was poured as if the rest would follow must not be held for it.
  if (parts.left() > 0 && !wanted_room_) session_.link().delivered(link::Lane::data);
  return size - parts.left();
}

Result<Bytes> Sender::reserve(std::size_t size, Deadline deadline) {
  const Detour detour(*this);
  if (size > max_whole_) {
    return Error(Errc::message_too_large,
                 fmt::format("cannot lend {} bytes of the ring; max_in_place() is {}", size, max_whole_));
  }
  HAWSER_TRY(begin_message(deadline));
  // With room for the fence that `commit` may need.
  HAWSER_LET(room, wait_for_room(size + fence_room, deadline));
  loan_ = Bytes(room, size);
  return *loan_;
}

Result<void> Sender::commit(std::size_t used, bool more) {
  if (!loan_) return Error(Errc::invalid_argument, "commit needs a reserve just before it");
  if (used > loan_->size()) {
    return Error(Errc::invalid_argument,
                 fmt::format("cannot commit {} bytes of {} reserved", used, loan_->size()));
  }
  const Bytes message = loan_->first(used);
  const Detour detour(*this);
  HAWSER_TRY(usable());
  if (const std::uint64_t started = fences_.started(); needs_fence(started)) {
    // A remote operation has begun since the loan, and its fence must go first.
    const std::vector<std::byte> copy(message.data(), message.data() + used);
    send_fence(message.data(), started);
    std::ranges::copy(copy, outlet_.next_room());
  }
  outlet_.commit(used, Mark::whole, more);
  count_message(used);
  return {};
}

/// Settles what came before a new message. If that may have waited, `deadline` becomes what is left.
Result<void> Sender::begin_message(Deadline& deadline) {
  HAWSER_TRY(usable());
  meet_control();
  delivery_.forget();
  if (half_done_) return abandon();
  leave_bulk();
  const std::uint64_t started = fences_.started();
  if (needs_fence(started)) {
    deadline = Deadline::after(deadline);
    HAWSER_LET(room, wait_for_room(sizeof started, deadline));
    send_fence(room, started);
  }
  fenced_ = started;
  return {};
}

void Sender::send_fence(std::byte* room, std::uint64_t started) {
  std::memcpy(room, &started, sizeof started);
  outlet_.commit(sizeof started, Mark::fence, true);
  session_.control.with([&] { session_.control.fences.announce(started); });
  delivery_.note_fence();
  fenced_ = started;
}

Result<std::byte*> Sender::wait_for_room(std::size_t size, Deadline deadline) {
  std::byte* room = nullptr;
  const auto step = [&]() -> Result<Step> {
    HAWSER_TRY(usable());
    room = outlet_.reserve(size);
    return room != nullptr ? Step::done : stall(size);
  };
  HAWSER_TRY(run(deadline, step));
  wanted_room_.reset();
  return room;
}

Result<void> Sender::flush(Deadline deadline, Delivery::Until until) {
  const Detour detour(*this);
  wanted_room_.reset();
  return run(deadline,
             [&] { return delivery_.step(until, bytes_.get() - bytes_withdrawn_ + messages_.get()); });
}

Result<void> Sender::half_close() {
  const Detour detour(*this);
  if (ended_) return {};
  // A peer that has closed needs no end, and what it sent must stay readable.
  if (const auto sound = usable(); !sound && (half_done_ || sound.error() != Errc::broken_pipe)) return sound;
  if (half_done_) return abandon();
  leave_bulk();
  ended_ = true;
  wanted_room_.reset();
  session_.control.with([&] { session_.control.fences.end_after(fences_.started()); });
  bell.settle();
  return {};
}

Result<void> Sender::withdraw_half_done() {
  const Detour detour(*this);
  if (half_done_->framing == Framing::stream)
    return Error(Errc::invalid_argument,
                 "a write cannot be withdrawn; use write_some, which is never half done");
  HAWSER_TRY(usable());
  outlet_.commit(0, Mark::withdrawal, false);
  bytes_withdrawn_ += half_done_->sent;
  half_done_.reset();
  wanted_room_.reset();
  bell.settle();
  return {};
}

bool Sender::wind_up() {
  leave_bulk();
  return !half_done_;
}

bool Sender::ready() {
  const Status& status = session_.status();
  if (loan_) return true;
  if (bulk_ && !delivery_.waiting()) {
    session_.control.serve();
    return bulk_->send->outcome.known();
  }
  if (status.has(Status::failed)) return true;
  if (delivery_.waiting()) return delivery_.ready();
  return ended_ || status.has(Status::peer_closed) || outlet_.reserve(wanted_room_.value_or(1)) != nullptr;
}

void Sender::arm_source() {
  Side::arm_source();
  delivery_.arm();
}

Result<void> Sender::usable() {
  if (session_.status().has(Status::failed | Status::peer_closed)) [[unlikely]]
    return session_.why_unusable();
  if (ended_) return Error(Errc::broken_pipe, "cannot send: this end has closed its direction");
  return {};
}

Step Sender::stall(std::size_t size) {
  if (!wanted_room_) stalls_.add();
  wanted_room_ = size;
  delivery_.forget();
  return Step::stuck;
}

Error Sender::abandon() {
  return session_.halt(
      {Errc::aborted,
       "a half-done send or write was abandoned, which fails the connection; after "
       "timed_out or would_block, repeat the call with the same bytes, or withdraw the send"});
}

}  // namespace hawser::core

#include <fmt/format.h>

#include "connection/filling.hpp"
#include "connection/session.hpp"
#include "os/try.hpp"

namespace hawser::core {

Result<std::size_t> Receiver::receive(const Buffer& buffer, Deadline deadline) {
  HAWSER_TRY(check_buffer(buffer, true));
  const Bytes bytes = buffer.bytes();
  return Filling(*this, {&bytes, 1}, &buffer).run(deadline);
}

Result<Incoming> Receiver::start_receive(const Buffer& buffer, std::uint64_t tag, Deadline deadline) {
  HAWSER_TRY(check_buffer(buffer, true));
  HAWSER_TRY(session_.completions.check_room());
  const Bytes bytes = buffer.bytes();
  HAWSER_LET(size, Filling(*this, {&bytes, 1}, &buffer, tag).run(deadline));
  return Incoming{size, header()};
}

Result<Buffer> Receiver::receive(const BufferPool& pool, Deadline deadline) {
  deadline = Deadline::after(deadline);
  if (pooled_.empty()) {
    HAWSER_TRY(refuse_if_unfinished());
    HAWSER_TRY(run(deadline, [&] { return open({}); }));
    if (left_ > pool.buffer_size()) {
      shown_ = true;
      return Error(Errc::buffer_too_small, fmt::format("a message of {} bytes does not fit in the pool's {}",
                                                       left_, pool.buffer_size()));
    }
    HAWSER_LET(buffer, take_from(pool, deadline));
    pooled_ = std::move(buffer);
  }
  const Buffer buffer = pooled_;
  const auto size = receive(buffer, deadline);
  if (unfinished_ == Unfinished::none) pooled_ = {};
  HAWSER_TRY(size);
  return buffer.slice(0, *size);
}

// In short waits, since the pool knows nothing of an abort.
Result<Buffer> Receiver::take_from(const BufferPool& pool, Deadline deadline) {
  auto buffer = pool.take(no_wait);
  while (buffer.is(Errc::would_block) || buffer.is(Errc::timed_out)) {
    if (!deadline.waits()) return Error(Errc::exhausted, "a message is waiting, but the pool is empty");
    if (status_.has(stopped)) return session_.why_halted();
    const auto now = Deadline::Clock::now();
    if (now >= deadline.expiry())
      return Error(Errc::timed_out, "the deadline passed while the pool was empty");
    buffer = pool.take(std::min(deadline.expiry(), now + std::chrono::milliseconds(20)));
  }
  return buffer;
}

Result<Step> Receiver::open_offer(link::Record record) {
  Offer offer;
  if (!read_preface(record, offer, offer.opening) || offer.opening.size == 0)
    return violation("a malformed offer");
  inlet_.release();
  Control& control = session_.control;
  // A withdrawal that has arrived must be seen first.
  control.briefly([] {});
  control.locked([&] { bulk_ = control.receives.open(offer); });
  if (!bulk_) return Step::advanced;
  staging_.begin(bulk_);
  left_ = offer.opening.size;
  return Step::done;
}

Result<Step> Receiver::fetch_staged(Bytes destination) {
  const auto bytes = staging_.next(destination);
  if (bytes.is(Errc::withdrawn)) return pass_withdrawn();
  HAWSER_TRY(bytes);
  unread_ = *bytes;
  holding_ = !unread_.empty();
  return holding_ ? Step::done : Step::stuck;
}

/// A program that has seen the message's size or header must not be handed the next one in its place.
Result<Step> Receiver::pass_withdrawn() {
  const bool shown = shown_;
  leave_bulk();
  if (shown) return withdrawn_by_sender();
  return Step::advanced;
}

void Receiver::finish_bulk() {
  Control& control = session_.control;
  control.with([&] { control.receives.take(*bulk_); });
  leave_bulk();
}

void Receiver::leave_bulk() {
  bulk_.reset();
  landing_.reset();
  staging_.end();
  in_message_ = holding_ = false;
  left_ = 0;
  unfinished_ = Unfinished::none;
}

bool Receiver::bulk_is_ready() {
  session_.control.serve();
  return landing_ ? landing_->outcome.known() : staging_.ready();
}

}  // namespace hawser::core

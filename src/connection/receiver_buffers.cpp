#include <fmt/format.h>

#include "connection/filling.hpp"
#include "connection/session.hpp"
#include "os/try.hpp"

namespace hawser::core {

Result<std::size_t> Receiver::receive(const Buffer& buffer, Deadline deadline) {
  Progress progress;
  auto size = receive_some(buffer, progress, deadline);
  const Bytes bytes = buffer.bytes();
  if (progress.begun) suspend({&bytes, 1});
  return size;
}

Result<std::size_t> Receiver::receive_some(const Buffer& buffer, Progress& progress, Deadline deadline) {
  HAWSER_TRY(check_buffer(buffer, true));
  const Bytes bytes = buffer.bytes();
  return Filling(*this, {&bytes, 1}, progress, &buffer).run(deadline);
}

Result<Incoming> Receiver::start_receive(const Buffer& buffer, std::uint64_t tag, Deadline deadline) {
  Completions& completions = session_.completions;
  HAWSER_TRY(check_buffer(buffer, true));
  HAWSER_TRY(completions.check_room());
  const Bytes bytes = buffer.bytes();
  Progress progress;
  completions.expect_receive();
  const auto size = Filling(*this, {&bytes, 1}, progress, &buffer, tag).run(deadline);
  if (size) return Incoming{*size, header()};
  completions.cancel_receive();
  if (progress.begun) suspend({&bytes, 1});
  return size.error();
}

Result<Buffer> Receiver::receive(const BufferPool& pool, Deadline deadline) {
  deadline = Deadline::after(deadline);
  if (pooled_.empty()) {
    HAWSER_TRY(refuse_if_unfinished());
    HAWSER_TRY(run(deadline, [&] { return open({}); }));
    if (left_ > pool.buffer_size()) {
      show(Seen::description);
      return Error(Errc::buffer_too_small, fmt::format("a message of {} bytes does not fit in the pool's {}",
                                                       left_, pool.buffer_size()));
    }
    HAWSER_LET(buffer, take_from(pool, deadline));
    pooled_ = std::move(buffer);
    pooled_progress_ = {};
  }
  const Buffer buffer = pooled_;
  // The program does not have the buffer in between, so nothing needs checking.
  const auto size = receive_some(buffer, pooled_progress_, deadline);
  pooled_ = pooled_progress_.begun ? buffer : Buffer();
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
  in_bulk_ = true;
  // Pairs with the fence in `has_messages_left`.
  std::atomic_thread_fence(std::memory_order_release);
  inlet_.release();
  Control& control = session_.control;
  // A withdrawal that has arrived must be seen first.
  control.briefly([] {});
  control.locked([&] { bulk_ = control.receives.open(offer); });
  if (!bulk_) return leave_message(), Step::advanced;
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

void Receiver::finish_bulk() {
  Control& control = session_.control;
  control.with([&] { control.receives.take(*bulk_); });
  leave_message();
}

bool Receiver::bulk_is_ready() {
  session_.control.serve();
  return landing_ ? landing_->outcome.known() : staging_.ready();
}

}  // namespace hawser::core

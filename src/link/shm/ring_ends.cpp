#include "link/shm/ring_ends.hpp"

#include <utility>

#include <hawser/waiter.hpp>

#include "link/shm/barrier.hpp"
#include "link/whole.hpp"

namespace hawser::link::shm {
namespace {

std::atomic_ref<std::uint64_t> header_at(std::byte* bytes, std::size_t offset) {
  return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(bytes + offset));
}

void prefetch_for_writing(const std::byte* line) {
#if defined(__x86_64__)
  // The builtin gives a plain prefetch unless the whole program is built for a newer processor.
  asm volatile("prefetchw %0" : : "m"(*line));
#else
  __builtin_prefetch(line, 1);
#endif
}

}  // namespace

RingOutlet::RingOutlet(const Ring& ring, const Doorbell& doorbell, Party reader)
    : Outlet(ring.geometry.max_record),
      writer_(ring.geometry),
      bytes_(ring.bytes),
      signals_(*ring.signals),
      doorbell_(doorbell),
      reader_(reader) {}

std::byte* RingOutlet::reserve(std::size_t size) {
  if (!writer_.fits(size)) [[unlikely]]
    return reserve_after_credit(size);
  return next_room();
}

[[gnu::noinline]] std::byte* RingOutlet::reserve_after_credit(std::size_t size) {
  // Pairs with the store in RingInlet::report: the reader has finished with what lies behind its position.
  if (!writer_.credit(signals_.released.load(std::memory_order_acquire))) {
    doorbell_.report_violation("an impossible position");
    return nullptr;
  }
  if (writer_.fits(size)) return reserve(size);
  if ((signals_.reader.load(std::memory_order_relaxed) & (Signals::asleep | Signals::napping)) != 0)
    announce();
  return nullptr;
}

void RingOutlet::commit(std::size_t used, Mark mark, bool more) {
  const auto header = header_at(bytes_, writer_.offset());
  writer_.advance(used);
  header_at(bytes_, writer_.offset()).store(0, std::memory_order_relaxed);
  // Pairs with the acquire in RingInlet::peek: the payload and the empty header come before this one.
  header.store(std::bit_cast<std::uint64_t>(ring::Header{static_cast<std::uint32_t>(used), mark}),
               std::memory_order_release);
  // The processor's half of this fence is run by a reader that has said `unfenced`: see RingInlet::arm.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const bool unfenced = signals_.reader.load(std::memory_order_relaxed) == Signals::unfenced;
  if (!copier_.goes_past_cache(used)) claim_ahead(used);
  if (!unfenced && !more) [[unlikely]]
    announce();
}

// The tests come first, so that the common case calls nothing and needs no stack frame.
[[gnu::flatten]] bool RingOutlet::send_whole(ConstBytes message, bool more) {
  if (message.size() > os::longest_short_copy || !writer_.fits(message.size())) [[unlikely]]
    return send_any_whole(message, more);
  return send_record(*this, message, Mark::whole, more, os::copy_short);
}

[[gnu::flatten, gnu::noinline]] bool RingOutlet::send_any_whole(ConstBytes message, bool more) {
  return send_record(*this, message, Mark::whole, more, copier_);
}

std::size_t RingOutlet::pour(ConstBytes bytes, Mark mark, bool more) {
  return pour_into(*this, bytes, mark, more,
                   [&](auto... copied) { copier_(copied..., bytes.size() > os::least_vast); });
}

// Stores complete in order, so each line that must first be taken from the reader stalls all that follow.
// Asking for lines early lets those waits overlap, which doubles the rate of small messages.
[[gnu::always_inline]] inline void RingOutlet::claim_ahead(std::size_t size) const {
  // The copy of a long record asks for its own lines, all but the first.
  const bool is_long = size > 8 << 10;
  const std::byte* ahead = bytes_ + writer_.offset() + (is_long ? 64 : std::max<std::size_t>(size, 512));
  prefetch_for_writing(ahead);
  for (std::size_t line = 64; line <= (is_long ? 2048 : size); line += 64) prefetch_for_writing(ahead + line);
}

[[gnu::always_inline]] inline void RingOutlet::claim_next(std::size_t size) const {
  const std::byte* first = bytes_ + writer_.offset_hint();
  prefetch_for_writing(first);
  prefetch_for_writing(first + ring::footprint(size));
}

[[gnu::noinline]] void RingOutlet::announce() const {
  // Pairs with the fence in RingInlet::arm: we see that it sleeps, or it sees our record.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const std::uint32_t state = signals_.reader.load(std::memory_order_relaxed);
  if ((state & (Signals::asleep | Signals::napping)) != 0) doorbell_.wake(reader_, signals_.reader);
  if (state == 0 && enrolled_for_barriers()) signals_.reader.fetch_or(Signals::orderable);
}

void RingOutlet::arm(std::uint32_t way) const {
  signals_.writer.store(way, std::memory_order_relaxed);
  // Pairs with the fence in RingInlet::report: it sees that we sleep, or we see its position.
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

RingInlet::RingInlet(const Ring& ring, const RingOutlet& reply, const Doorbell& doorbell, Party writer,
                     bool may_unfence)
    : reader_(ring.geometry),
      bytes_(ring.bytes),
      reply_(reply),
      signals_(*ring.signals),
      doorbell_(doorbell),
      writer_(writer),
      may_unfence_(may_unfence) {}

Record RingInlet::peek(Bytes /*destination*/) {
  if (pauses_due_ != 0) [[unlikely]]
    hold_back();
  const std::uint64_t word = header_at(bytes_, reader_.offset()).load(std::memory_order_acquire);
  if (word == 0) return note_empty(), Record();
  const auto header = std::bit_cast<ring::Header>(word);
  if (!reader_.plausible(header) || header.mark == Mark::none) [[unlikely]]
    return refuse();
  peeked_size_ = header.size;
  return {bytes_ + reader_.offset() + sizeof header, header.size, header.mark};
}

// As in `send_whole`.
std::ptrdiff_t RingInlet::take_whole(Bytes room) {
  if (pauses_due_ != 0) [[unlikely]]
    return take_any_whole(room);
  const auto header =
      std::bit_cast<ring::Header>(header_at(bytes_, reader_.offset()).load(std::memory_order_acquire));
  if (header.mark == Mark::none && header.size == 0) return note_empty(), no_record;
  if (header.mark != Mark::whole || header.size > os::longest_short_copy || header.size > room.size() ||
      reader_.report_due(header.size)) [[unlikely]]
    return take_any_whole(room);
  // A message that was waited for is mostly answered in kind, and the answer's line can travel meanwhile. The
  // peer would take it back before a longer answer was written.
  if (streak_ == 0 && header.size <= 24) reply_.claim_next(header.size);
  os::copy_short(room.data(), bytes_ + reader_.offset() + sizeof header, header.size);
  reader_.advance(header.size);
  ++streak_;
  return header.size;
}

[[gnu::flatten, gnu::noinline]] std::ptrdiff_t RingInlet::take_any_whole(Bytes room) {
  return take_whole_from(*this, room);
}

// The header counts only if the reader stood before it both before and after it was read.
Mark RingInlet::oldest_mark() {
  for (;;) {
    const std::size_t offset = reader_.offset_hint();
    const std::uint64_t word = header_at(bytes_, offset).load(std::memory_order_acquire);
    if (offset < reader_.capacity() && offset == reader_.offset_hint())
      return std::bit_cast<ring::Header>(word).mark;
  }
}

[[gnu::always_inline]] inline void RingInlet::note_empty() {
  constexpr unsigned page = 4 << 10;
  const unsigned size = std::exchange(peeked_size_, 0);
  if (streak_ >= 3) {
    pauses_due_ = std::min(std::min(streak_, 32U) * (2 + size / 128), 128U);
  } else if (streak_ > 0 && size < page && ++lone_records_ % 256 == 0) {
    // A writer that we slow down makes no streak unless it is now and then given a start. A conversation in
    // short records would feel that pause.
    const std::size_t replied = reply_.offset_hint();
    if (std::exchange(replied_, replied) == replied || size > os::longest_short_copy) pauses_due_ = 64;
  }
  streak_ = 0;
}

[[gnu::cold, gnu::noinline]] Record RingInlet::refuse() const {
  doorbell_.report_violation("an impossible record header");
  return {};
}

// A reader that has caught up with a flood takes the line from the writer at every look, and both crawl.
// Letting the writer get ahead is faster for both.
[[gnu::noinline]] void RingInlet::hold_back() {
  for (; pauses_due_ > 0; --pauses_due_) relax();
}

void RingInlet::release() {
  reader_.advance(peeked_size_);
  ++streak_;
  if (reader_.report_due()) [[unlikely]]
    report();
}

[[gnu::noinline]] void RingInlet::report() {
  // A peer could leave a whole lap of records standing, and we would go round for ever. This ends such a lap.
  // The writer has no credit for that place until the next line. Pairs with the acquire in `oldest_mark`.
  header_at(bytes_, reader_.offset_of_last(peeked_size_)).store(0, std::memory_order_release);
  signals_.released.store(reader_.report(), std::memory_order_release);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  doorbell_.wake(writer_, signals_.writer);
  // Running the writer's fence costs us microseconds, so it pays only while we seldom sleep.
  if (!may_unfence_ || unfenced_ || ++reports_awake_ < 4 || !enrolled_for_barriers()) return;
  std::uint32_t expected = Signals::orderable;
  unfenced_ = signals_.reader.compare_exchange_strong(expected, Signals::unfenced);
}

void RingInlet::arm(std::uint32_t way) {
  if (!may_unfence_) {
    signals_.reader.fetch_or(way);
  } else {
    reports_awake_ = 0;
    pauses_due_ = 0;
    signals_.reader.store(way);
    if (std::exchange(unfenced_, false)) fence_other_processes();
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace hawser::link::shm

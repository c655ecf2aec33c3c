#include "link/rdma/transmitter.hpp"

#include <algorithm>
#include <cstring>

namespace hawser::link::rdma {
namespace {

// A write of this size costs its bytes, not its request, so nothing is gained by waiting.
constexpr std::uint64_t worth_a_request = 16 << 10;
// The peer's last receive is kept for a notice that returns receives, or both ends could run out for good.
constexpr std::uint32_t kept_receives = 1;

}  // namespace

Transmitter::Transmitter(const End& end, LaneState& data, LaneState& control)
    : end_(end), queue_(end), lanes_{Progress(data), Progress(control)}, peer_receives_(end.peer.depth) {}

Result<void> Transmitter::pump() {
  auto& [data, control] = lanes_;
  one_sided_.pump();
  send(control);
  send(data);
  const std::uint32_t worth_returning = std::min(end_.depth / 2, Notice::max_receives / 2 + 1);
  while (receives_owed_ >= worth_returning && peer_receives_ > 0 && has_slots(1)) {
    announce(data, write_next(data, data.written.position()), false);
  }
  // In a flood there is always a completion to come, which ends the wait of whatever is merged meanwhile.
  if (unanswered_ >= flood && !queue_.awaits_completion()) queue_.signal_last();

  for (Progress& lane : lanes_) {
    if (lane.sought <= lane.confirmed) continue;
    if (peer_receives_ <= kept_receives) deposit(lane);
    if (lane.discoverable() >= lane.sought) want_probe();
  }
  if (one_sided_.needs_probe()) want_probe();
  if (probe_wanted_ && queue_.free_slots() > 0) probe();
  lone_writes_ = count_lone_writes();
  return queue_.post();
}

// Whatever `pump` leaves undone lacks a slot or a receive, and then this is 0.
std::uint64_t Transmitter::count_lone_writes() const {
  const Progress& data = lanes_[0];
  if (!end_.has_immediates() || receives_owed_ != 0 || data.announced != data.written.position() ||
      peer_receives_ <= kept_receives || !has_slots(1))
    return 0;
  return std::min({std::uint64_t{peer_receives_ - kept_receives},
                   queue_.free_slots() - 1 - slots_left_aside(), queue_.unsignalled_slots()});
}

bool Transmitter::busy() const {
  const Progress& data = lanes_[0];
  return unanswered_ >= flood && queue_.awaits_completion() &&
         data.shared.committed.load(std::memory_order_relaxed) - data.written.position() <
             std::min<std::uint64_t>(worth_a_request, data.shared.out.geometry.window / 4);
}

void Transmitter::send(Progress& lane) {
  const std::uint64_t committed = lane.shared.committed.load(std::memory_order_acquire);
  while ((lane.announced < committed || lane.shared.report_due()) && peer_receives_ > kept_receives &&
         has_slots(end_.has_immediates() ? 1 : 2)) {
    const bool has_bytes = lane.written.position() < committed;
    announce(lane, write_next(lane, committed), has_bytes);
    unanswered_ += has_bytes ? 1 : 0;
  }
}

/// A write of the records that lie side by side from `written` on; of no bytes if there are none.
verbs::SendRequest Transmitter::write_next(Progress& lane, std::uint64_t committed) {
  const Ring& out = lane.shared.out;
  const std::size_t first = lane.written.offset();
  std::size_t length = 0;
  while (lane.written.position() < committed && lane.written.offset() == first + length) {
    ring::Header header;
    std::memcpy(&header, out.bytes + lane.written.offset(), sizeof header);
    if (length + ring::footprint(header.size) > Notice::max_length) break;
    length += ring::footprint(header.size);
    lane.written.advance(header.size);
  }
  const verbs::Slice bytes = end_.rings.outbound.slice(out.start + first, length);
  return verbs::SendRequest::write(bytes, end_.peer.inbound + (out.start + first))
      .inlined(queue_.fits_inline(bytes));
}

/// Adds `write` with a notice of what is written and of all the credit that can ride along.
void Transmitter::announce(Progress& lane, verbs::SendRequest&& write, bool has_bytes) {
  LaneState& shared = lane.shared;
  const std::uint64_t reported = shared.reported.load(std::memory_order_relaxed);
  const Notice notice{shared.lane, std::min(receives_owed_, Notice::max_receives),
                      static_cast<std::uint32_t>(
                          (shared.released.load(std::memory_order_acquire) - reported) / shared.in.unit),
                      static_cast<std::uint32_t>(std::min<std::uint64_t>(
                          lane.written.position() - lane.announced, Notice::max_length))};
  receives_owed_ -= notice.receives;
  shared.reported.store(reported + notice.credit * shared.in.unit, std::memory_order_release);
  lane.announced += notice.length;
  --peer_receives_;
  if (end_.has_immediates()) {
    queue_.add(write.immediate(notice.encode()));
  } else {
    if (has_bytes) queue_.add(write);
    const verbs::Slice word = queue_.stage(notice.encode());
    queue_.add(verbs::SendRequest::send(word).inlined(queue_.fits_inline(word)));
  }
  // The completion makes us look for a deposit that crossed these receives.
  if (notice.receives != 0) queue_.signal_last();
}

// A stopped peer posts no more receives, yet its host can take the bytes. They go unannounced, followed by
// their end position. The peer looks there once it has returned receives, and when the link dies.
void Transmitter::deposit(Progress& lane) {
  const std::uint64_t committed = lane.shared.committed.load(std::memory_order_acquire);
  while (lane.written.position() < committed && has_slots(1)) queue_.add(write_next(lane, committed));
  if (lane.discoverable() == lane.written.position() || !has_slots(1)) return;
  lane.deposited = lane.written.position();
  queue_.add(verbs::SendRequest::write(queue_.stage(lane.deposited),
                                       end_.peer.inbound + Layout::deposit_word(lane.shared.lane)));
}

// Only a read proves delivery everywhere: iWARP completes a write once TCP has taken it.
void Transmitter::probe() {
  probe_id_ = queue_.add(verbs::SendRequest::read(end_.rings.inbound.slice(Layout::probe_word, 8),
                                                  end_.peer.inbound + Layout::probe_word));
  queue_.signal_last();
  for (Progress& lane : lanes_) lane.probed = lane.discoverable();
  probe_wanted_ = false;
}

bool Transmitter::take_credit(const Notice& notice) {
  Progress& lane = lanes_[static_cast<std::size_t>(notice.lane)];
  const std::uint64_t credited =
      lane.shared.credited.load(std::memory_order_relaxed) + notice.credit * lane.shared.out.unit;
  if (credited > lane.written.position() || peer_receives_ + notice.receives > end_.peer.depth) return false;
  lane.shared.credited.store(credited, std::memory_order_release);
  peer_receives_ += notice.receives;
  // The peer may have looked before our deposit landed, so only a notice and a later probe prove delivery.
  for (Progress& each : lanes_) {
    if (notice.receives != 0 && each.deposited > each.announced) each.probed = each.confirmed;
  }
  return true;
}

bool Transmitter::complete(std::uint64_t id) {
  queue_.retire(id);
  if (id != probe_id_) return false;
  probe_id_ = 0;
  for (Progress& lane : lanes_) lane.confirmed = lane.probed;
  return true;
}

bool Transmitter::seek_delivery(Lane which) {
  Progress& lane = lanes_[static_cast<std::size_t>(which)];
  const std::uint64_t committed = lane.shared.committed.load(std::memory_order_acquire);
  if (lane.confirmed >= committed) return true;
  lane.sought = committed;
  return false;
}

}  // namespace hawser::link::rdma

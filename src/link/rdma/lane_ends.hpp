#pragma once

#include <cstring>

#include "link/link.hpp"
#include "link/rdma/traffic_inline.hpp"
#include "link/whole.hpp"
#include "os/counter.hpp"

namespace hawser::link::rdma {

/// Builds records in the mirror of the peer's ring.
class RdmaOutlet final : public Outlet {
 public:
  RdmaOutlet(Traffic& traffic, Lane lane)
      : Outlet(traffic.lane(lane).out.geometry.max_record),
        traffic_(traffic),
        shared_(traffic.lane(lane)),
        writer_(shared_.out.geometry) {}

  [[gnu::always_inline]] std::byte* reserve(std::size_t size) override {
    if (!writer_.fits(size) && !find_room(size)) [[unlikely]]
      return nullptr;
    return next_room();
  }

  [[gnu::always_inline]] std::byte* next_room() override {
    return ring_ + writer_.offset() + sizeof(ring::Header);
  }

  [[gnu::always_inline]] void commit(std::size_t used, Mark mark, bool more) override {
    const ring::Header header{static_cast<std::uint32_t>(used), mark};
    std::memcpy(ring_ + writer_.offset(), &header, sizeof header);
    const std::uint64_t position = writer_.position();
    writer_.advance(used);
    const std::uint64_t committed = writer_.position();
    shared_.committed.store(committed, std::memory_order_release);
    // A long run of `more` still keeps the wire busy.
    if (more && committed - pushed_ < max_record()) return;
    pushed_ = committed;
    if (shared_.lane == Lane::data && mark != Mark::end) [[likely]]
      return traffic_.push_or_merge(position, used);
    traffic_.push();
  }

  bool send_whole(ConstBytes message, bool more) override {
    return send_record(*this, message, Mark::whole, more, os::copy_bytes);
  }

 private:
  [[gnu::noinline]] bool find_room(std::size_t size) {
    if (fits_with_credit(size)) return true;
    traffic_.push();
    traffic_.look();
    return fits_with_credit(size);
  }

  bool fits_with_credit(std::size_t size) {
    return writer_.credit(shared_.credited.load(std::memory_order_acquire)) && writer_.fits(size);
  }

  Traffic& traffic_;
  LaneState& shared_;
  std::byte* const ring_ = shared_.out.bytes;
  alignas(64) ring::Writer writer_;
  std::uint64_t pushed_ = os::first_count;
};

/// Hands out records where the peer wrote them, once a completion has said that they are there.
class RdmaInlet final : public Inlet {
 public:
  RdmaInlet(Traffic& traffic, Lane lane)
      : traffic_(traffic), shared_(traffic.lane(lane)), reader_(shared_.in.geometry) {}

  Record peek(Bytes) override {
    if (!current_) current_ = next_record();
    if (!current_) {
      traffic_.look();
      current_ = next_record();
    }
    return current_;
  }

  bool more_in_hand() override {
    return shared_.arrived.load(std::memory_order_relaxed) != reader_.position();
  }

  // The header counts only if its record was still unreleased after it was read.
  Mark oldest_mark() override {
    for (;;) {
      const std::uint64_t position = shared_.released.load(std::memory_order_acquire);
      if (shared_.arrived.load(std::memory_order_acquire) - position < sizeof(ring::Header))
        return Mark::none;
      const std::byte* start = shared_.in.bytes + (position - os::first_count) % shared_.in.geometry.capacity;
      const std::uint64_t word =
          __atomic_load_n(reinterpret_cast<const std::uint64_t*>(start), __ATOMIC_ACQUIRE);
      if (position == shared_.released.load(std::memory_order_relaxed))
        return std::bit_cast<ring::Header>(word).mark;
    }
  }

  void release() override { pass(std::exchange(current_, {})); }

  std::ptrdiff_t take_whole(Bytes room) override {
    if (current_ || shared_.lane != Lane::data) [[unlikely]]
      return Inlet::take_whole(room);
    Arrival arrival{*this};
    const std::ptrdiff_t taken = take_whole_from(arrival, room);
    // The rest of a record that has begun to arrive is sought in the general way.
    return taken == no_record && more_in_hand() ? Inlet::take_whole(room) : taken;
  }

 private:
  /// `peek` and `release` for a record that is taken at once, and so need not be remembered.
  struct Arrival {
    [[gnu::always_inline]] Record peek(Bytes) {
      if (!inlet.more_in_hand()) [[likely]]
        inlet.traffic_.look_as_receiver();
      record = inlet.next_record();
      return record;
    }
    [[gnu::always_inline]] void release() { inlet.pass(record); }

    RdmaInlet& inlet;
    Record record;
  };

  // The header is read once, because the peer can change it at any time.
  [[gnu::always_inline]] Record next_record() {
    const std::uint64_t available = shared_.arrived.load(std::memory_order_acquire) - reader_.position();
    if (available < sizeof(ring::Header)) return {};
    const std::byte* start = shared_.in.bytes + reader_.offset();
    const auto header = std::bit_cast<ring::Header>(
        __atomic_load_n(reinterpret_cast<const std::uint64_t*>(start), __ATOMIC_RELAXED));
    if (!reader_.plausible(header) || header.mark == Mark::none) [[unlikely]]
      return refuse_record(), Record{};
    // A notice that catches up with a deposit may end within a record.
    if (available < ring::footprint(header.size)) return {};
    return {start + sizeof header, header.size, header.mark};
  }

  [[gnu::cold, gnu::noinline]] void refuse_record() {
    traffic_.fail(Error(Errc::protocol, "the peer wrote a record that does not fit the ring"));
  }

  [[gnu::always_inline]] void pass(const Record& record) {
    reader_.advance(record.size);
    shared_.released.store(reader_.position(), std::memory_order_release);
    if (shared_.report_due()) [[unlikely]]
      traffic_.push();
  }

  Traffic& traffic_;
  LaneState& shared_;
  alignas(64) ring::Reader reader_;
  Record current_;
};

}  // namespace hawser::link::rdma

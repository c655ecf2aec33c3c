#pragma once

#include <cstring>

#include "link/link.hpp"
#include "link/rdma/traffic.hpp"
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

  std::byte* reserve(std::size_t size) override {
    if (!writer_.fits(size) && !fits_with_credit(size)) [[unlikely]] {
      traffic_.push();
      traffic_.look();
      if (!fits_with_credit(size)) return nullptr;
    }
    return shared_.out.bytes + writer_.offset() + sizeof(ring::Header);
  }

  void commit(std::size_t used, Mark mark, bool more) override {
    const ring::Header header{static_cast<std::uint32_t>(used), mark};
    std::memcpy(shared_.out.bytes + writer_.offset(), &header, sizeof header);
    writer_.advance(used);
    shared_.committed.store(writer_.position(), std::memory_order_release);
    // A long run of `more` still keeps the wire busy.
    if (more && writer_.position() - pushed_ < max_record()) return;
    pushed_ = writer_.position();
    if (shared_.lane == Lane::data && mark != Mark::end) return traffic_.push_or_merge();
    traffic_.push();
  }

  void end() override { commit(0, Mark::end, false); }

 private:
  bool fits_with_credit(std::size_t size) {
    return writer_.credit(shared_.credited.load(std::memory_order_acquire)) && writer_.fits(size);
  }

  Traffic& traffic_;
  LaneState& shared_;
  alignas(64) ring::Writer writer_;
  std::uint64_t pushed_ = os::first_count;
};

/// Hands out records where the peer wrote them, once a completion has said that they are there.
class RdmaInlet final : public Inlet {
 public:
  RdmaInlet(Traffic& traffic, Lane lane)
      : traffic_(traffic), shared_(traffic.lane(lane)), reader_(shared_.in.geometry) {}

  Record peek(Bytes) override {
    if (!current_ && !find_record()) {
      traffic_.look();
      find_record();
    }
    return current_;
  }

  bool more_in_hand() override {
    return shared_.arrived.load(std::memory_order_relaxed) != reader_.position();
  }

  void release() override {
    reader_.advance(std::exchange(current_, {}).size);
    shared_.released.store(reader_.position(), std::memory_order_release);
    if (shared_.report_due()) traffic_.push();
  }

 private:
  // The header is read once, because the peer can change it at any time.
  bool find_record() {
    const std::uint64_t available = shared_.arrived.load(std::memory_order_acquire) - reader_.position();
    if (available < sizeof(ring::Header)) return false;
    const std::byte* start = shared_.in.bytes + reader_.offset();
    const auto header = std::bit_cast<ring::Header>(
        __atomic_load_n(reinterpret_cast<const std::uint64_t*>(start), __ATOMIC_RELAXED));
    if (!reader_.plausible(header) || header.mark == Mark::none) [[unlikely]] {
      traffic_.fail(Error(Errc::protocol, "the peer wrote a record that does not fit the ring"));
      return false;
    }
    // A notice that catches up with a deposit may end within a record.
    if (available < ring::footprint(header.size)) return false;
    current_ = {start + sizeof header, header.size, header.mark};
    return true;
  }

  Traffic& traffic_;
  LaneState& shared_;
  alignas(64) ring::Reader reader_;
  Record current_;
};

}  // namespace hawser::link::rdma

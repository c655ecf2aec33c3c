#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "link/rdma/end.hpp"
#include "link/rdma/notice.hpp"
#include "os/counter.hpp"

namespace hawser::link::rdma {

/// One direction of a lane: its ring in our memory.
struct Ring {
  Ring(const verbs::MemoryRegion& region, const Layout& layout, Lane lane)
      : geometry(layout.geometry(lane)),
        start(layout.start(lane)),
        bytes(&region.bytes()[start]),
        unit(credit_unit(geometry)) {}

  const ring::Geometry geometry;
  const std::size_t start;  ///< Within the region, which is the same at both ends.
  std::byte* const bytes;
  const std::size_t unit;
};

/// Where the owners of a lane's outlet and inlet meet whoever drives the device. Each position has one writer
/// at a time, who stores it with release; readers acquire it, and with it the bytes before it.
struct LaneState {
  LaneState(const End& end, Lane which)
      : lane(which),
        out(end.rings.outbound, Layout(end.rings.windows.send), which),
        in(end.rings.inbound, Layout(end.rings.windows.receive), which),
        deposit_word(
            reinterpret_cast<std::uint64_t*>(&end.rings.inbound.bytes()[Layout::deposit_word(which)])) {}

  std::uint64_t unreported() const {
    // `reported` is read first: it never passes `released`.
    const std::uint64_t told = reported.load(std::memory_order_acquire);
    return released.load(std::memory_order_acquire) - told;
  }
  bool report_due() const { return unreported() >= in.geometry.report_every; }

  /// How far the peer says that it has written without a notice. The device may be changing it.
  std::uint64_t deposited() const { return __atomic_load_n(deposit_word, __ATOMIC_ACQUIRE); }
  [[gnu::always_inline]] bool has_deposit() const {
    return deposited() > arrived.load(std::memory_order_relaxed);
  }

  const Lane lane;
  const Ring out;
  const Ring in;
  const std::uint64_t* const deposit_word;
  alignas(64) std::atomic<std::uint64_t> committed{os::first_count};  ///< By the outlet.
  std::atomic<std::uint64_t> credited{os::first_count};  ///< By the peer's inlet, as far as we know.
  alignas(64) std::atomic<std::uint64_t> arrived{os::first_count};  ///< Announced or deposited by the peer.
  std::atomic<std::uint64_t> released{os::first_count};             ///< By the inlet.
  std::atomic<std::uint64_t> reported{os::first_count};             ///< Of that, what the peer has been told.

  // Under the lock of `Traffic`.
  std::uint64_t announced = os::first_count;  ///< By the peer's notices.
  std::uint64_t deposit_seen = 0;             ///< Its bytes are sure to be visible after the next probe.
};

}  // namespace hawser::link::rdma

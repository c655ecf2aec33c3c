#pragma once

#include <cstddef>
#include <cstdint>

#include "link/link.hpp"
#include "link/ring/ring.hpp"

namespace hawser::link::rdma {

/// All that one end ever tells the other, in 32 bits: immediate data, or on iWARP a send of its own. Each
/// notice uses up one of the peer's receives.
struct Notice {
  static constexpr std::uint32_t max_receives = (1 << 7) - 1;
  static constexpr std::uint32_t max_credit = (1 << 10) - 1;
  static constexpr std::uint32_t max_length = ((1 << 14) - 1) * 8;

  Lane lane = Lane::data;
  std::uint32_t receives = 0;  ///< Posted again since the last notice.
  std::uint32_t credit = 0;    ///< Room freed in the sender's own ring of this lane, in `credit_unit`s.
  std::uint32_t length = 0;    ///< More bytes that are now in the receiver's ring of this lane.

  constexpr std::uint32_t encode() const {
    return static_cast<std::uint32_t>(lane) << 31 | receives << 24 | credit << 14 | length / 8;
  }
  /// Whether it brings records of the data lane and nothing else, as most do.
  static constexpr bool is_plain(std::uint32_t word) { return word - 1 < max_length / 8; }
  static constexpr Notice decode(std::uint32_t word) {
    return {static_cast<Lane>(word >> 31), word >> 24 & max_receives, word >> 14 & max_credit,
            word * 8 & max_length};
  }
};

/// Coarse enough for one notice to return a whole ring.
constexpr std::size_t credit_unit(const ring::Geometry& geometry) {
  return geometry.capacity / Notice::max_credit + 1;
}

static_assert(ring::footprint(ring::Geometry(1 << 30).max_record) <= Notice::max_length);

}  // namespace hawser::link::rdma

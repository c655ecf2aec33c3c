#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include <hawser/verbs/memory.hpp>

#include "link/link.hpp"
#include "link/rdma/registrar.hpp"
#include "link/ring/ring.hpp"

namespace hawser::link::rdma {

/// Where things lie in the memory of one direction. The sender builds records in a mirror of the receiver's
/// memory, so the receiver's credit frees both.
class Layout {
 public:
  /// Where the probe reads from, and to.
  static constexpr std::size_t probe_word = 16;

  explicit Layout(std::size_t window)
      : lanes_{ring::Geometry(window), ring::Geometry(control_window(window))} {}

  const ring::Geometry& geometry(Lane lane) const { return lanes_[static_cast<std::size_t>(lane)]; }
  /// Holds how far the lane is written, for when no notice could say so.
  static std::size_t deposit_word(Lane lane) { return 8 * static_cast<std::size_t>(lane); }
  std::size_t start(Lane lane) const {
    return lane == Lane::data ? words : words + geometry(Lane::data).bytes();
  }
  std::size_t bytes() const { return start(Lane::control) + geometry(Lane::control).bytes(); }

 private:
  // Each ring is pinned twice, so beyond 16 KiB the control lane grows more slowly than on the other links.
  static std::size_t control_window(std::size_t window) {
    return ring::control_window(std::max(window / 4, std::min<std::size_t>(window, 64 << 10)));
  }

  static constexpr std::size_t words = 64;
  std::array<ring::Geometry, 2> lanes_;
};

struct Windows {
  std::size_t send = 0;
  std::size_t receive = 0;
};

/// The pinned memory of one end. The peer can reach `inbound` alone.
struct Rings {
  /// Halves the windows until they can be pinned. If `frugal`, it also leaves most of the process's
  /// allowance of locked memory to later connections.
  static Result<Rings> allocate(const Registrar& registrar, Windows wanted, std::size_t spare_words,
                                bool frugal);

  /// Where in `outbound` one of the spare 8-byte words is.
  std::size_t spare_word(std::size_t index) const { return outbound.bytes().size() - 8 * (index + 1); }

  Windows windows;  ///< May be lowered before the first record.
  verbs::MemoryRegion inbound;
  verbs::MemoryRegion outbound;
};

}  // namespace hawser::link::rdma

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace rdma_drv {

/// The packets that have passed in one direction.
struct Traffic {
  void add(std::uint64_t size) {
    ++packets;
    bytes += size;
    largest = std::max(largest, size);
    deviations += std::abs(static_cast<double>(size) - per_packet(bytes));
  }

  double per_packet(auto sum) const {
    return packets == 0 ? 0 : static_cast<double>(sum) / static_cast<double>(packets);
  }

  std::uint64_t packets = 0;
  std::uint64_t bytes = 0;
  std::uint64_t largest = 0;
  double deviations = 0;  // Of each packet from the mean size at its time.
};

}  // namespace rdma_drv

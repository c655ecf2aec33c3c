#pragma once

#include <atomic>
#include <cstdint>

namespace hawser::os {

/// Where positions and serial numbers begin. A count that is cut to 32 bits then fails at once, and not after
/// hours of traffic.
inline constexpr std::uint64_t first_count = (std::uint64_t{1} << 32) - 8;

/// A count that one thread at a time raises and any thread reads, at the cost of a plain integer.
class Counter {
 public:
  [[gnu::always_inline]] void add(std::uint64_t amount = 1) noexcept {
    value_.store(get() + amount, std::memory_order_relaxed);
  }
  std::uint64_t get() const noexcept { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_{0};
};

}  // namespace hawser::os

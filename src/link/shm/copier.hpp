#pragma once

#include <algorithm>
#include <chrono>

#include "os/copy.hpp"

namespace hawser::link::shm {

/// Copies into a ring. Between cores that share no cache, going by way of memory is twice as fast, and
/// between neighbours it is slower. Threads move, so it keeps timing both ways.
class Copier {
 public:
  [[gnu::always_inline]] void operator()(std::byte* to, const std::byte* from, std::size_t size,
                                         bool vast = false) {
    if (size < least_timed) return os::copy_bytes(to, from, size);
    since_trials_ += size;
    if (since_trials_ >= bytes_between_trials) return try_out(to, from, size, vast);
    copy(to, from, size, vast, votes_for_memory_ > 0);
  }
  bool goes_past_cache(std::size_t size) const { return size >= least_timed && votes_for_memory_ > 0; }

 private:
  static constexpr std::size_t least_timed = 1536;
  static constexpr std::size_t bytes_between_trials = 2 << 20;

  static void copy(std::byte* to, const std::byte* from, std::size_t size, bool vast, bool past_cache) {
    if (past_cache) return os::copy_past_cache(to, from, size);
    os::copy_long(to, from, size, vast ? from : nullptr);
  }

  [[gnu::noinline]] void try_out(std::byte* to, const std::byte* from, std::size_t size, bool vast) {
    const bool past_cache = cost_in_cache_ > 0;
    const auto start = std::chrono::steady_clock::now();
    copy(to, from, size, vast, past_cache);
    const float cost =
        static_cast<float>((std::chrono::steady_clock::now() - start).count()) / static_cast<float>(size);
    if (!past_cache) {
      cost_in_cache_ = cost;
      return;
    }
    // It must win clearly, since the reader pays for it too. Nor does memory beat a cache that is quick.
    constexpr float quick_enough = 0.09F;  // Nanoseconds a byte.
    const bool wins = cost_in_cache_ > std::max(1.3F * cost, quick_enough);
    votes_for_memory_ = std::clamp(votes_for_memory_ + (wins ? 1 : -1), -3, 3);
    cost_in_cache_ = 0;
    since_trials_ = 0;
  }

  std::size_t since_trials_ = 0;
  int votes_for_memory_ = -3;
  float cost_in_cache_ = 0;  // Of the first trial of a pair, while the second is due.
};

}  // namespace hawser::link::shm

#pragma once

#include <cstddef>
#include <cstdint>

#include <hawser/verbs/request.hpp>

#include "link/remote.hpp"

namespace hawser::link::rdma {

/// Short enough for records and probes to get their turn on the queue pair.
inline constexpr std::size_t longest_operation = 1 << 20;

/// A window of mlx5 covers at most this. A longer range gets one every `window_stride`: they overlap, so that
/// no operation straddles two.
inline constexpr std::size_t longest_window = std::size_t{1} << 31;
inline constexpr std::size_t window_stride = longest_window - longest_operation;
inline constexpr std::size_t most_windows_of_a_range = 1024;

/// What a `Key` means on this link.
struct RangeKey {
  verbs::RemoteAddress start;
  bool atomics = false;  ///< Whether the owner's device does them.

  // For a range of several windows. `start.key` then opens only the table of their keys.
  std::uint64_t table = 0;
  std::uint16_t windows = 0;
  std::uint64_t serial = 0;  ///< Tells the table from earlier ones at the same address.

  Key encode() const {
    return {{start.address, start.key | std::uint64_t{atomics} << 32, table, windows | serial << 16}};
  }
  static RangeKey decode(const Key& key) {
    const auto& words = key.words;
    return {{words[0], static_cast<std::uint32_t>(words[1])},
            (words[1] >> 32 & 1) != 0,
            words[2],
            static_cast<std::uint16_t>(words[3]),
            words[3] >> 16};
  }
};

}  // namespace hawser::link::rdma

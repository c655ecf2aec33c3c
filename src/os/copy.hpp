#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <hawser/bytes.hpp>

namespace hawser::os {

template <std::size_t width>
[[gnu::always_inline]] inline void copy_both_ends(std::byte* to, const std::byte* from, std::size_t size) {
  std::memcpy(to, from, width);
  std::memcpy(to + size - width, from + size - width, width);
}

inline constexpr std::size_t longest_short_copy = 128;

/// A memcpy that makes no call, for the sizes at which the call would be most of the cost.
inline void copy_short(std::byte* to, const std::byte* from, std::size_t size) {
  if (size > 16) {
    if (size > 64) return copy_both_ends<64>(to, from, size);
    return size > 32 ? copy_both_ends<32>(to, from, size) : copy_both_ends<16>(to, from, size);
  }
  if (size >= 8) [[likely]]
    return copy_both_ends<8>(to, from, size);
  if (size >= 4) return copy_both_ends<4>(to, from, size);
  if (size >= 2) return copy_both_ends<2>(to, from, size);
  if (size == 1) *to = *from;
}

/// For bytes that pass through a ring, and so are in another core's cache at one end of the copy. If the
/// other end goes on for long, it may be in no cache at all: `vast` is then that end, and is asked for far
/// ahead.
void copy_long(std::byte* to, const std::byte* from, std::size_t size, const std::byte* vast = nullptr);
inline constexpr std::size_t least_vast = 1 << 20;

inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t size) {
  if (size <= longest_short_copy) return copy_short(to, from, size);
  copy_long(to, from, size);
}

/// For a large block that fits the last cache. In parts, as memcpy picks a slower loop for all of it.
void copy_in_cache(std::byte* to, const std::byte* from, std::size_t size);

/// For a part of something too large for any cache. It does not first read the lines that it overwrites,
/// which saves a third of the memory traffic; memcpy would do the same, but sees only the part.
void copy_past_cache(std::byte* to, const std::byte* from, std::size_t size);

/// Copies into the start of `to`. `coming` bytes, these included, are sure to arrive.
inline void copy_to_front(Bytes to, ConstBytes from, std::uint64_t coming) {
  // So much that it will push these bytes out of the cache in any case.
  constexpr std::size_t beyond_cache = 8 << 20;
  if (coming > beyond_cache) return copy_past_cache(to.data(), from.data(), from.size());
  if (to.size() > least_vast) return copy_long(to.data(), from.data(), from.size(), to.data());
  copy_bytes(to.data(), from.data(), from.size());
}

}  // namespace hawser::os

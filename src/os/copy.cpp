#include "os/copy.hpp"

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace hawser::os {

#if defined(__x86_64__)
namespace {

/// `to` is aligned to a cache line, and `size` is whole lines.
[[gnu::target("avx2")]] void stream_lines(std::byte* to, const std::byte* from, std::size_t size) {
  // What lies beyond a scattered block is of no use, and its start is not yet on its way.
  constexpr std::size_t ahead = 2048;
  for (std::size_t at = 0; at < std::min(ahead, size); at += 64) __builtin_prefetch(from + at);
  for (std::size_t at = 0; at < size; at += 64) {
    if (at + ahead < size) __builtin_prefetch(from + at + ahead);
    for (const std::size_t half : {at, at + 32}) {
      _mm256_stream_si256(reinterpret_cast<__m256i*>(to + half),
                          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + half)));
    }
  }
  // These stores are not ordered before the release that will publish them.
  _mm_sfence();
}

[[gnu::target("avx2"), gnu::always_inline]] inline void copy_line(std::byte* to, const std::byte* from) {
  const __m256i first = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  const __m256i second = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + 32));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), first);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + 32), second);
}

[[gnu::target("avx2,prfchw")]] void copy_lines_asking_ahead(std::byte* to, const std::byte* from,
                                                            std::size_t size, const std::byte* vast) {
  constexpr std::size_t ahead = 1024;
  copy_line(to, from);
  std::size_t at = 64 - reinterpret_cast<std::uintptr_t>(to) % 64;
  for (; vast != nullptr && at + 64 < size; at += 64) {
    __builtin_prefetch(vast + at + 4096);
    if (at + 512 < size)
      vast == to ? __builtin_prefetch(from + at + 512) : __builtin_prefetch(to + at + 512, 1);
    copy_line(to + at, from + at);
  }
  for (; at + ahead < size; at += 64) {
    __builtin_prefetch(to + at + ahead, 1);
    __builtin_prefetch(from + at + ahead);
    copy_line(to + at, from + at);
  }
  for (; at + 64 < size; at += 64) copy_line(to + at, from + at);
  copy_line(to + size - 64, from + size - 64);
}

}  // namespace
#endif

void copy_long(std::byte* to, const std::byte* from, std::size_t size,
               [[maybe_unused]] const std::byte* vast) {
#if defined(__x86_64__)
  // There memcpy uses `rep movsb`, which waits for each foreign line in turn.
  if (size >= 64 && size <= 64 << 10 && __builtin_cpu_is("amd") && __builtin_cpu_supports("avx2"))
    return copy_lines_asking_ahead(to, from, size, vast);
#endif
  std::memcpy(to, from, size);
}

void copy_in_cache(std::byte* to, const std::byte* from, std::size_t size) {
  constexpr std::size_t part = 256 << 10;
  for (std::size_t at = 0; at < size; at += part) std::memcpy(to + at, from + at, std::min(part, size - at));
}

void copy_past_cache(std::byte* to, const std::byte* from, std::size_t size) {
  std::size_t done = 0;
#if defined(__x86_64__)
  if (size >= 1024 && __builtin_cpu_supports("avx2")) {
    const std::size_t head = -reinterpret_cast<std::uintptr_t>(to) % 64;
    std::memcpy(to, from, head);
    done = head + (size - head) / 64 * 64;
    stream_lines(to + head, from + head, done - head);
  }
#endif
  copy_bytes(to + done, from + done, size - done);
}

}  // namespace hawser::os

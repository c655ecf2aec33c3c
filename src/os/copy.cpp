#include "os/copy.hpp"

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
  for (std::size_t at = 0; at < size; at += 64) {
    __builtin_prefetch(from + at + 2048);
    for (const std::size_t half : {at, at + 32}) {
      _mm256_stream_si256(reinterpret_cast<__m256i*>(to + half),
                          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + half)));
    }
  }
  // These stores are not ordered before the release that will publish them.
  _mm_sfence();
}

}  // namespace
#endif

void copy_past_cache(std::byte* to, const std::byte* from, std::size_t size) {
  std::size_t done = 0;
#if defined(__x86_64__)
  if (size >= 4096 && __builtin_cpu_supports("avx2")) {
    const std::size_t head = -reinterpret_cast<std::uintptr_t>(to) % 64;
    std::memcpy(to, from, head);
    done = head + (size - head) / 64 * 64;
    stream_lines(to + head, from + head, done - head);
  }
#endif
  copy_bytes(to + done, from + done, size - done);
}

}  // namespace hawser::os

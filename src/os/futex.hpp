#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>

// For a word that processes share.
namespace hawser::os {

/// Sleeps while the word holds `value`, but may return without cause. `longest` is under a second.
inline void futex_wait(const std::atomic<std::uint32_t>& word, std::uint32_t value,
                       std::chrono::nanoseconds longest) {
  const timespec limit{0, longest.count()};
  syscall(SYS_futex, &word, FUTEX_WAIT, value, &limit);
}

inline void futex_wake(const std::atomic<std::uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE, 1); }

}  // namespace hawser::os

#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>

namespace hawser::os {

/// Who uses a word. The kernel finds one of this process alone more quickly.
enum class Sharing : int { processes = 0, threads = FUTEX_PRIVATE_FLAG };

/// Sleeps while the word holds `value`, but may return without cause.
inline void futex_wait(const std::atomic<std::uint32_t>& word, Sharing sharing, std::uint32_t value,
                       std::optional<std::chrono::nanoseconds> longest = {}) {
  const std::int64_t nanoseconds = longest ? longest->count() : 0;
  const timespec limit{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  syscall(SYS_futex, &word, FUTEX_WAIT | static_cast<int>(sharing), value, longest ? &limit : nullptr);
}

inline void futex_wake(const std::atomic<std::uint32_t>& word, Sharing sharing) {
  syscall(SYS_futex, &word, FUTEX_WAKE | static_cast<int>(sharing), 1);
}

}  // namespace hawser::os

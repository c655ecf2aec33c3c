#pragma once

#include <atomic>
#include <cstdint>

namespace hawser::os {

/// A lock for the data path. Unless it is contended it takes six instructions, where `std::mutex` takes about
/// sixty. It does not work with `std::condition_variable`.
class Mutex {
 public:
  /// For a scheduler that simulates threads: called before locking and after unlocking any mutex that is made
  /// later. Those carry a bit that defeats the quick paths, so the others pay nothing.
  static inline void (*observer)() = nullptr;

  [[gnu::always_inline]] void lock() noexcept {
    if (!take(0)) [[unlikely]]
      lock_slowly();
  }
  [[gnu::always_inline]] bool try_lock() noexcept { return take(0) || try_lock_slowly(); }
  [[gnu::always_inline]] void unlock() noexcept {
    if (word_.fetch_sub(held, std::memory_order_release) != held) [[unlikely]]
      unlock_slowly();
  }

 private:
  static constexpr std::uint32_t held = 1;
  static constexpr std::uint32_t contended = 2;  // Held, and somebody may be asleep.
  static constexpr std::uint32_t observed = 4;

  [[gnu::always_inline]] bool take(std::uint32_t free) noexcept {
    return word_.compare_exchange_strong(free, free | held, std::memory_order_acquire,
                                         std::memory_order_relaxed);
  }
  [[gnu::cold]] void lock_slowly() noexcept;
  [[gnu::cold]] bool try_lock_slowly() noexcept;
  [[gnu::cold]] void unlock_slowly() noexcept;

  std::atomic<std::uint32_t> word_{observer != nullptr ? observed : 0};
};

}  // namespace hawser::os

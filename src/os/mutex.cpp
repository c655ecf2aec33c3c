#include "os/mutex.hpp"

#include "os/futex.hpp"

namespace hawser::os {

bool Mutex::try_lock_slowly() noexcept {
  if ((word_.load(std::memory_order_relaxed) & observed) == 0) return false;
  observer();
  return take(observed);
}

// A thread that has slept cannot tell whether others still do, so it takes the lock as contended.
void Mutex::lock_slowly() noexcept {
  if (try_lock_slowly()) return;
  const std::uint32_t free = word_.load(std::memory_order_relaxed) & observed;
  while (word_.exchange(free | contended, std::memory_order_acquire) != free)
    futex_wait(word_, Sharing::threads, free | contended);
}

// Subtracting from `contended` has left the lock held. Once it is free its owner may destroy it, which does a
// wake no harm.
void Mutex::unlock_slowly() noexcept {
  const std::uint32_t word = word_.load(std::memory_order_relaxed);
  const std::uint32_t free = word & observed;
  if (word != free) {
    word_.store(free, std::memory_order_release);
    futex_wake(word_, Sharing::threads);
  }
  if (free == observed) observer();
}

}  // namespace hawser::os

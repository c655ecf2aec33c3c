#include "os/condition.hpp"

#include "os/futex.hpp"
#include "os/interrupt.hpp"

namespace hawser::os {

void Condition::notify_one() {
  if (sleepers_.empty()) return;
  std::atomic<std::uint32_t>& word = *sleepers_.front();
  sleepers_.erase(sleepers_.begin());
  word.fetch_add(2 * InterruptFlag::raised);
  futex_wake(word, Sharing::threads);
}

void Condition::notify_all() {
  while (!sleepers_.empty()) notify_one();
}

Result<void> Condition::sleep(std::unique_lock<std::mutex>& lock, Deadline::Clock::time_point expiry) {
  InterruptFlag* flag = InterruptFlag::of_this_thread();
  if (take_interrupt(flag)) return Error::interrupted();
  const auto now = Deadline::Clock::now();
  if (now >= expiry) return Error::timed_out();
  std::atomic<std::uint32_t> own_word{0};
  std::atomic<std::uint32_t>& word = flag != nullptr ? flag->word : own_word;
  const std::uint32_t unchanged = word.load() & ~InterruptFlag::raised;
  sleepers_.push_back(&word);
  lock.unlock();
  const bool limited = expiry != Deadline::Clock::time_point::max();
  futex_wait(word, Sharing::threads, unchanged, limited ? std::optional(expiry - now) : std::nullopt);
  lock.lock();
  std::erase(sleepers_, &word);
  return {};
}

}  // namespace hawser::os

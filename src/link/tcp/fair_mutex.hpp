#pragma once

#include <atomic>
#include <mutex>

#include "os/mutex.hpp"

namespace hawser::link::tcp {

/// A mutex that a thread cannot take twice in a row while another waits. With a plain one, a program that
/// goes from one long system call straight into the next would shut the service thread out.
class FairMutex {
 public:
  void lock() {
    if (waiting_.load(std::memory_order_relaxed) != 0 || !held_.try_lock()) [[unlikely]]
      lock_in_turn();
  }
  void unlock() { held_.unlock(); }

 private:
  [[gnu::noinline]] void lock_in_turn() {
    waiting_.fetch_add(1, std::memory_order_relaxed);
    const std::lock_guard next_in_line(turnstile_);
    held_.lock();
    waiting_.fetch_sub(1, std::memory_order_relaxed);
  }

  os::Mutex held_;
  os::Mutex turnstile_;
  std::atomic<unsigned> waiting_{0};
};

}  // namespace hawser::link::tcp

#pragma once

#include <atomic>
#include <mutex>

namespace hawser::link::tcp {

/// A mutex that a thread cannot take twice in a row while another waits. With a plain one, a program that
/// goes from one long system call straight into the next would shut the service thread out.
class FairMutex {
 public:
  void lock() {
    if (waiting_.load(std::memory_order_relaxed) == 0 && held_.try_lock()) return;
    waiting_.fetch_add(1, std::memory_order_relaxed);
    const std::lock_guard next_in_line(turnstile_);
    held_.lock();
    waiting_.fetch_sub(1, std::memory_order_relaxed);
  }
  void unlock() { held_.unlock(); }

 private:
  std::mutex held_;
  std::mutex turnstile_;
  std::atomic<unsigned> waiting_{0};
};

}  // namespace hawser::link::tcp

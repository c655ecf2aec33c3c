#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include <hawser/error.hpp>

#include "os/fork.hpp"

namespace hawser::core {

/// What has befallen a connection. Any thread reads and adds to it; nothing is ever taken back.
class Status {
 public:
  enum Flag : unsigned {
    failed = 1,       ///< The link is dead. What arrived before can still be read.
    halted = 2,       ///< This end gave up, and every call fails at once.
    peer_closed = 4,  ///< The peer said goodbye.
    closing = 8,
    closed = 16,    ///< The link is gone.
    parted = 32,    ///< Our close has succeeded, so what befalls the link from then on is no error.
    detached = 64,  ///< The service thread finishes the close, and the program's calls are refused.
    any = 127,
  };

  // Pairs with the release in `set`: whoever sees `failed` also sees the records that came before.
  bool has(unsigned flags) const { return (flags_.load(std::memory_order_acquire) & flags) != 0; }
  bool inherited() const { return birth_.inherited(); }
  void set(unsigned flags) { flags_.fetch_or(flags, std::memory_order_release); }

  /// Keeps the first cause, but the cause of a halt replaces that of a dead link. True if this one is kept.
  bool fail(const Error& error, bool halt) {
    const std::lock_guard lock(mutex_);
    if (has(halt ? halted : failed)) return false;
    cause_ = error;
    set(halt ? failed | halted : failed);
    return true;
  }

  /// Only once `failed`.
  Error cause() const {
    const std::lock_guard lock(mutex_);
    return *cause_;
  }

 private:
  std::atomic<unsigned> flags_{0};
  os::Birth birth_;
  mutable std::mutex mutex_;
  std::optional<Error> cause_;
};

}  // namespace hawser::core

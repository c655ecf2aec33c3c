#pragma once

// Ping-pong by writing into the peer's memory. As in qperf, the first and last byte of a message name its
// sender, and the receiver watches them.

#include <sched.h>

#include <atomic>

#include <hawser/waiter.hpp>

#include "perf/measure/payloads.hpp"

namespace hawser::cli::perf {

class Markers {
 public:
  /// `landing` is where the peer writes, and holds at least one byte.
  Markers(Bytes landing, Side side, Payloads& payloads) noexcept
      : landing_(landing),
        ours_(side == Side::client ? client_marker : server_marker),
        theirs_(side == Side::client ? server_marker : client_marker),
        payloads_(payloads) {
    mark(landing_);
  }

  void prepare(Bytes message) noexcept {
    payloads_.prepare(middle_of(message));
    mark(message);
  }

  /// Polls for a few microseconds, and takes the peer's message if it comes.
  bool take() {
    for (int turn = 0; turn < 256; ++turn, relax()) {
      if (!is_theirs(landing_.span().back()) || !is_theirs(landing_.span().front())) continue;
      if (payloads_.verifying()) verify();
      mark(landing_);
      return true;
    }
    // Whatever delivers the message may need this very CPU.
    sched_yield();
    return false;
  }

 private:
  static constexpr std::byte client_marker{0x55};
  static constexpr std::byte server_marker{0xaa};

  static Bytes middle_of(Bytes message) noexcept {
    return message.size() > 2 ? message.after(1).first(message.size() - 2) : Bytes();
  }
  void mark(Bytes message) const noexcept { message.span().front() = message.span().back() = ours_; }
  // Acquiring keeps our reads of the rest of the message behind this one.
  bool is_theirs(std::byte& place) const noexcept {
    return std::atomic_ref(place).load(std::memory_order_acquire) == theirs_;
  }

  // The bytes of a write need not land in order, so the middle gets a moment to follow.
  void verify() {
    const Bytes middle = middle_of(landing_);
    const Clock::time_point end = Clock::now() + std::chrono::milliseconds(500);
    while (!payloads_.is_next(middle) && Clock::now() < end) sched_yield();
    payloads_.inspect(middle);
  }

  Bytes landing_;
  std::byte ours_;
  std::byte theirs_;
  Payloads& payloads_;
};

}  // namespace hawser::cli::perf

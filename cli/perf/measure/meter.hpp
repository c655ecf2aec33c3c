#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "perf/measure/histogram.hpp"
#include "perf/settings.hpp"

namespace hawser::cli::perf {

enum class Phase : std::uint8_t { warming, measuring, closing, draining, over };

/// Each counts messages or operations.
enum class Counter : std::uint8_t {
  sent,
  received,
  peer_sent,
  peer_received,
  send_errors,
  receive_errors,
  unanswered,  ///< Pings that were lost, or whose answer was.

  verified,
};

class Tally {
 public:
  static constexpr std::size_t size = static_cast<std::size_t>(Counter::verified) + 1;

  std::uint64_t& operator[](Counter counter) noexcept { return counts_[static_cast<std::size_t>(counter)]; }
  std::uint64_t operator[](Counter counter) const noexcept {
    return counts_[static_cast<std::size_t>(counter)];
  }
  std::uint64_t arrivals() const noexcept {
    return (*this)[Counter::received] + (*this)[Counter::peer_received];
  }
  friend bool operator==(const Tally&, const Tally&) = default;

 private:
  std::array<std::uint64_t, size> counts_{};
};

/// All that a measuring loop shares with the thread that times it. The loop reads a flag and bumps counters
/// on a cache line that nobody else touches more than a few times a second, so it reads no clock and takes
/// no lock. Nothing is published through these atomics, hence the relaxed order throughout.
class alignas(128) Meter {
 public:
  bool sending() const noexcept { return phase() < Phase::draining; }
  bool receiving() const noexcept { return phase() < Phase::over; }

  void count(Counter counter, std::uint64_t more = 1) noexcept {
    auto& count = counts_[static_cast<std::size_t>(counter)];
    count.store(count.load(std::memory_order_relaxed) + more, std::memory_order_relaxed);
  }
  /// Records a round trip, or a whole one-sided operation.
  void time(Duration taken) noexcept {
    if (phase() == Phase::measuring) trips_.add(taken.count());
  }
  void note_batch(std::size_t completions) noexcept {
    largest_batch_ = std::max(largest_batch_, completions);
  }

  Phase phase() const noexcept { return phase_.load(std::memory_order_relaxed); }
  void enter(Phase phase) noexcept { phase_.store(phase, std::memory_order_relaxed); }
  void add_to(Tally& tally) const noexcept {
    for (std::size_t i = 0; i < Tally::size; ++i) {
      tally[static_cast<Counter>(i)] += counts_[i].load(std::memory_order_relaxed);
    }
  }

  /// These two are for the loop itself until it has ended.
  const Histogram& trips() const noexcept { return trips_; }
  std::size_t largest_batch() const noexcept { return largest_batch_; }

 private:
  std::atomic<Phase> phase_ = Phase::warming;
  std::array<std::atomic<std::uint64_t>, Tally::size> counts_{};
  std::size_t largest_batch_ = 0;
  Histogram trips_;
};

/// One side's end of one data connection.
class Lane {
 public:
  virtual ~Lane() = default;

  /// Moves messages, on a thread of its own, for as long as `meter` says or until its share is done.
  virtual void run() = 0;
  /// Follows `run` on its thread at the end of a test, and lets the peer's `run` return too.
  virtual void drain() {}
  /// Makes `run` return from a wait that a signal does not end. It is called from another thread.
  virtual void interrupt() noexcept {}
  /// Ends the connection in good order, once the results have been exchanged.
  virtual void finish() {}

  /// For the tests that should need no copy: payload bytes that passed through a window after all.
  virtual std::optional<std::uint64_t> bytes_copied() const { return std::nullopt; }

  Meter meter;
};

}  // namespace hawser::cli::perf

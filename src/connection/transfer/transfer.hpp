#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "connection/transfer/notice.hpp"
#include "memory/lease.hpp"

namespace hawser::core {

/// The end of something that runs under `Control`'s lock, for a thread that waits outside it.
class Outcome {
 public:
  // Pairs with the release in `set`: whoever sees it known sees the result, and the bytes that were moved.
  bool known() const { return known_.load(std::memory_order_acquire); }
  const Result<std::uint64_t>& result() const { return result_; }
  void set(Result<std::uint64_t> result) {
    result_ = std::move(result);
    known_.store(true, std::memory_order_release);
  }

 private:
  Result<std::uint64_t> result_ = 0;
  std::atomic<bool> known_{false};
};

/// Gets, puts or one atomic operation that end together.
struct Transfer {
  struct Span {
    Target target;
    std::uint64_t offset = 0;
    Bytes local;
    memory::Region* region = nullptr;  ///< Null for ordinary memory.
    memory::Hold hold;
  };

  void add(const Target& target, std::uint64_t offset, const Buffer& local) {
    spans.push_back({target, offset, local.bytes(), memory::Inside::region(local), memory::Hold(local)});
    size += local.size();
  }

  link::Verb verb = link::Verb::get;
  std::vector<Span> spans;
  std::uint64_t size = 0;
  std::uint64_t operand = 0;
  std::uint64_t desired = 0;
  /// A dead key only ends this transfer, with `Errc::withdrawn`.
  bool may_be_withdrawn = false;
  /// Called once, after the spans have been let go.
  std::function<void(const Transfer&)> when_ended;

  Outcome outcome;
  std::uint64_t old_value = 0;
  std::uint64_t bytes_relayed = 0;

  // The initiator's own.
  std::uint64_t serial = 0;  // Of the user's transfers, which messages must wait for; else 0.
  std::size_t next_span = 0;
  std::uint64_t issued_of_span = 0;
  std::uint64_t bytes_issued = 0;
  unsigned in_flight = 0;
  bool queued = false;
  bool abandoned = false;
};

}  // namespace hawser::core

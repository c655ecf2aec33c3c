#pragma once

#include <optional>

#include "connection/transfer/context.hpp"
#include "connection/transfer/transfer.hpp"
#include "os/counter.hpp"

namespace hawser::core {

/// Keeps messages behind the remote operations that were started before them, without making a sender wait:
/// it puts a fence in the data lane, and the receiver stops there until told that those have settled.
class Fences {
 public:
  Fences(Context& context, link::Outlet& data) : context_(context), data_(data) {}

  // Any thread may call these three. The acquires make what the operations did visible.
  std::uint64_t started() const { return started_.load(std::memory_order_acquire); }
  std::uint64_t settled() const { return settled_.load(std::memory_order_acquire); }
  std::uint64_t settled_at_peer() const { return settled_at_peer_.load(std::memory_order_acquire); }

  void note_started(Transfer& transfer);
  void note_ended(const Transfer& transfer);
  void note_settled_at_peer(std::uint64_t serial);
  /// Tells the peer when everything up to `serial` has settled.
  void announce(std::uint64_t serial);
  /// Ends the data lane, which its sender no longer uses, once everything up to `serial` has settled.
  void end_after(std::uint64_t serial);
  /// The link is dead, and may be gone.
  void stop() { broken_ = true; }
  /// Whether a transfer that was to change the peer's memory failed.
  bool lost_a_write() const { return lost_a_write_; }

 private:
  void review();

  Context& context_;
  link::Outlet& data_;
  std::atomic<std::uint64_t> started_{os::first_count};
  std::atomic<std::uint64_t> settled_{os::first_count};
  std::atomic<std::uint64_t> settled_at_peer_{os::first_count};
  std::deque<bool> ended_;  // For each transfer after the last that has settled.
  std::deque<std::uint64_t> to_announce_;
  std::optional<std::uint64_t> end_after_;
  bool broken_ = false;
  bool lost_a_write_ = false;
};

}  // namespace hawser::core

#pragma once

#include <cstdint>
#include <optional>

#include "link/rdma/end.hpp"
#include "link/rdma/notice.hpp"
#include "os/counter.hpp"

namespace hawser::link::rdma {

/// Keeps receives posted for the peer's notices. They are posted again whether or not the program reads, so
/// unread data never holds up the other lane or the other direction.
class ReceiveQueue {
 public:
  /// The id of every receive. A failed completion has nothing else to tell it by.
  static constexpr std::uint64_t request_id = 0;

  /// Posts the whole queue, before the peer can send.
  static Result<void> fill(const End& end);
  explicit ReceiveQueue(const End& end) : end_(end) {}

  /// The notice in the oldest receive, or nothing if the peer sent something else.
  std::optional<Notice> take(const verbs::Completion& completion);
  /// Posts used receives again, once there are enough to be worth a call, and says how many.
  Result<std::uint32_t> replenish();

 private:
  const End& end_;
  std::uint64_t taken_ = os::first_count;
  std::uint64_t replaced_ = os::first_count;
};

}  // namespace hawser::link::rdma

#pragma once

#include <array>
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
  explicit ReceiveQueue(const End& end);
  ReceiveQueue(const ReceiveQueue&) = delete;
  ReceiveQueue& operator=(const ReceiveQueue&) = delete;

  /// Due for each completion.
  void use_one() { ++used_; }
  /// The notice in the receive that was used last, or nothing if the peer sent something else.
  std::optional<Notice> notice_in(const verbs::Completion& completion) const;
  /// Whether enough are used up to be worth a call.
  bool runs_low() const { return used_ >= batch_; }
  /// Posts a batch of them again, and says how many.
  Result<std::uint32_t> replenish();

 private:
  static constexpr std::uint32_t longest_chain = 32;

  std::size_t word_of(std::uint64_t serial) const;
  Result<void> post(std::uint32_t count);

  const End& end_;
  const std::uint32_t batch_;
  std::uint32_t used_ = 0;
  std::uint64_t oldest_used_ = os::first_count;  // Its serial.
  // Linked once. A shorter chain is the tail of it.
  std::array<ibv_recv_wr, longest_chain> chain_{};
  std::array<verbs::Slice, longest_chain> rooms_{};
};

}  // namespace hawser::link::rdma

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "link/rdma/end.hpp"
#include "os/counter.hpp"

namespace hawser::link::rdma {

/// Gathers requests into chains, and counts send slots. Hardware frees a slot only when its completion or a
/// later one is polled, so one request in every few is signalled. A request's id is its serial.
class SendQueue {
 public:
  explicit SendQueue(const End& end)
      : end_(end),
        inline_size_(end.queue_pair.limits().max_inline_data),
        signal_every_(std::min(end.depth / 4, 32U)) {}

  std::uint64_t free_slots() const { return end_.depth - (added_ - retired_); }
  /// One more is left for a probe, so that a flood cannot starve it.
  bool has_slots(std::uint64_t count) const { return free_slots() > count; }
  /// Whether a completion is sure to come.
  bool awaits_completion() const { return signalled_ > retired_; }
  std::uint64_t posted() const { return posted_.get(); }
  bool fits_inline(const verbs::Slice& bytes) const {
    return bytes.length != 0 && bytes.length <= inline_size_;
  }

  /// Registered memory that holds `value` for the request that is added next.
  template <class Word>
  verbs::Slice stage(Word value) {
    const std::size_t offset = end_.rings.spare_word(added_ % end_.depth);
    std::memcpy(&end_.rings.outbound.bytes()[offset], &value, sizeof value);
    return end_.rings.outbound.slice(offset, sizeof value);
  }

  /// Needs a free slot. Gives the request's id.
  std::uint64_t add(const verbs::SendRequest& request) {
    if (length_ == chain_.size()) post_chain();
    verbs::SendRequest& newest = chain_[length_++] = request;
    newest.id(++added_);
    if (added_ - signalled_ >= signal_every_ || (newest.native().send_flags & IBV_SEND_SIGNALED) != 0)
      signal_last();
    return added_;
  }

  /// How many requests may follow a `post` before one must be signalled.
  std::uint64_t unsignalled_slots() const { return signal_every_ - 1 - (added_ - signalled_); }
  /// Uses one of those for a request that the caller posts at once. Gives its id.
  std::uint64_t take_slot() {
    posted_.add();
    return ++added_;
  }

  /// Asks for a completion of the newest request, unless it has been posted.
  void signal_last() {
    if (length_ == 0) return;
    chain_[length_ - 1].signalled();
    signalled_ = added_;
  }

  /// Rings the doorbell for what was added. A failure is final.
  const Result<void>& post() {
    if (length_ != 0) post_chain();
    return outcome_;
  }

  // Soft-iWARP may complete a write ahead of an earlier read.
  void retire(std::uint64_t id) { retired_ = std::max(retired_, id); }

 private:
  void post_chain() {
    if (outcome_) outcome_ = end_.queue_pair.post({chain_.data(), length_});
    posted_.add(std::exchange(length_, 0));
  }

  const End& end_;
  const std::uint32_t inline_size_;
  const std::uint32_t signal_every_;
  std::uint64_t added_ = os::first_count;
  std::uint64_t signalled_ = os::first_count;
  std::uint64_t retired_ = os::first_count;
  os::Counter posted_;
  Result<void> outcome_;
  std::size_t length_ = 0;
  std::array<verbs::SendRequest, 8> chain_;
};

}  // namespace hawser::link::rdma

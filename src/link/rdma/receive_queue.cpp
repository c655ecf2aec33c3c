#include "link/rdma/receive_queue.hpp"

#include <algorithm>
#include <cstring>

#include "os/try.hpp"
#include "verbs/data_path.hpp"

namespace hawser::link::rdma {

Result<void> ReceiveQueue::fill(const End& end) {
  ReceiveQueue queue(end);
  for (queue.used_ = end.depth; queue.used_ != 0;)
    HAWSER_TRY(queue.post(std::min(queue.used_, longest_chain)));
  return {};
}

ReceiveQueue::ReceiveQueue(const End& end) : end_(end), batch_(std::min(longest_chain, end.depth / 4)) {
  for (std::size_t index = 0; index < longest_chain; ++index) {
    chain_[index] = {.wr_id = request_id,
                     .next = index + 1 < longest_chain ? &chain_[index + 1] : nullptr,
                     .sg_list = &rooms_[index],
                     .num_sge = end.has_immediates() ? 0 : 1};
  }
}

// Receives complete in order, so the nth always has the same word. The send queue has the first `depth`.
std::size_t ReceiveQueue::word_of(std::uint64_t serial) const {
  return end_.rings.spare_word(end_.depth + serial % end_.depth);
}

std::optional<Notice> ReceiveQueue::notice_in(const verbs::Completion& completion) const {
  std::optional<std::uint32_t> word = completion.immediate();
  if (!end_.has_immediates() && completion.byte_len == sizeof(std::uint32_t)) {
    std::memcpy(&word.emplace(), &end_.rings.outbound.bytes()[word_of(oldest_used_ + used_ - 1)],
                sizeof(std::uint32_t));
  }
  return word ? std::optional(Notice::decode(*word)) : std::nullopt;
}

Result<void> ReceiveQueue::post(std::uint32_t count) {
  const std::size_t first = longest_chain - count;
  for (std::size_t index = 0; !end_.has_immediates() && index < count; ++index)
    rooms_[first + index] = end_.rings.outbound.slice(word_of(oldest_used_ + index), sizeof(std::uint32_t));
  oldest_used_ += count;
  used_ -= count;
  Result<void> outcome;
  verbs::detail::post_linked(end_.queue_pair.native(), chain_[first],
                             [&](const Error& error) { outcome = error; });
  return outcome;
}

Result<std::uint32_t> ReceiveQueue::replenish() {
  const std::uint32_t count = std::min(used_, longest_chain);
  HAWSER_TRY(post(count));
  return count;
}

}  // namespace hawser::link::rdma

#include "link/rdma/receive_queue.hpp"

#include <array>
#include <cstring>

#include "os/try.hpp"

namespace hawser::link::rdma {
namespace {

constexpr std::uint32_t longest_chain = 16;

// Receives complete in order, so the nth always has the same word. The send queue has the first `depth`.
std::size_t word_of(const End& end, std::uint64_t serial) {
  return end.rings.spare_word(end.depth + serial % end.depth);
}

Result<void> post(const End& end, std::uint64_t from, std::uint64_t to) {
  std::array<verbs::ReceiveRequest, longest_chain> chain;
  while (from < to) {
    std::size_t count = 0;
    for (; count < longest_chain && from < to; ++count, ++from) {
      const std::size_t room = end.has_immediates() ? 0 : sizeof(std::uint32_t);
      chain[count] = verbs::ReceiveRequest(end.rings.outbound.slice(word_of(end, from), room))
                         .id(ReceiveQueue::request_id);
    }
    HAWSER_TRY(end.queue_pair.post({chain.data(), count}));
  }
  return {};
}

}  // namespace

Result<void> ReceiveQueue::fill(const End& end) {
  return post(end, os::first_count, os::first_count + end.depth);
}

std::optional<Notice> ReceiveQueue::take(const verbs::Completion& completion) {
  const std::uint64_t serial = taken_++;
  std::optional<std::uint32_t> word = completion.immediate();
  if (!end_.has_immediates() && completion.byte_len == sizeof(std::uint32_t)) {
    std::memcpy(&word.emplace(), &end_.rings.outbound.bytes()[word_of(end_, serial)], sizeof(std::uint32_t));
  }
  return word ? std::optional(Notice::decode(*word)) : std::nullopt;
}

Result<std::uint32_t> ReceiveQueue::replenish() {
  if (taken_ - replaced_ < std::min(longest_chain, end_.depth / 4)) return 0U;
  HAWSER_TRY(post(end_, replaced_, taken_));
  return static_cast<std::uint32_t>(taken_ - std::exchange(replaced_, taken_));
}

}  // namespace hawser::link::rdma

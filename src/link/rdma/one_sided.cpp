#include "link/rdma/one_sided.hpp"

#include <cstring>
#include <utility>

namespace hawser::link::rdma {
namespace {

// Fills 400 Gb/s over a round trip of 160 us, and bounds what a record or a probe waits behind.
constexpr std::size_t most_bytes_in_flight = 8 << 20;
// Beside this many bytes a completion costs nothing, and it lets the next operation start sooner.
constexpr std::size_t worth_a_completion = 128 << 10;

}  // namespace

// The other half of the queue stays for the rings.
bool OneSided::has_room() {
  awaits_room_ = stopped_ || operations_.size() >= end_.depth / 2 ||
                 bytes_in_flight_ >= most_bytes_in_flight || !queue_.has_slots(1);
  owes_notice_ = awaits_room_;
  return !awaits_room_;
}

void OneSided::add(verbs::SendRequest request, verbs::Slice local, std::byte* old_value) {
  const bool writes = request.native().opcode == IBV_WR_RDMA_WRITE;
  const std::uint64_t id = queue_.add(request.inlined(writes && queue_.fits_inline(local)));
  (writes ? last_write_ : last_read_) = id;
  operations_.push_back({id, local, old_value});
  bytes_in_flight_ += local.length;
  if (local.length >= worth_a_completion || (!writes && !end_.has_immediates())) queue_.signal_last();
}

std::uint64_t OneSided::queue_chore(const verbs::SendRequest& request) {
  chores_waiting_.push_back(request);
  return chores_done_ + chores_posted_.size() + chores_waiting_.size();
}

// Records need a slot as much as chores do, so none passes a chore that is left waiting.
void OneSided::pump() {
  // Only operations are left in the chain between pumps.
  queue_.signal_last();
  for (; !chores_waiting_.empty() && queue_.has_slots(1); chores_waiting_.pop_front()) {
    chores_posted_.push_back(queue_.add(chores_waiting_.front()));
  }
}

bool OneSided::complete(const verbs::Completion& completion) {
  const std::uint64_t id = completion.id();
  bool awaited = std::exchange(owes_notice_, false) || completion.opcode == IBV_WC_LOCAL_INV;
  for (; !chores_posted_.empty() && chores_posted_.front() <= id; chores_posted_.pop_front()) ++chores_done_;
  if (!end_.has_immediates() && completion.opcode != IBV_WC_RDMA_READ) return awaited;
  proved_ = id;
  for (; !operations_.empty() && operations_.front().id <= id; operations_.pop_front()) {
    const Operation& oldest = operations_.front();
    if (oldest.old_value != nullptr)
      std::memcpy(oldest.old_value, reinterpret_cast<const void*>(oldest.local.addr), oldest.local.length);
    bytes_in_flight_ -= oldest.local.length;
    ++finished_;
    awaited = true;
  }
  return awaited;
}

// Soft-iWARP may complete a write ahead of an earlier read, so there only the read's own completion counts.
void OneSided::note_ended(std::uint64_t id) {
  ended_ = std::max(ended_, id);
  if (end_.has_immediates() || id == last_read_) read_ended_ = id;
}

}  // namespace hawser::link::rdma

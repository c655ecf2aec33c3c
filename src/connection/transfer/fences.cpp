#include "connection/transfer/fences.hpp"

namespace hawser::core {

void Fences::note_started(Transfer& transfer) {
  transfer.serial = started() + 1;
  ended_.push_back(false);
  started_.store(transfer.serial, std::memory_order_release);
}

void Fences::note_ended(const Transfer& transfer) {
  if (!transfer.outcome.result() && !transfer.abandoned) {
    broken_ = true;
    lost_a_write_ |= transfer.verb != link::Verb::get;
  }
  std::uint64_t serial = settled();
  ended_[transfer.serial - serial - 1] = true;
  for (; !ended_.empty() && ended_.front(); ended_.pop_front()) ++serial;
  settled_.store(serial, std::memory_order_release);
  review();
}

void Fences::note_settled_at_peer(std::uint64_t serial) {
  settled_at_peer_.store(std::max(serial, settled_at_peer()), std::memory_order_release);
  context_.wake();
}

void Fences::announce(std::uint64_t serial) {
  to_announce_.push_back(serial);
  review();
}

void Fences::end_after(std::uint64_t serial) {
  end_after_ = serial;
  review();
}

void Fences::review() {
  if (broken_) return;
  if (!to_announce_.empty() && to_announce_.front() <= settled()) {
    while (!to_announce_.empty() && to_announce_.front() <= settled()) to_announce_.pop_front();
    context_.outbox.post({Kind::settled, settled()});
  }
  if (end_after_ && *end_after_ <= settled()) {
    end_after_.reset();
    data_.commit(0, link::Mark::end, false);
  }
}

}  // namespace hawser::core

#include "outbox.hpp"

namespace rdma_drv {
namespace {

constexpr std::size_t bookkeeping = 128;  // Of a queued packet, so that empty ones are bounded too.

}  // namespace

Outbox::Outbox(ErlDrvPort port, hawser::Connection& connection) : port_(port), connection_(connection) {
  place_holder();
}

hawser::Result<void> Outbox::admits(std::uint64_t size) {
  if (failure_) return *failure_;
  if (size <= connection_.peer_max_message()) return {};
  return hawser::Error(hawser::Errc::message_too_large, "the packet is larger than the peer's max_message");
}

void Outbox::send(ErlIOVec& packet, hawser::More hold) {
  // A larger one may be left half sent, and must then be resumed from memory that we hold.
  if (!empty() || failure_ || packet.size > connection_.max_in_place()) return queue(packet);
  const auto parts = gather(packet.iov, packet.size);
  const auto outcome = parts.size() == 1 ? connection_.send(parts.front(), hawser::one_turn, hold)
                                         : connection_.send(parts, hawser::one_turn, hold);
  if (outcome) {
    sent_.add(packet.size);
  } else if (outcome.is(hawser::Errc::would_block)) {
    queue(packet);
  } else {
    fail(outcome.error());
  }
}

void Outbox::queue(ErlIOVec& packet) {
  if (failure_) return;
  if (packet.size > 0) {
    if (bytes_ == 0) driver_deq(port_, 1);
    driver_enqv(port_, &packet, 0);
  }
  sizes_.push_back(packet.size);
  bytes_ += packet.size;
  update_busy();
}

Effort Outbox::drain() {
  Effort effort;
  while (!empty() && !effort.exhausted()) {
    if (!std::exchange(parts_are_the_front_, true)) {
      int count = 0;
      gather(driver_peekq(port_, &count), sizes_.front());
    }
    const auto outcome = connection_.send_some({}, parts_, progress_, hawser::one_turn,
                                               queued() > 1 ? hawser::more : hawser::More::no);
    if (!outcome) {
      if (!effort.note_wait(outcome.error())) fail(outcome.error());
      break;
    }
    effort.add(sizes_.front());
    pop();
  }
  update_busy();
  return effort;
}

void Outbox::fail(const hawser::Error& error) {
  // The peer must not wait for what was dropped. If the peer itself has gone, its last packets stay readable.
  if (error != hawser::Errc::broken_pipe && error != hawser::Errc::connection_reset) connection_.abort();
  failure_ = error;
  release();
  place_holder();
}

void Outbox::release() {
  driver_deq(port_, driver_sizeq(port_));
  sizes_.clear();
  bytes_ = 0;
  update_busy();
}

std::span<const hawser::ConstBytes> Outbox::gather(const SysIOVec* vector, std::size_t size) {
  parts_.clear();
  for (; size > 0; size -= vector->iov_len, ++vector) {
    if (vector->iov_len > 0) parts_.emplace_back(vector->iov_base, vector->iov_len);
  }
  return parts_;
}

void Outbox::pop() {
  const std::size_t size = sizes_.front();
  sizes_.pop_front();
  parts_are_the_front_ = false;
  sent_.add(size);
  if (size == 0) return;
  driver_deq(port_, size);
  bytes_ -= size;
  if (bytes_ == 0) place_holder();
}

void Outbox::place_holder() {
  char byte = 0;
  driver_enq(port_, &byte, 1);
}

void Outbox::update_busy() {
  const bool busy = bytes_ + queued() * bookkeeping > (busy_ ? watermarks_.low : watermarks_.high);
  if (std::exchange(busy_, busy) != busy) set_busy_port(port_, busy ? 1 : 0);
}

}  // namespace rdma_drv

#pragma once

#include <endian.h>
#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include <hawser/verbs/route.hpp>

namespace hawser::verbs {

/// Local bytes with their key, from `MemoryRegion::slice`. An empty one makes a request of no bytes.
using Slice = ibv_sge;

/// Bytes that need no registration because the request is `inlined`.
inline Slice unregistered(std::span<const std::byte> bytes) noexcept {
  return {reinterpret_cast<std::uintptr_t>(bytes.data()), static_cast<std::uint32_t>(bytes.size()), 0};
}

/// A place in a peer's memory, with the key that opens it.
struct RemoteAddress {
  std::uint64_t address = 0;
  std::uint32_t key = 0;

  RemoteAddress operator+(std::uint64_t offset) const noexcept { return {address + offset, key}; }
};

/// What requests to send and to receive have in common. They can be copied, and posted any number of times.
template <class Self, class Native>
class Request {
 public:
  /// Comes back as the completion's `id`.
  Self& id(std::uint64_t value) noexcept {
    native_.wr_id = value;
    return static_cast<Self&>(*this);
  }
  /// Uses several slices in place of the one. The list must last until the request is posted.
  Self& slices(std::span<Slice> list) noexcept {
    list_ = list;
    return static_cast<Self&>(*this);
  }
  Native& native() noexcept { return native_; }

 protected:
  explicit Request(Slice local) noexcept : slice_(local) {}

 private:
  friend class QueuePair;

  // Some devices read a length of 0 as 2 GiB, and some read the list even when it is empty.
  Native* link(Native* next) noexcept {
    native_.next = next;
    native_.sg_list = list_.empty() ? &slice_ : list_.data();
    native_.num_sge = list_.empty() ? int{slice_.length != 0} : static_cast<int>(list_.size());
    return &native_;
  }

  Native native_{};
  Slice slice_;
  std::span<Slice> list_;
};

class ReceiveRequest : public Request<ReceiveRequest, ibv_recv_wr> {
 public:
  /// With no room, it can still take the immediate data of a write.
  ReceiveRequest() noexcept : Request({}) {}
  explicit ReceiveRequest(Slice room) noexcept : Request(room) {}
};

/// One operation for the send queue. It gives no completion unless it is `signalled` or fails.
class SendRequest : public Request<SendRequest, ibv_send_wr> {
 public:
  SendRequest() noexcept : SendRequest(IBV_WR_SEND, {}) {}

  static SendRequest send(Slice from) noexcept { return {IBV_WR_SEND, from}; }
  static SendRequest write(Slice from, RemoteAddress to) noexcept {
    return rdma(IBV_WR_RDMA_WRITE, from, to);
  }
  /// On iWARP, `to` must be in a region that allows remote writes.
  static SendRequest read(Slice to, RemoteAddress from) noexcept { return rdma(IBV_WR_RDMA_READ, to, from); }
  /// `word` is 8-aligned, and the 8 bytes of `old` get what it held.
  static SendRequest fetch_add(Slice old, RemoteAddress word, std::uint64_t addend) noexcept {
    return atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, old, word, addend, 0);
  }
  static SendRequest compare_swap(Slice old, RemoteAddress word, std::uint64_t expected,
                                  std::uint64_t desired) noexcept {
    return atomic(IBV_WR_ATOMIC_CMP_AND_SWP, old, word, expected, desired);
  }
  /// Closes one of our own memory windows.
  static SendRequest invalidate(std::uint32_t key) noexcept {
    SendRequest request(IBV_WR_LOCAL_INV, {});
    request.native().invalidate_rkey = key;
    return request;
  }

  SendRequest& signalled(bool on = true) noexcept { return flag(IBV_SEND_SIGNALED, on); }
  /// The bytes are copied as the request is posted, up to the queue pair's `max_inline_data`.
  SendRequest& inlined(bool on = true) noexcept { return flag(IBV_SEND_INLINE, on); }
  /// Starts only when earlier reads and atomics have finished.
  SendRequest& fenced(bool on = true) noexcept { return flag(IBV_SEND_FENCE, on); }
  /// For a send or a write: uses up a receive at the peer, whose completion carries `value`. Not on iWARP.
  SendRequest& immediate(std::uint32_t value) noexcept {
    if (native().opcode == IBV_WR_SEND) native().opcode = IBV_WR_SEND_WITH_IMM;
    if (native().opcode == IBV_WR_RDMA_WRITE) native().opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    native().imm_data = htobe32(value);
    return *this;
  }
  /// Addresses a datagram. Keep `peer` until the request has completed.
  SendRequest& to(const AddressHandle& peer, std::uint32_t queue_pair, std::uint32_t queue_key) noexcept {
    native().wr.ud = {peer.native(), queue_pair, queue_key};
    return *this;
  }

 private:
  SendRequest(ibv_wr_opcode opcode, Slice local) noexcept : Request(local) { native().opcode = opcode; }

  static SendRequest rdma(ibv_wr_opcode opcode, Slice local, RemoteAddress remote) noexcept {
    SendRequest request(opcode, local);
    request.native().wr.rdma = {remote.address, remote.key};
    return request;
  }
  static SendRequest atomic(ibv_wr_opcode opcode, Slice old, RemoteAddress word, std::uint64_t operand,
                            std::uint64_t swap) noexcept {
    SendRequest request(opcode, old);
    request.native().wr.atomic = {word.address, operand, swap, word.key};
    return request;
  }
  SendRequest& flag(unsigned bit, bool on) noexcept {
    native().send_flags = on ? native().send_flags | bit : native().send_flags & ~bit;
    return *this;
  }
};

}  // namespace hawser::verbs

#pragma once

#include <endian.h>

#include <cstdint>

#include "link/rdma/lane.hpp"
#include "link/rdma/send_queue.hpp"
#include "verbs/data_path.hpp"

namespace hawser::link::rdma {

/// An unsignalled write, with a notice, from a ring to the peer's. It is built once, and each use changes
/// only what differs.
class LoneWrite {
 public:
  LoneWrite(const End& end, const Ring& ring, SendQueue& queue)
      : queue_(queue),
        pair_(end.queue_pair.native()),
        bytes_(end.rings.outbound.slice(ring.start, 0)),
        from_(bytes_.addr),
        to_((end.peer.inbound + ring.start).address),
        request_(verbs::SendRequest::write({}, end.peer.inbound).immediate(0).native()) {
    request_.sg_list = &bytes_;
    request_.num_sge = 1;
  }
  LoneWrite(const LoneWrite&) = delete;
  LoneWrite& operator=(const LoneWrite&) = delete;

  /// Needs one of the queue's `unsignalled_slots`.
  [[gnu::always_inline]] void post(std::size_t offset, const Notice& notice, auto fail) {
    bytes_.addr = from_ + offset;
    bytes_.length = notice.length;
    request_.wr.rdma.remote_addr = to_ + offset;
    request_.imm_data = htobe32(notice.encode());
    request_.send_flags = queue_.fits_inline(bytes_) ? unsigned{IBV_SEND_INLINE} : 0;
    request_.wr_id = queue_.take_slot();
    verbs::detail::post_linked(pair_, request_, fail);
  }

 private:
  SendQueue& queue_;
  ibv_qp* const pair_;
  verbs::Slice bytes_;
  const std::uint64_t from_;
  const std::uint64_t to_;
  ibv_send_wr request_;
};

}  // namespace hawser::link::rdma

#pragma once

#include "perf/session.hpp"
#include "perf/workloads/rdma/rdma.hpp"

namespace hawser::cli::perf::rdma {

/// How a lane uses its memory and its queues. Both sides work out the same slots.
///
/// Normally every message uses one buffer. Where each must be checked, it has a slot of its own among the
/// incoming or the outgoing ones, and fewer are in flight than there are slots.
struct Layout {
  /// Credit messages that can be on their way, each of which needs a receive.
  static constexpr std::uint32_t most_credit_messages = 4;

  Layout(const Session& session, Variant variant, bool iwarp);

  std::size_t incoming(std::uint64_t number) const noexcept { return number % slots * stride + header; }
  std::size_t outgoing(std::uint64_t number) const noexcept { return outgoing_start + incoming(number); }
  std::size_t size() const noexcept { return outgoing_start + slots * stride; }

  std::uint32_t receive_queue_depth() const noexcept {
    return receives + (credits ? most_credit_messages : 0);
  }
  std::uint32_t send_queue_depth() const noexcept {
    return (announce_by_send ? 2 : 1) * sends + (credits ? most_credit_messages : 0);
  }

  std::size_t message;
  std::size_t header;  ///< Room before a datagram.
  std::size_t stride;
  std::uint32_t slots = 1;
  std::size_t outgoing_start = 0;
  /// Messages that may be in flight, and that there are receives for.
  std::uint32_t sends;
  std::uint32_t receives;

  /// iWARP has no immediate data, so an empty send follows each write.
  bool announce_by_send;
  /// There a send that finds no receive ends the connection, so the receiver grants room, in empty sends.
  bool credits;
};

}  // namespace hawser::cli::perf::rdma

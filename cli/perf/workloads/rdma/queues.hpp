#pragma once

#include "perf/workloads/rdma/choice.hpp"
#include "perf/workloads/rdma/layout.hpp"

namespace hawser::cli::perf::rdma {

inline constexpr std::uint32_t queue_key = 0x11111111;

/// A connected queue pair, with its memory and its completion queue.
class Queues {
 public:
  /// Sets them up together with the peer, in the steps of qperf's protocol.
  Queues(Session& session, Variant variant);

  /// Lets the peer's connection manager see an orderly end.
  void disconnect(Side side);

 private:
  Choice choice_;

 public:
  Layout layout;
  // The queue pair goes before the memory that it may still be writing.
  verbs::MemoryRegion memory;
  verbs::CompletionQueue completions;
  verbs::AddressHandle peer_handle;
  verbs::QueuePair pair;

  verbs::RemoteAddress peer_memory;
  std::uint32_t peer_pair = 0;
  /// With `layout.credits`, how many messages the peer has room for.
  std::uint32_t peer_receives = 0;

 private:
  struct Node;

  void create(const Session& session, Variant variant);
  void connect_by_hand(Session& session, Variant variant);
  void connect_to_listener(Session& session, Variant variant);
  void accept_request(Session& session, Variant variant);
  void adopt_port_of_id();
  verbs::CmParameters cm_parameters(const Session& session) const;
  Node exchange(Control& control, Node ours);

  verbs::ProtectionDomain domain_;
  std::uint8_t reads_in_ = 1;
  std::uint8_t reads_out_ = 1;
  verbs::CmChannel events_;
  verbs::CmId id_;
};

}  // namespace hawser::cli::perf::rdma

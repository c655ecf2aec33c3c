#include "link/rdma/direct.hpp"

#include <algorithm>

#include "link/rdma/receive_queue.hpp"
#include "os/try.hpp"

namespace hawser::link::rdma {

Result<void> connect_directly(End& end, const Settings& settings) {
  const Pairing::Side& remote = end.pairing.remote;
  HAWSER_LET(route, verbs::Route::between(end.port, remote.port.lid, remote.gid));
  // Packets must come from the very GID that the peer aims at.
  const auto source = std::ranges::find(end.port.gids, end.pairing.local.gid, &verbs::GidEntry::gid);
  if (source == end.port.gids.end()) {
    return Error(Errc::no_device, end.port.name() + " has no GID " + end.pairing.local.gid.to_string());
  }
  route.source_gid_index = source->index;
  route.traffic_class = settings.type_of_service.value_or(0);

  HAWSER_TRY(end.queue_pair.initialize(end.port));
  HAWSER_TRY(ReceiveQueue::fill(end));
  return end.queue_pair.connect({.route = route,
                                 .queue_pair = end.peer.queue_pair,
                                 .mtu = end.pairing.mtu(),
                                 .receive_sequence = end.peer.sequence,
                                 .send_sequence = end.sequence,
                                 .reads_in = end.reads,
                                 .reads_out = end.reads,
                                 .ack_timeout = ack_timeout,
                                 .retries = retries});
}

}  // namespace hawser::link::rdma

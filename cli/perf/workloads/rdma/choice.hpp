#pragma once

#include <hawser/verbs.hpp>

#include "perf/session.hpp"
#include "perf/workloads/rdma/rdma.hpp"

namespace hawser::cli::perf::rdma {

/// How the two sides will reach each other.
struct Choice {
  verbs::Port port;
  bool use_cm = false;
  /// With the connection manager: where the server listens, without the port.
  Address server;
  /// Without it, between two of our own programs: the GIDs at both ends.
  std::optional<verbs::GidEntry> gid;
  verbs::Gid peer_gid;
};

/// Picks a port, agrees with the peer on addresses, and fits the session's MTU and message size to the path.
/// Throws `not_supported`, with the reason, for a test that the device cannot run.
Choice choose(Session& session, Variant variant);

/// The route to a peer, with the user's service level, rate and path bits.
verbs::Route route_to(const Choice& choice, const Settings& settings, std::uint16_t peer_lid);

/// The port's LID with the user's path bits.
std::uint16_t lid_of(const verbs::Port& port, const Settings& settings);

}  // namespace hawser::cli::perf::rdma

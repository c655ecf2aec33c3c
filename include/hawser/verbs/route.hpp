#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include <hawser/result.hpp>
#include <hawser/verbs/domain.hpp>
#include <hawser/verbs/handle.hpp>
#include <hawser/verbs/port.hpp>

namespace hawser::verbs {

/// How packets get from a local port to a remote one.
struct Route {
  std::uint8_t port = 1;
  std::uint16_t lid = 0;  ///< The peer's, on InfiniBand.
  bool global = false;    ///< Whether packets carry the two GIDs. RoCE needs it.
  Gid gid;                ///< The peer's.
  std::uint8_t source_gid_index = 0;
  std::uint8_t hop_limit = 64;
  std::uint8_t traffic_class = 0;
  std::uint8_t service_level = 0;
  std::uint8_t source_path_bits = 0;
  ibv_rate static_rate = IBV_RATE_MAX;

  /// By LID within an InfiniBand subnet. Otherwise by GID, from the best local GID of the same kind.
  static Result<Route> between(const Port& local, std::uint16_t peer_lid, const Gid& peer_gid = {});
  ibv_ah_attr native() const noexcept;
};

/// A route in the form that datagrams need.
class AddressHandle : public Handle<ibv_ah> {
 public:
  static Result<AddressHandle> create(const ProtectionDomain& domain, const Route& route);
};

}  // namespace hawser::verbs

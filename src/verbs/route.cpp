#include <fmt/format.h>

#include <algorithm>

#include <hawser/verbs/route.hpp>

#include "os/try.hpp"
#include "verbs/ownership.hpp"

namespace hawser::verbs {
namespace {

struct AddressState : detail::State {
  ProtectionDomain domain;
};

std::ptrdiff_t common_prefix(const Gid& left, const Gid& right) {
  return std::ranges::mismatch(left.bytes, right.bytes).in1 - left.bytes.begin();
}

}  // namespace

Result<Route> Route::between(const Port& local, std::uint16_t peer_lid, const Gid& peer_gid) {
  Route route{.port = local.number, .lid = peer_lid, .gid = peer_gid};
  if (local.fabric == Fabric::iwarp) {
    return Error(Errc::not_supported,
                 local.name() + " is iWARP, which connects only through the connection manager");
  }
  if (local.fabric == Fabric::infiniband) {
    constexpr std::ptrdiff_t subnet_prefix_size = 8;
    const bool other_subnet = peer_gid != Gid{} && !local.gids.empty() &&
                              common_prefix(local.gids.front().gid, peer_gid) < subnet_prefix_size;
    route.global = other_subnet || (local.attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
    if (!route.global) return route;
  }
  if (peer_gid == Gid{}) {
    return Error(Errc::invalid_argument, local.name() + " needs the peer's GID; a LID is not enough");
  }
  // Among the GIDs of the best RoCE version, the one nearest to the peer's is likeliest to be on its VLAN.
  const GidEntry* source = nullptr;
  for (const GidEntry& entry : local.gids) {
    const bool same_kind =
        entry.gid.is_ipv4() == peer_gid.is_ipv4() && entry.gid.is_link_local() == peer_gid.is_link_local();
    if (local.fabric == Fabric::roce && !same_kind) continue;
    if (source == nullptr || (entry.type == source->type &&
                              common_prefix(entry.gid, peer_gid) > common_prefix(source->gid, peer_gid))) {
      source = &entry;
    }
  }
  if (source == nullptr) {
    return Error(Errc::no_transport,
                 fmt::format("{} has no GID of the same kind as {}", local.name(), peer_gid.to_string()));
  }
  route.global = true;
  route.source_gid_index = source->index;
  return route;
}

ibv_ah_attr Route::native() const noexcept {
  ibv_ah_attr attributes{.dlid = lid,
                         .sl = service_level,
                         .src_path_bits = source_path_bits,
                         .static_rate = static_cast<std::uint8_t>(static_rate),
                         .is_global = global,
                         .port_num = port};
  if (global) {
    attributes.grh = {.sgid_index = source_gid_index, .hop_limit = hop_limit, .traffic_class = traffic_class};
    std::ranges::copy(gid.bytes, attributes.grh.dgid.raw);
  }
  return attributes;
}

Result<AddressHandle> AddressHandle::create(const ProtectionDomain& domain, const Route& route) {
  HAWSER_TRY(detail::usable(domain));
  ibv_ah_attr attributes = route.native();
  ibv_ah* handle = ibv_create_ah(domain.native(), &attributes);
  if (handle == nullptr) return Error::from_errno("cannot create an address handle");
  return detail::Ownership::make<AddressHandle>(handle, new AddressState{{}, domain}, ibv_destroy_ah);
}

}  // namespace hawser::verbs

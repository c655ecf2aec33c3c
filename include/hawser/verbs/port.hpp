#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <hawser/address.hpp>
#include <hawser/result.hpp>

namespace hawser::verbs {

enum class Fabric : std::uint8_t { infiniband, roce, iwarp };

/// "InfiniBand", "RoCE" or "iWARP".
std::string_view to_string(Fabric fabric) noexcept;

/// A port's global address. On RoCE it is an IPv6 or IPv4-mapped address.
struct Gid {
  std::array<std::uint8_t, 16> bytes{};

  bool is_ipv4() const noexcept;
  bool is_link_local() const noexcept;
  /// "fe80::2:c903:1" or "::ffff:10.0.0.7".
  std::string to_string() const;
  friend bool operator==(const Gid&, const Gid&) noexcept = default;
};

/// A row of a port's GID table.
struct GidEntry {
  Gid gid;
  std::uint8_t index = 0;
  ibv_gid_type type = IBV_GID_TYPE_IB;
  std::string interface;  ///< Empty on InfiniBand.
};

/// What a port was like when it was asked.
struct Port {
  std::string device;
  std::uint8_t number = 0;
  Fabric fabric = Fabric::infiniband;
  ibv_port_attr attributes{};
  /// Best first: RoCE v2 before v1, and IPv4 before global IPv6 before link-local.
  std::vector<GidEntry> gids;
  /// Where the partition table has the default key, or else another with full membership.
  std::uint16_t partition_index = 0;
  /// The network interfaces on this port (VLANs and IPoIB too), and their addresses.
  std::vector<std::string> interfaces;
  std::vector<Address> addresses;

  /// "mlx5_0:1".
  std::string name() const;
  bool active() const noexcept { return attributes.state == IBV_PORT_ACTIVE; }
  /// "active", "down", "initializing" and so on.
  std::string_view state() const noexcept;
  std::uint32_t mtu() const noexcept { return 128U << attributes.active_mtu; }
  /// The nominal rate of all lanes together, or 0 if unknown.
  std::uint64_t bits_per_second() const noexcept;
};

/// Every port of every device that can be opened. With no device the list is empty; if there are devices
/// and none opens, the error says why.
Result<std::vector<Port>> ports();

/// The port that has this local IP address.
Result<Port> port_for(const Address& address);

/// Takes "mlx5_0:2"; "mlx5_0", which means its first active port; and "", which means the fastest active one.
Result<Port> find_port(std::string_view name);

}  // namespace hawser::verbs

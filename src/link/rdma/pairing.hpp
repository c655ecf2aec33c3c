#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <hawser/verbs/port.hpp>

#include "link/setup.hpp"

// What the hello says of each end's ports, and which pairs of them are worth trying.

namespace hawser::link::rdma {

struct PortSummary {
  static PortSummary of(const verbs::Port& port);
  static std::optional<PortSummary> decode(const os::Fields& fields);
  os::Fields encode() const;

  std::string name;  ///< As in "mlx5_0:1".
  verbs::Fabric fabric{};
  std::uint64_t bits_per_second = 0;
  std::uint32_t mtu = 0;
  std::uint16_t lid = 0;
  std::vector<verbs::Gid> gids;
  std::vector<Address> addresses;
};

struct Description {
  static Result<Description> of(const Settings& settings);
  static Description decode(const os::Fields& fields);
  os::Fields encode() const;

  std::vector<PortSummary> ports;
  std::size_t window = 0;
  bool has_cm = false;
  std::string remote_device;
};

/// The active ports that `settings.device` allows, or why there are none.
Result<std::vector<verbs::Port>> usable_ports(const Settings& settings);

/// Whether "mlx5_0", "mlx5_0:1" or "" takes in this port.
bool selects(std::string_view device, std::string_view port_name);

/// One way to try: two ports, with an address each for the connection manager, or else a GID each.
struct Pairing {
  struct Side {
    PortSummary port;
    Address address;
    verbs::Gid gid;
  };
  Side local;
  Side remote;

  bool uses_cm() const { return !local.address.empty(); }
  std::uint32_t mtu() const { return std::min(local.port.mtu, remote.port.mtu); }
  std::uint64_t bits_per_second() const {
    return std::min(local.port.bits_per_second, remote.port.bits_per_second);
  }
  std::string to_string() const;
};

/// Fastest first; among equals, those likeliest to be on one network. Never empty.
Result<std::vector<Pairing>> rank_pairings(const Description& local, const Description& remote,
                                           const Meeting& meeting);

}  // namespace hawser::link::rdma

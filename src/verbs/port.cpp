#include <arpa/inet.h>
#include <fmt/ranges.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <span>

#include <hawser/text.hpp>
#include <hawser/verbs/device.hpp>
#include <hawser/verbs/port.hpp>

#include "os/strings.hpp"
#include "os/try.hpp"
#include "verbs/ownership.hpp"

namespace hawser::verbs {
namespace {

Result<std::vector<GidEntry>> query_gids(const Device& device, const Port& port) {
  // One call reads every port's table, and fails unless there is room for all their valid rows.
  std::vector<ibv_gid_entry> rows(std::max(port.attributes.gid_tbl_len, 1) *
                                  device.attributes().phys_port_cnt);
  const ssize_t count = ibv_query_gid_table(device.native(), rows.data(), rows.size(), 0);
  if (count < 0) return Error::from_errno("cannot read the GIDs of " + port.name(), static_cast<int>(-count));
  std::vector<GidEntry> gids;
  for (const ibv_gid_entry& row : std::span(rows.data(), count)) {
    if (row.port_num != port.number || row.gid_index > UINT8_MAX) continue;
    std::array<char, IF_NAMESIZE> interface {};
    if (row.ndev_ifindex != 0) if_indextoname(row.ndev_ifindex, interface.data());
    gids.push_back({{std::to_array(row.gid.raw)},
                    static_cast<std::uint8_t>(row.gid_index),
                    static_cast<ibv_gid_type>(row.gid_type),
                    interface.data()});
  }
  if (port.fabric == Fabric::roce) {
    std::ranges::stable_sort(gids, {}, [](const GidEntry& entry) {
      return std::tuple(entry.type != IBV_GID_TYPE_ROCE_V2, !entry.gid.is_ipv4(), entry.gid.is_link_local());
    });
  }
  return gids;
}

std::uint16_t best_partition(const Device& device, const Port& port) {
  constexpr std::uint16_t full_member = 0x8000;
  constexpr std::uint16_t default_key = 0xffff;
  std::optional<std::uint16_t> best;
  for (std::uint16_t index = 0; index < port.attributes.pkey_tbl_len; ++index) {
    __be16 key = 0;
    if (ibv_query_pkey(device.native(), port.number, index, &key) != 0) break;
    if (be16toh(key) == default_key) return index;
    if (!best && be16toh(key) > full_member) best = index;
  }
  return best.value_or(0);
}

// An IPoIB interface's 20-byte hardware address ends with the GUID of its port, as that port's GIDs do.
bool is_ipoib_on(const sockaddr* link, const Port& port) {
  constexpr std::size_t guid_size = 8;
  constexpr std::size_t guid_offset = offsetof(sockaddr_ll, sll_addr) + 20 - guid_size;
  if (link->sa_family != AF_PACKET) return false;
  if (reinterpret_cast<const sockaddr_ll*>(link)->sll_hatype != ARPHRD_INFINIBAND) return false;
  return std::ranges::any_of(port.gids, [link](const GidEntry& entry) {
    return std::memcmp(reinterpret_cast<const char*>(link) + guid_offset, &entry.gid.bytes[8], guid_size) ==
           0;
  });
}

Result<void> add_addresses(Port& port) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return Error::from_errno("cannot list network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  const auto known = [&](std::string_view name) { return std::ranges::count(port.interfaces, name) != 0; };
  for (const GidEntry& entry : port.gids) {
    if (!entry.interface.empty() && !known(entry.interface)) port.interfaces.push_back(entry.interface);
  }
  // Links are listed before addresses.
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    if (is_ipoib_on(entry->ifa_addr, port)) port.interfaces.emplace_back(entry->ifa_name);
    const std::string_view label = entry->ifa_name;  // "eth0:1" is a second address of eth0.
    const Address address(entry->ifa_addr);
    if (!address.empty() && known(label.substr(0, label.find(':')))) port.addresses.push_back(address);
  }
  return {};
}

Error no_such_port(std::string_view wanted, const std::vector<Port>& all) {
  std::vector<std::string> known;
  known.reserve(all.size());
  for (const Port& port : all) known.push_back(fmt::format("{} ({})", port.name(), port.state()));
  if (known.empty()) known.emplace_back("no RDMA device");
  return {Errc::no_device, fmt::format("{}; this machine has {}", wanted, fmt::join(known, ", "))};
}

}  // namespace

std::string_view to_string(Fabric fabric) noexcept {
  return fabric == Fabric::infiniband ? "InfiniBand" : fabric == Fabric::roce ? "RoCE" : "iWARP";
}

bool Gid::is_ipv4() const noexcept {
  constexpr std::array<std::uint8_t, 12> mapped{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  return std::equal(mapped.begin(), mapped.end(), bytes.begin());
}

bool Gid::is_link_local() const noexcept { return bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80; }

std::string Gid::to_string() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

std::string Port::name() const { return fmt::format("{}:{}", device, number); }

std::string_view Port::state() const noexcept {
  constexpr std::array names{"unknown", "down", "initializing", "armed", "active", "deferring errors"};
  return names[attributes.state < names.size() ? attributes.state : 0];
}

std::uint64_t Port::bits_per_second() const noexcept {
  // Both attributes are a single bit. The speeds are SDR, DDR, QDR, FDR10, FDR, EDR, HDR and NDR.
  constexpr std::array<std::uint64_t, 9> megabits{0, 2500, 5000, 10000, 10000, 14000, 25000, 50000, 100000};
  constexpr std::array<std::uint64_t, 9> lanes{0, 1, 4, 8, 12, 2};
  return megabits[std::bit_width(attributes.active_speed)] * lanes[std::bit_width(attributes.active_width)] *
         1'000'000;
}

Result<Port> Device::port(std::uint8_t number) const {
  HAWSER_TRY(detail::usable(*this));
  Port port{name(), number};
  if (number == 0 || number > attributes().phys_port_cnt) {
    return Error(Errc::no_device, fmt::format("there is no port {}; the ports of {} are 1 to {}", port.name(),
                                              name(), attributes().phys_port_cnt));
  }
  if (const int failure = ibv_query_port(native(), number, &port.attributes); failure != 0) {
    return Error::from_errno("cannot query " + port.name(), failure);
  }
  if (port.attributes.link_layer == IBV_LINK_LAYER_ETHERNET) port.fabric = Fabric::roce;
  if (is_iwarp()) port.fabric = Fabric::iwarp;
  HAWSER_LET(gids, query_gids(*this, port));
  port.gids = std::move(gids);
  if (port.fabric == Fabric::infiniband) port.partition_index = best_partition(*this, port);
  HAWSER_TRY(add_addresses(port));
  return port;
}

Result<std::vector<Port>> Device::ports() const {
  HAWSER_TRY(detail::usable(*this));
  std::vector<Port> all;
  for (unsigned number = 1; number <= attributes().phys_port_cnt; ++number) {
    HAWSER_LET(one, port(static_cast<std::uint8_t>(number)));
    all.push_back(std::move(one));
  }
  return all;
}

Result<std::vector<Port>> ports() {
  HAWSER_LET(names, Device::names());
  std::vector<Port> all;
  std::optional<Error> failure;
  for (const std::string& name : names) {
    const auto device = Device::open(name);
    const auto found = device ? device->ports() : device.error();
    if (found) all.insert(all.end(), found->begin(), found->end());
    if (!found && !failure) failure = found.error();
  }
  if (all.empty() && failure) return *failure;
  return all;
}

Result<Port> port_for(const Address& address) {
  HAWSER_LET(all, ports());
  for (Port& port : all) {
    if (std::ranges::count(port.addresses, address.with_port(0)) != 0) return std::move(port);
  }
  return no_such_port("no RDMA port has the address " + address.ip(), all);
}

Result<Port> find_port(std::string_view name) {
  HAWSER_LET(all, ports());
  const std::string wanted = os::folded(name);
  const Port* best = nullptr;
  const auto merit = [&](const Port& port) {
    return std::pair(port.active(), wanted.empty() ? port.bits_per_second() : 0);
  };
  for (const Port& port : all) {
    const bool matches = wanted.empty()
                             ? port.active()
                             : wanted == os::folded(port.device) || wanted == os::folded(port.name());
    if (matches && (best == nullptr || merit(port) > merit(*best))) best = &port;
  }
  if (best != nullptr) return *best;
  return no_such_port(wanted.empty() ? "no RDMA port is active"
                                     : fmt::format("there is no RDMA port \"{}\"", printable(name)),
                      all);
}

}  // namespace hawser::verbs

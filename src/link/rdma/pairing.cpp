#include "link/rdma/pairing.hpp"

#include <arpa/inet.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include <hawser/text.hpp>

#include "link/rdma/devices.hpp"
#include "os/strings.hpp"
#include "os/try.hpp"

namespace hawser::link::rdma {
namespace {

enum class PortTag { name = 1, fabric, rate, mtu, lid, gid, address };
enum class DescriptionTag { port = 1, window, has_cm, remote_device };

// These bound the hello, and the work that a peer's hello can cause.
constexpr std::size_t max_ports = 32;
constexpr std::size_t max_addresses = 8;
constexpr std::size_t max_name = 80;
constexpr std::size_t max_pairings = 32;

template <class T>
std::vector<T> first(std::size_t count, std::vector<T> all) {
  if (all.size() > count) all.erase(all.begin() + static_cast<std::ptrdiff_t>(count), all.end());
  return all;
}

/// A RoCE GID is an IP address, so one measure of nearness serves both.
verbs::Gid as_gid(const Address& address) {
  verbs::Gid gid;
  inet_pton(AF_INET6, (address.is_ipv6() ? address.ip() : "::ffff:" + address.ip()).c_str(),
            gid.bytes.data());
  return gid;
}

/// Leading bits in common, up to a subnet's usual 24 or 64: beyond that they say nothing. Negative where the
/// two cannot talk.
int nearness(const verbs::Gid& left, const verbs::Gid& right) {
  if (left.is_ipv4() != right.is_ipv4() || left.is_link_local() != right.is_link_local()) return -1;
  if (left.is_link_local()) return 0;
  int bits = 0;
  for (std::size_t index = left.is_ipv4() ? 12 : 0; index < left.bytes.size() && bits % 8 == 0; ++index) {
    const int equal = std::countl_zero(static_cast<std::uint8_t>(left.bytes[index] ^ right.bytes[index]));
    bits += equal;
    if (equal == 0) break;
  }
  return 1 + (left.is_ipv4() ? std::min(bits, 24) * 64 / 24 : std::min(bits, 64));
}

struct Ranked {
  Pairing pairing;
  int merit;
};

void keep_better(std::optional<Ranked>& best, const Pairing::Side& local, const Pairing::Side& remote,
                 int merit) {
  if (merit >= 0 && (!best || merit > best->merit)) best = Ranked{{local, remote}, merit};
}

/// The best pair of addresses of one family. The addresses that carried the hello are known to meet.
std::optional<Ranked> by_address(const PortSummary& local, const PortSummary& remote, bool ipv6,
                                 const Meeting& meeting) {
  constexpr int dialled = 100;
  std::optional<Ranked> best;
  for (const Address& from : local.addresses) {
    for (const Address& to : remote.addresses) {
      if (from.is_ipv6() != ipv6 || to.is_ipv6() != ipv6) continue;
      const int known = int{from == meeting.local.with_port(0)} + int{to == meeting.peer.with_port(0)};
      keep_better(best, {local, from}, {remote, to},
                  1 + nearness(as_gid(from), as_gid(to)) + dialled * known);
    }
  }
  return best;
}

std::optional<Ranked> by_gid(const PortSummary& local, const PortSummary& remote) {
  std::optional<Ranked> best;
  for (const verbs::Gid& from : local.gids) {
    for (const verbs::Gid& to : remote.gids) {
      keep_better(best, {local, {}, from}, {remote, {}, to},
                  local.fabric == verbs::Fabric::roce ? nearness(from, to) : 0);
    }
  }
  return best;
}

std::string list(const std::vector<PortSummary>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const PortSummary& port : ports)
    names.push_back(fmt::format("{} ({})", port.name, to_string(port.fabric)));
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

PortSummary PortSummary::of(const verbs::Port& port) {
  PortSummary summary{port.name(), port.fabric, port.bits_per_second(), port.mtu(), port.attributes.lid};
  for (const verbs::GidEntry& entry : first(max_addresses, port.gids)) {
    if (entry.type == port.gids.front().type) summary.gids.push_back(entry.gid);
  }
  // A link-local IPv6 address means nothing without the peer's own interface; its GID serves instead.
  std::ranges::copy_if(port.addresses, std::back_inserter(summary.addresses),
                       [](const Address& address) { return !address.is_ipv6() || !address.is_link_local(); });
  summary.addresses = first(max_addresses, summary.addresses);
  return summary;
}

os::Fields PortSummary::encode() const {
  os::Fields fields;
  fields.add_text(PortTag::name, name).add_number(PortTag::fabric, static_cast<unsigned>(fabric));
  fields.add_number(PortTag::rate, bits_per_second)
      .add_number(PortTag::mtu, mtu)
      .add_number(PortTag::lid, lid);
  for (const verbs::Gid& gid : gids)
    fields.add_text(PortTag::gid, std::string(gid.bytes.begin(), gid.bytes.end()));
  for (const Address& address : addresses) fields.add_text(PortTag::address, address.ip());
  return fields;
}

std::optional<PortSummary> PortSummary::decode(const os::Fields& fields) {
  const auto kind = fields.number(PortTag::fabric);
  if (!kind || *kind > static_cast<unsigned>(verbs::Fabric::iwarp)) return std::nullopt;
  PortSummary summary{printable(fields.text(PortTag::name).value_or("").substr(0, max_name)),
                      static_cast<verbs::Fabric>(*kind), fields.number(PortTag::rate).value_or(0),
                      static_cast<std::uint32_t>(fields.number(PortTag::mtu).value_or(0)),
                      static_cast<std::uint16_t>(fields.number(PortTag::lid).value_or(0))};
  for (const std::string& bytes : first(max_addresses, fields.all(PortTag::gid))) {
    if (bytes.size() == sizeof(verbs::Gid))
      std::ranges::copy(bytes, summary.gids.emplace_back().bytes.begin());
  }
  for (const std::string& text : first(max_addresses, fields.all(PortTag::address))) {
    if (const auto address = Address::from_ip(text)) summary.addresses.push_back(*address);
  }
  return summary;
}

Result<Description> Description::of(const Settings& settings) {
  HAWSER_LET(usable, usable_ports(settings));
  Description description{{}, settings.window.value_or(default_window), false, settings.remote_device};
  for (const verbs::Port& port : first(max_ports, usable)) description.ports.push_back(PortSummary::of(port));
  const auto has_address = [](const PortSummary& port) { return !port.addresses.empty(); };
  if (!settings.rdma_cm || std::ranges::none_of(description.ports, has_address)) return description;
  const auto channel = shared_cm_channel();
  if (!channel && is_shortage(channel.error())) return channel.error();
  description.has_cm = channel.has_value();
  return description;
}

os::Fields Description::encode() const {
  os::Fields fields;
  for (const PortSummary& port : ports) fields.add_fields(DescriptionTag::port, port.encode());
  fields.add_number(DescriptionTag::window, window).add_number(DescriptionTag::has_cm, has_cm ? 1 : 0);
  return fields.add_text(DescriptionTag::remote_device, remote_device);
}

Description Description::decode(const os::Fields& fields) {
  Description description{
      {},
      std::clamp<std::size_t>(fields.number(DescriptionTag::window).value_or(0), min_window, max_window),
      fields.number(DescriptionTag::has_cm) == 1,
      printable(fields.text(DescriptionTag::remote_device).value_or("").substr(0, max_name))};
  for (std::string& encoded : first(max_ports, fields.all(DescriptionTag::port))) {
    if (auto port = PortSummary::decode(os::Fields(std::move(encoded))))
      description.ports.push_back(std::move(*port));
  }
  return description;
}

bool selects(std::string_view device, std::string_view port_name) {
  const std::string wanted = os::folded(device);
  const std::string name = os::folded(port_name);
  return wanted.empty() || wanted == name || wanted == name.substr(0, name.rfind(':'));
}

Result<std::vector<verbs::Port>> usable_ports(const Settings& settings) {
  HAWSER_LET(all, local_ports());
  std::vector<verbs::Port> usable;
  std::vector<std::string> states;
  for (const verbs::Port& port : all) {
    if (port.active() && selects(settings.device, port.name())) usable.push_back(port);
    states.push_back(fmt::format("{} is {}", port.name(), port.state()));
  }
  if (!usable.empty()) return usable;
  const std::string named =
      settings.device.empty() ? "" : fmt::format(" called \"{}\"", printable(settings.device));
  return Error(Errc::no_device,
               fmt::format("there is no active RDMA port{}: {}", named, fmt::join(states, ", ")));
}

std::string Pairing::to_string() const {
  const std::string via = uses_cm() ? remote.address.ip()
                          : local.port.fabric == verbs::Fabric::infiniband
                              ? fmt::format("LID {}", remote.port.lid)
                              : "GID " + remote.gid.to_string();
  return fmt::format("{} to {} at {}", local.port.name, remote.port.name, via);
}

Result<std::vector<Pairing>> rank_pairings(const Description& local, const Description& remote,
                                           const Meeting& meeting) {
  std::vector<Ranked> ranked;
  for (const PortSummary& from : local.ports) {
    for (const PortSummary& to : remote.ports) {
      if (from.fabric != to.fabric || !selects(remote.remote_device, from.name) ||
          !selects(local.remote_device, to.name))
        continue;
      const std::size_t before = ranked.size();
      for (const bool ipv6 : {false, true}) {
        auto way = local.has_cm && remote.has_cm ? by_address(from, to, ipv6, meeting) : std::nullopt;
        if (way) ranked.push_back(std::move(*way));
      }
      // InfiniBand works even where IPoIB does not. On RoCE the GIDs would only repeat the addresses.
      const bool direct = from.fabric == verbs::Fabric::infiniband ||
                          (from.fabric == verbs::Fabric::roce && ranked.size() == before);
      if (auto way = direct ? by_gid(from, to) : std::nullopt) ranked.push_back(std::move(*way));
    }
  }
  if (ranked.empty()) {
    const std::string& wanted = local.remote_device.empty() ? remote.remote_device : local.remote_device;
    return Error(
        Errc::no_transport,
        fmt::format(
            "no two RDMA ports share a fabric and a kind of address{}{}: here {}; at the peer {}",
            wanted.empty() ? "" : fmt::format(" and match the remote device \"{}\"", printable(wanted)),
            local.has_cm && remote.has_cm ? "" : " without the connection manager", list(local.ports),
            list(remote.ports)));
  }
  std::ranges::stable_sort(ranked, std::greater(), [](const Ranked& way) {
    return std::pair(way.pairing.bits_per_second(), way.merit);
  });
  std::vector<Pairing> pairings;
  for (Ranked& way : first(max_pairings, std::move(ranked))) pairings.push_back(std::move(way.pairing));
  return pairings;
}

}  // namespace hawser::link::rdma

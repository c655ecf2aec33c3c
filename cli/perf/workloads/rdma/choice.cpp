#include "perf/workloads/rdma/choice.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include <hawser/text.hpp>

#include "common/failure.hpp"
#include "perf/options/values.hpp"

namespace hawser::cli::perf::rdma {
namespace {

using verbs::Fabric;
using verbs::GidEntry;
using verbs::Port;

constexpr std::uint64_t qperf_mtu = 2048;
constexpr std::size_t most_gids = 32;

/// The user's port; else the one that has `address`, since the user dialled that network; else the fastest.
Port pick_port(const Settings& settings, const Address& address) {
  const char* from_environment = std::getenv("HAWSER_DEVICE");
  const std::string name =
      !settings.id.empty() || from_environment == nullptr ? settings.id : from_environment;
  if (name.empty() && !address.empty()) {
    if (auto dialled = verbs::port_for(address.with_port(0)); dialled && dialled->active()) return *dialled;
  }
  Port port = verbs::find_port(name).value();
  if (!port.active()) fail(Errc::no_device, "{} is {}", port.name(), port.state());
  return port;
}

void check_abilities(const Session& session, const Port& port, Variant variant) {
  const std::string_view test = session.test.name;
  if (port.fabric == Fabric::iwarp && variant.service != Service::rc) {
    fail(Errc::not_supported, "{} cannot run {}: iWARP has only reliable connections", port.device, test);
  }
  if (variant.is_atomic() && !verbs::Device::open(port.device).value().has_atomics()) {
    fail(Errc::not_supported, "{} cannot run {}: it has no atomic operations", port.device, test);
  }
  if (session.extended) return;
  if (port.fabric != Fabric::infiniband && session.settings.use_cm == 0) {
    fail(Errc::not_supported, "qperf addresses by LID, which {} lacks: {}use hawser perf at both ends",
         to_string(port.fabric), variant.service == Service::rc ? "give -cm1, or " : "");
  }
  const bool floods = session.test.flow == Flow::to_server || session.test.flow == Flow::both_ways;
  if (port.fabric == Fabric::iwarp && (floods || variant.operation == Operation::write)) {
    fail(Errc::not_supported, "qperf's {} needs {}, which iWARP lacks: use hawser perf at both ends", test,
         variant.operation == Operation::write ? "immediate data" : "a receiver that can hold a sender back");
  }
}

/// An address at which the port's connection manager can be reached, if it has any.
Address address_of(const Port& port, const Address& preferred) {
  const auto rank = [&](const Address& address) {
    return std::tuple(address != preferred.with_port(0), address.is_link_local(), address.is_ipv6());
  };
  const auto best = std::ranges::min_element(port.addresses, {}, rank);
  return best == port.addresses.end() ? Address() : *best;
}

std::vector<GidEntry> candidate_gids(const Port& port, const Settings& settings, const Address& preferred) {
  std::vector<GidEntry> gids = port.gids;
  if (settings.given.has(Parameter::gid_index)) {
    std::erase_if(gids, [&](const GidEntry& entry) { return entry.index != settings.gid_index; });
    if (gids.empty())
      fail(Errc::invalid_argument, "{} has no GID at index {}", port.name(), settings.gid_index);
  }
  // The control connection shows that this address is reachable, which one on another VLAN may not be.
  std::ranges::stable_partition(gids, [&](const GidEntry& entry) {
    return Address::from_ip(entry.gid.to_string()).value_or({}) == preferred.with_port(0);
  });
  gids.resize(std::min(gids.size(), most_gids));
  return gids;
}

void put_gids(Note& note, const std::vector<GidEntry>& gids) {
  for (std::size_t i = 0; i < gids.size(); ++i) {
    const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(gids[i].gid.bytes);
    note.set(fmt::format("gid{}.high", i), be64toh(halves[0]))
        .set(fmt::format("gid{}.low", i), be64toh(halves[1]));
    note.set(fmt::format("gid{}.type", i), gids[i].type);
  }
}

std::vector<GidEntry> take_gids(const Note& note) {
  std::vector<GidEntry> gids;
  for (std::size_t i = 0; i < most_gids && note.has(fmt::format("gid{}.type", i)); ++i) {
    const std::array halves{htobe64(note.number(fmt::format("gid{}.high", i))),
                            htobe64(note.number(fmt::format("gid{}.low", i)))};
    const std::uint64_t type =
        std::min<std::uint64_t>(note.number(fmt::format("gid{}.type", i)), IBV_GID_TYPE_ROCE_V2);
    gids.push_back({std::bit_cast<verbs::Gid>(halves), 0, static_cast<ibv_gid_type>(type)});
  }
  return gids;
}

/// Both sides find the same pair: the client's first GID that the server has one of the same kind for.
void pair_gids(Choice& choice, Side side, const std::vector<GidEntry>& ours,
               const std::vector<GidEntry>& theirs) {
  const auto kind = [](const GidEntry& entry) {
    return std::tuple(entry.type, entry.gid.is_ipv4(), entry.gid.is_link_local());
  };
  const bool client = side == Side::client;
  for (const GidEntry& clients : client ? ours : theirs) {
    for (const GidEntry& servers : client ? theirs : ours) {
      if (kind(clients) != kind(servers)) continue;
      choice.gid = client ? clients : servers;
      choice.peer_gid = (client ? servers : clients).gid;
      return;
    }
  }
  if (choice.port.fabric == Fabric::infiniband) return;
  fail(Errc::no_transport, "{} and the peer's port have no GIDs of the same kind; hawser devices lists them",
       choice.port.name());
}

void fit_sizes(Session& session, Variant variant, std::uint64_t path_mtu) {
  Settings& settings = session.settings;
  if (session.extended && !settings.given.has(Parameter::mtu_size)) settings.mtu_size = path_mtu;
  if (!std::has_single_bit(settings.mtu_size) || settings.mtu_size < 256 || settings.mtu_size > 4096) {
    fail(Errc::invalid_argument, "bad MTU: {}; must be 256/512/1K/2K/4K", settings.mtu_size);
  }
  if (settings.mtu_size > path_mtu) {
    fail(Errc::invalid_argument, "an MTU of {} is more than the ports' {}", settings.mtu_size, path_mtu);
  }
  if (variant.service != Service::ud || settings.msg_size <= path_mtu) return;
  if (!session.extended || settings.given.has(Parameter::msg_size)) {
    fail(Errc::message_too_large, "a UD message is at most one MTU, here {} bytes: {} given", path_mtu,
         settings.msg_size);
  }
  settings.msg_size = path_mtu;
}

/// qperf's connection manager listens on IPv4 alone, and a loopback address names no device.
Address qperf_cm_address(const Session& session, const Port& port) {
  const Address& dialled =
      session.is_client() ? session.control.peer_address() : session.control.local_address();
  if (!dialled.is_ipv6() && !dialled.is_loopback()) return dialled;
  if (!session.is_client()) return Address::from_ip("0.0.0.0").value();
  if (dialled.is_loopback()) return address_of(port, {});
  const std::vector<Address> all = Endpoint{session.server_name, 0}.resolve().value();
  const auto ipv4 = std::ranges::find(all, false, &Address::is_ipv6);
  if (ipv4 == all.end()) fail(Errc::not_supported, "qperf's connection manager needs an IPv4 address");
  return *ipv4;
}

Choice choose_with_qperf(Session& session, Variant variant) {
  const bool use_cm = session.settings.use_cm != 0;
  Choice choice{pick_port(session.settings, use_cm ? session.control.local_address() : Address()), use_cm};
  check_abilities(session, choice.port, variant);
  if (use_cm) {
    choice.server = qperf_cm_address(session, choice.port);
  } else {
    fit_sizes(session, variant, choice.port.mtu());
  }
  return choice;
}

ibv_rate parse_rate(const std::string& typed) {
  constexpr std::pair<std::string_view, ibv_rate> rates[] = {
      {"", IBV_RATE_MAX},          {"max", IBV_RATE_MAX},       {"2.5", IBV_RATE_2_5_GBPS},
      {"5", IBV_RATE_5_GBPS},      {"10", IBV_RATE_10_GBPS},    {"14", IBV_RATE_14_GBPS},
      {"20", IBV_RATE_20_GBPS},    {"25", IBV_RATE_25_GBPS},    {"28", IBV_RATE_28_GBPS},
      {"30", IBV_RATE_30_GBPS},    {"40", IBV_RATE_40_GBPS},    {"50", IBV_RATE_50_GBPS},
      {"56", IBV_RATE_56_GBPS},    {"60", IBV_RATE_60_GBPS},    {"80", IBV_RATE_80_GBPS},
      {"100", IBV_RATE_100_GBPS},  {"112", IBV_RATE_112_GBPS},  {"120", IBV_RATE_120_GBPS},
      {"168", IBV_RATE_168_GBPS},  {"200", IBV_RATE_200_GBPS},  {"300", IBV_RATE_300_GBPS},
      {"400", IBV_RATE_400_GBPS},  {"600", IBV_RATE_600_GBPS},  {"1xsdr", IBV_RATE_2_5_GBPS},
      {"1xddr", IBV_RATE_5_GBPS},  {"1xqdr", IBV_RATE_10_GBPS}, {"4xsdr", IBV_RATE_10_GBPS},
      {"4xddr", IBV_RATE_20_GBPS}, {"4xqdr", IBV_RATE_40_GBPS}, {"8xsdr", IBV_RATE_20_GBPS},
      {"8xddr", IBV_RATE_40_GBPS}, {"8xqdr", IBV_RATE_80_GBPS}};
  const std::string name = canonical(typed);
  for (const auto& [known, rate] : rates) {
    if (name == known) return rate;
  }
  fail(Errc::invalid_argument, "bad static rate: {}; give Gb/s, such as 40 or 100, or max", printable(typed));
}

std::uint8_t path_bits(const Port& port, const Settings& settings) {
  return static_cast<std::uint8_t>(settings.src_path_bits & ((1U << port.attributes.lmc) - 1));
}

}  // namespace

Choice choose(Session& session, Variant variant) {
  if (!session.extended) return choose_with_qperf(session, variant);
  const Address& here = session.control.local_address();
  Choice choice{pick_port(session.settings, here)};
  const Port& port = choice.port;
  check_abilities(session, port, variant);
  choice.use_cm = session.settings.use_cm != 0 || port.fabric == Fabric::iwarp;

  const Address address = address_of(port, here);
  const std::vector<GidEntry> gids =
      choice.use_cm ? std::vector<GidEntry>() : candidate_gids(port, session.settings, here);
  Note ours;
  ours.set("fabric", to_string(port.fabric))
      .set("mtu", port.mtu())
      .set("address", address.empty() ? "" : address.ip());
  put_gids(ours, gids);
  const Note theirs = session.control.exchange(ours, "the choice of RDMA port");
  if (theirs.text("fabric") != to_string(port.fabric)) {
    fail(Errc::no_transport, "{} is {} and the peer's port is {}; name the devices with -li and -ri",
         port.name(), to_string(port.fabric), printable(theirs.text("fabric")));
  }
  if (!choice.use_cm) {
    pair_gids(choice, session.side(), gids, take_gids(theirs));
    fit_sizes(session, variant, std::min<std::uint64_t>(port.mtu(), theirs.number("mtu")));
  } else if (address.empty() || theirs.text("address").empty()) {
    fail(Errc::no_transport, "the connection manager needs an IP address on both RDMA ports");
  } else {
    choice.server = session.is_client()
                        ? Address::from_ip(theirs.text("address")).value_or(session.control.peer_address())
                        : address;
  }
  return choice;
}

verbs::Route route_to(const Choice& choice, const Settings& settings, std::uint16_t peer_lid) {
  verbs::Route route = verbs::Route::between(choice.port, peer_lid, choice.peer_gid).value();
  if (choice.gid) route.source_gid_index = choice.gid->index;
  route.global = route.global || (choice.gid && settings.given.has(Parameter::gid_index));
  route.service_level = static_cast<std::uint8_t>(settings.service_level);
  route.source_path_bits = path_bits(choice.port, settings);
  route.static_rate = parse_rate(settings.static_rate);
  return route;
}

std::uint16_t lid_of(const Port& port, const Settings& settings) {
  return static_cast<std::uint16_t>(port.attributes.lid + path_bits(port, settings));
}

void fit_for_qperf(const Test& test, Settings& local, Settings& remote) {
  const Port port = pick_port(local, {});
  for (Settings* settings : {&local, &remote}) {
    if (!settings->given.has(Parameter::mtu_size))
      settings->mtu_size = std::min<std::uint64_t>(qperf_mtu, port.mtu());
    if (port.fabric != Fabric::infiniband && test.family.uses.has(Parameter::use_cm)) settings->use_cm = 1;
  }
}

}  // namespace hawser::cli::perf::rdma

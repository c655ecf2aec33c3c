#include "os/network.hpp"

#include <fmt/ranges.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

// After the C library's headers, whose definitions these then leave alone.
#include <linux/ethtool.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <vector>

#include <hawser/bytes.hpp>

#include "os/descriptor.hpp"
#include "os/try.hpp"

namespace hawser::os {
namespace {

// The headers that define these are too new, or clash with the C library's.
constexpr int so_netns_cookie = 71;
constexpr int so_original_dst = 80;
constexpr int arphrd_ip6gre = 823;

struct CachedBootId : std::string {};

template <class Value>
Value socket_option(int socket, int level, int name) {
  Value value{};
  socklen_t size = sizeof value;
  return getsockopt(socket, level, name, &value, &size) == 0 ? value : Value{};
}

const sockaddr_in6& as_ipv6(const Address& address) {
  return *reinterpret_cast<const sockaddr_in6*>(address.native());
}

ConstBytes ip_bytes(const Address& address) {
  if (address.is_ipv6()) return bytes_of(as_ipv6(address).sin6_addr);
  return bytes_of(reinterpret_cast<const sockaddr_in*>(address.native())->sin_addr);
}

/// The index of the only interface that the socket can use, or 0.
std::uint32_t bound_interface(int socket, const Address& peer) {
  if (peer.is_ipv6() && as_ipv6(peer).sin6_scope_id != 0) return as_ipv6(peer).sin6_scope_id;
  auto named = socket_option<ifreq>(socket, SOL_SOCKET, SO_BINDTODEVICE);
  return named.ifr_name[0] != '\0' && ioctl(socket, SIOCGIFINDEX, &named) == 0 ? named.ifr_ifindex : 0;
}

std::string interface_name(int socket, int index) {
  ifreq interface {};
  interface.ifr_ifindex = index;
  return ioctl(socket, SIOCGIFNAME, &interface) == 0 ? interface.ifr_name : "";
}

/// With what a routing rule can select by.
std::string route_request(int socket, const Address& local, const Address& peer) {
  struct {
    nlmsghdr header{.nlmsg_type = RTM_GETROUTE, .nlmsg_flags = NLM_F_REQUEST};
    rtmsg route{};
  } head;
  std::string request(sizeof head, '\0');
  const auto add = [&](std::uint16_t type, ConstBytes value) {
    const rtattr attribute{static_cast<std::uint16_t>(RTA_LENGTH(value.size())), type};
    request.append(reinterpret_cast<const char*>(&attribute), sizeof attribute);
    request.append(reinterpret_cast<const char*>(value.data()), value.size());
    request.resize(RTA_ALIGN(request.size()));
  };
  const auto add_number = [&](std::uint16_t type, auto number) { add(type, bytes_of(number)); };
  add(RTA_DST, ip_bytes(peer));
  add(RTA_SRC, ip_bytes(local));
  add_number(RTA_OIF, bound_interface(socket, peer));
  add_number(RTA_MARK, socket_option<std::uint32_t>(socket, SOL_SOCKET, SO_MARK));
  add_number(RTA_IP_PROTO, std::uint8_t{IPPROTO_TCP});
  add_number(RTA_SPORT, htons(local.port()));
  add_number(RTA_DPORT, htons(peer.port()));
  head.header.nlmsg_len = static_cast<std::uint32_t>(request.size());
  head.route.rtm_family = peer.is_ipv6() ? AF_INET6 : AF_INET;
  head.route.rtm_dst_len = head.route.rtm_src_len = peer.is_ipv6() ? 128 : 32;
  if (!peer.is_ipv6())
    head.route.rtm_tos = static_cast<std::uint8_t>(socket_option<int>(socket, IPPROTO_IP, IP_TOS) & 0xfc);
  std::memcpy(request.data(), &head, sizeof head);
  return request;
}

/// The name of the route's interface. Empty if the kernel does not tell.
Result<std::string> interface_by_route(int socket, const Address& local, const Address& peer) {
  const auto failure = [](int number) -> Result<std::string> {
    if (number != EMFILE && number != ENFILE && number != ENOMEM && number != ENOBUFS) return std::string();
    return Error::from_errno("cannot look up the route", number);
  };
  const auto netlink = Descriptor::open(
      "netlink", [] { return ::socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE); });
  if (!netlink) return failure(netlink.error().code().value());
  // An adopted socket may come from another namespace, whose routes are not ours.
  if (network_namespace(netlink->get()) != network_namespace(socket)) return std::string();

  // The kernel answers within the send.
  const std::string request = route_request(socket, local, peer);
  if (send(netlink->get(), request.data(), request.size(), 0) < 0) return failure(errno);
  struct {
    nlmsghdr header;
    rtmsg route;
    std::array<char, 1024> attributes;
  } answer{};
  const ssize_t size = recv(netlink->get(), &answer, sizeof answer, 0);
  if (size < 0) return failure(errno);
  if (answer.header.nlmsg_type == NLMSG_ERROR)
    return failure(-static_cast<const nlmsgerr*>(NLMSG_DATA(&answer.header))->error);
  auto left = size - static_cast<ssize_t>(NLMSG_SPACE(sizeof answer.route));
  for (auto* each = RTM_RTA(&answer.route); RTA_OK(each, left); each = RTA_NEXT(each, left)) {
    if (each->rta_type == RTA_OIF) return interface_name(socket, *static_cast<const int*>(RTA_DATA(each)));
  }
  return std::string();
}

/// Without `getifaddrs`, which needs netlink too.
std::string interface_by_address(int socket, const Address& local) {
  if (local.is_ipv6()) {
    if (as_ipv6(local).sin6_scope_id != 0)
      return interface_name(socket, static_cast<int>(as_ipv6(local).sin6_scope_id));
    const std::string digits = fmt::format("{:02x}", fmt::join(as_ipv6(local).sin6_addr.s6_addr, ""));
    std::ifstream table("/proc/net/if_inet6");
    for (std::string line; std::getline(table, line);) {
      if (line.starts_with(digits)) return line.substr(line.rfind(' ') + 1);
    }
    return {};
  }
  ifconf list{};
  if (ioctl(socket, SIOCGIFCONF, &list) != 0) return {};
  std::vector<ifreq> interfaces(list.ifc_len / sizeof(ifreq));
  list.ifc_req = interfaces.data();
  if (ioctl(socket, SIOCGIFCONF, &list) != 0) return {};
  for (const ifreq& each : interfaces) {
    if (Address(&each.ifr_addr) == local.with_port(0)) return each.ifr_name;
  }
  return {};
}

// Ethernet overlays such as VXLAN do not count: they are a cluster's ordinary network, and protect nothing.
bool is_tunnel(int socket, const std::string& name) {
  // WireGuard, tun and xfrm have the first type, and vti shares those of IP in IP.
  constexpr std::array types{ARPHRD_NONE, ARPHRD_PPP,   ARPHRD_TUNNEL, ARPHRD_TUNNEL6,
                             ARPHRD_SIT,  ARPHRD_IPGRE, arphrd_ip6gre};
  ifreq interface {};
  name.copy(interface.ifr_name, IFNAMSIZ - 1);
  if (ioctl(socket, SIOCGIFHWADDR, &interface) != 0) return false;
  if (std::ranges::count(types, interface.ifr_hwaddr.sa_family) != 0) return true;
  // Only its driver tells a tap device from an Ethernet adapter.
  ethtool_drvinfo about{.cmd = ETHTOOL_GDRVINFO};
  interface.ifr_data = reinterpret_cast<char*>(&about);
  return ioctl(socket, SIOCETHTOOL, &interface) == 0 && std::string_view(about.driver) == "tun";
}

}  // namespace

std::string boot_id() {
  std::string& id = per_process<CachedBootId>();
  if (id.empty()) std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

std::uint64_t network_namespace(int socket) {
  return socket_option<std::uint64_t>(socket, SOL_SOCKET, so_netns_cookie);
}

std::optional<Address> original_destination(int socket, const Address& local) {
  const auto native =
      socket_option<sockaddr_in6>(socket, local.is_ipv6() ? IPPROTO_IPV6 : IPPROTO_IP, so_original_dst);
  const Address address(reinterpret_cast<const sockaddr*>(&native));
  return address.empty() ? std::nullopt : std::optional(address);
}

Result<std::optional<std::string>> tunnel_to(int socket, const Address& local, const Address& peer) {
  if (peer.is_loopback() || peer.with_port(0) == local.with_port(0)) return std::nullopt;
  HAWSER_LET(name, interface_by_route(socket, local, peer));
  if (name.empty()) name = interface_by_address(socket, local);
  return !name.empty() && is_tunnel(socket, name) ? std::optional(name) : std::nullopt;
}

}  // namespace hawser::os

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netdb.h>

#include <charconv>
#include <cstring>

#include <hawser/address.hpp>
#include <hawser/text.hpp>

#include "os/strings.hpp"

namespace hawser {
namespace {

template <class Native>
Native view(const void* address) {
  Native native;
  std::memcpy(&native, address, sizeof native);
  return native;
}

sockaddr_in ipv4(const Address& address) { return view<sockaddr_in>(address.native()); }
sockaddr_in6 ipv6(const Address& address) { return view<sockaddr_in6>(address.native()); }

Result<std::vector<Address>> look_up(const std::string& host, std::uint16_t port, int flags) {
  addrinfo hints{};
  hints.ai_flags = flags;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  errno = 0;
  if (const int failure = getaddrinfo(host.c_str(), nullptr, &hints, &found); failure != 0) {
    // A resolver that cannot open its files says that the name is unknown.
    if (errno == EMFILE || errno == ENFILE) {
      const int number = errno;
      return Error::from_errno(fmt::format("cannot resolve \"{}\"", printable(host)), number);
    }
    return Error(Errc::host_not_found,
                 fmt::format("cannot resolve \"{}\": {}", printable(host), gai_strerror(failure)));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  std::vector<Address> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    const Address address = Address(entry->ai_addr).with_port(port);
    if (std::ranges::find(addresses, address) == addresses.end()) addresses.push_back(address);
  }
  return addresses;
}

}  // namespace

// Only the fields that identify an address are kept, so that equal addresses have equal bytes.
Address::Address(const sockaddr* native) noexcept {
  const auto keep_ipv4 = [this](in_port_t port, const void* ip) {
    const sockaddr_in kept{AF_INET, port, view<in_addr>(ip), {}};
    std::memcpy(storage_.data(), &kept, sizeof kept);
  };
  const int family = native == nullptr ? AF_UNSPEC : view<sa_family_t>(native);
  if (family == AF_INET) {
    const auto given = view<sockaddr_in>(native);
    keep_ipv4(given.sin_port, &given.sin_addr);
  } else if (family == AF_INET6) {
    auto given = view<sockaddr_in6>(native);
    given.sin6_flowinfo = 0;
    if (IN6_IS_ADDR_V4MAPPED(&given.sin6_addr)) {
      keep_ipv4(given.sin6_port, &given.sin6_addr.s6_addr[12]);
    } else {
      std::memcpy(storage_.data(), &given, sizeof given);
    }
  }
}

Result<Address> Address::from_ip(std::string_view ip, std::uint16_t port) {
  const auto found = look_up(std::string(os::trimmed(ip)), port, AI_NUMERICHOST);
  // The resolver stops at a NUL byte.
  if (!found || ip.find('\0') != std::string_view::npos)
    return Error(Errc::invalid_argument, fmt::format("\"{}\" is not an IP address", printable(ip)));
  return found->front();
}

unsigned Address::native_size() const noexcept {
  if (is_ipv6()) return sizeof(sockaddr_in6);
  return ipv4(*this).sin_family == AF_INET ? sizeof(sockaddr_in) : 0;
}

bool Address::is_ipv6() const noexcept { return ipv4(*this).sin_family == AF_INET6; }

bool Address::is_loopback() const noexcept {
  const in6_addr ip = ipv6(*this).sin6_addr;
  return is_ipv6() ? IN6_IS_ADDR_LOOPBACK(&ip) : ntohl(ipv4(*this).sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

bool Address::is_wildcard() const noexcept {
  const in6_addr ip = ipv6(*this).sin6_addr;
  return is_ipv6() ? IN6_IS_ADDR_UNSPECIFIED(&ip) : !empty() && ipv4(*this).sin_addr.s_addr == INADDR_ANY;
}

bool Address::is_link_local() const noexcept {
  const in6_addr ip = ipv6(*this).sin6_addr;
  return is_ipv6() ? IN6_IS_ADDR_LINKLOCAL(&ip) : ntohl(ipv4(*this).sin_addr.s_addr) >> 16 == 0xa9fe;
}

static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));

std::uint16_t Address::port() const noexcept { return ntohs(ipv4(*this).sin_port); }

Address Address::with_port(std::uint16_t port) const noexcept {
  Address changed = *this;
  const in_port_t on_wire = htons(port);
  if (!empty()) std::memcpy(&changed.storage_[offsetof(sockaddr_in, sin_port)], &on_wire, sizeof on_wire);
  return changed;
}

std::string Address::ip() const {
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(native(), native_size(), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

std::string Address::to_string() const { return empty() ? "" : Endpoint{ip(), port()}.to_string(); }

Result<Endpoint> Endpoint::parse(std::string_view text) {
  const auto refuse = [text](std::string_view why) {
    return Error(Errc::invalid_argument, fmt::format("\"{}\" is not HOST:PORT: {}", printable(text), why));
  };
  const std::string_view whole = os::trimmed(text);
  const std::size_t colon = whole.rfind(':');
  const bool has_host = colon != std::string_view::npos;
  std::string_view host = has_host ? os::trimmed(whole.substr(0, colon)) : "";
  const std::string_view port_text = has_host ? os::trimmed(whole.substr(colon + 1)) : whole;

  if (whole.find("://") != std::string_view::npos) return refuse("leave out the part up to \"://\"");
  if (whole.ends_with(']')) return refuse("the port is missing");
  if (host.starts_with('[') && host.ends_with(']')) {
    host = os::trimmed(host.substr(1, host.size() - 2));
  } else if (host.find_first_of(":[]") != std::string_view::npos) {
    return refuse("an IPv6 address goes in brackets, as in [::1]:7000");
  }
  if (host.find('\0') != std::string_view::npos) return refuse("the host holds a NUL byte");

  std::uint16_t port = 0;
  const auto [end, failure] = std::from_chars(port_text.begin(), port_text.end(), port);
  if (failure != std::errc() || end != port_text.end()) {
    const bool missing = port_text.empty() || (!has_host && failure != std::errc::result_out_of_range);
    return refuse(missing ? "the port is missing" : "the port must be a number from 0 to 65535");
  }
  return Endpoint{std::string(host == "*" ? "" : host), port};
}

Result<std::vector<Address>> Endpoint::resolve() const {
  return look_up(host.empty() ? "localhost" : host, port, 0);
}

std::string Endpoint::to_string() const {
  if (host.find(':') != std::string::npos) return fmt::format("[{}]:{}", printable(host), port);
  return fmt::format("{}:{}", printable(host), port);
}

}  // namespace hawser

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <hawser/result.hpp>

struct sockaddr;

namespace hawser {

/// An IPv4 or IPv6 address with a port. An IPv4-mapped IPv6 address is held as IPv4.
class Address {
 public:
  /// No address: `empty()` is true.
  Address() noexcept = default;
  /// Copies an AF_INET or AF_INET6 address; any other gives an empty one.
  explicit Address(const sockaddr* native) noexcept;

  /// A numeric host such as "10.0.0.7", "::1" or "fe80::1%eth0". Never looks up a name.
  static Result<Address> from_ip(std::string_view ip, std::uint16_t port = 0);

  bool empty() const noexcept { return native_size() == 0; }
  bool is_ipv6() const noexcept;
  bool is_loopback() const noexcept;
  bool is_wildcard() const noexcept;
  bool is_link_local() const noexcept;

  std::uint16_t port() const noexcept;
  Address with_port(std::uint16_t port) const noexcept;

  /// "10.0.0.7" or "fd00::7".
  std::string ip() const;
  /// "10.0.0.7:7000" or "[fd00::7]:7000": the form that `connect` takes.
  std::string to_string() const;

  const sockaddr* native() const noexcept { return reinterpret_cast<const sockaddr*>(storage_.data()); }
  unsigned native_size() const noexcept;

  friend bool operator==(const Address&, const Address&) noexcept = default;

 private:
  alignas(4) std::array<std::byte, 28> storage_{};
};

/// A host and a port as a person typed them. The host is empty where it was left out.
struct Endpoint {
  std::string host;
  std::uint16_t port = 0;

  /// Takes "node7:7000", "10.0.0.7:7000", "[::1]:7000", ":7000", "*:7000" and "7000".
  static Result<Endpoint> parse(std::string_view text);
  /// Every address of the host, in the resolver's order. Blocks while a name is looked up.
  Result<std::vector<Address>> resolve() const;
  std::string to_string() const;
};

}  // namespace hawser

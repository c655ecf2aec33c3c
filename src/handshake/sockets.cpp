#include "handshake/sockets.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "os/try.hpp"

namespace hawser::handshake {
namespace {

void set_option(const os::Descriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

int get_option(const os::Descriptor& socket, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(socket.get(), SOL_SOCKET, name, &value, &size) == 0 ? value : -1;
}

Address address_of(const os::Descriptor& socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  return ask(socket.get(), address, &size) == 0 ? Address(address) : Address();
}

Result<os::Descriptor> open_socket(const Address& address) {
  return os::Descriptor::open("cannot create a socket", [&] {
    return socket(address.native()->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  });
}

Result<os::Descriptor> listen_at(const Address& address, const link::Settings& settings) {
  HAWSER_LET(socket, open_socket(address));
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (settings.reuse_port) set_option(socket, SOL_SOCKET, SO_REUSEPORT, 1);
  if (address.is_ipv6()) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(socket.get(), address.native(), address.native_size()) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0) {
    const int number = errno;
    return Error::from_errno("cannot listen on " + address.to_string(), number);
  }
  return std::move(socket);
}

Result<std::vector<os::Descriptor>> listen_at_each(const std::vector<Address>& addresses, std::uint16_t port,
                                                   const link::Settings& settings, bool first_is_enough) {
  std::vector<os::Descriptor> sockets;
  std::optional<Error> missing;
  for (const Address& address : addresses) {
    auto socket = listen_at(address.with_port(port), settings);
    if (socket) {
      port = local_address(*socket).port();
      sockets.push_back(std::move(*socket));
      if (first_is_enough) break;
    } else if (socket.error() == std::errc::address_family_not_supported ||
               socket.error() == std::errc::address_not_available) {
      missing = socket.error();  // As "localhost" is on a machine without IPv6.
    } else {
      return socket.error();
    }
  }
  if (sockets.empty()) return *missing;
  return sockets;
}

}  // namespace

Result<std::vector<os::Descriptor>> listen_on(const Endpoint& endpoint, const link::Settings& settings) {
  if (endpoint.host.empty()) {
    return listen_at_each({*Address::from_ip("::"), *Address::from_ip("0.0.0.0")}, endpoint.port, settings,
                          true);
  }
  HAWSER_LET(addresses, endpoint.resolve());
  // A port that was picked for the first address may be taken on the second.
  for (int tries_left = endpoint.port == 0 ? 16 : 0;; --tries_left) {
    auto sockets = listen_at_each(addresses, endpoint.port, settings, false);
    if (tries_left == 0 || !sockets.is(Errc::address_in_use)) return sockets;
  }
}

Result<os::Descriptor> accept_from(const os::Descriptor& listener) {
  return os::Descriptor::open("cannot accept a client", [&] {
    return accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  });
}

Result<os::Descriptor> begin_connect(const Address& address, const link::Settings& settings) {
  HAWSER_LET(socket, open_socket(address));
  if (const Address& source = settings.source_address; !source.empty()) {
    if (source.is_ipv6() != address.is_ipv6()) {
      return Error(Errc::invalid_argument, "the source address " + source.ip() + " is of another family");
    }
    set_option(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    if (bind(socket.get(), source.native(), source.native_size()) != 0) {
      const int number = errno;
      return Error::from_errno("cannot use the source address " + source.ip(), number);
    }
  }
  if (connect(socket.get(), address.native(), address.native_size()) != 0 && errno != EINPROGRESS) {
    return Error(static_cast<Errc>(errno), std::generic_category().message(errno));
  }
  return std::move(socket);
}

Result<void> connect_outcome(const os::Descriptor& socket) {
  int number = get_option(socket, SO_ERROR);
  const Address peer = peer_address(socket);
  if (number == 0 && peer.empty()) return Error::would_block();
  // With no listener on a local port, the kernel may pick that very port and connect the socket to itself.
  if (number == 0 && peer == local_address(socket)) number = ECONNREFUSED;
  if (number == 0) return {};
  return Error(static_cast<Errc>(number), std::generic_category().message(number));
}

Result<os::Descriptor> adopt_socket(int descriptor) {
  const Error refusal(Errc::invalid_argument, "adopt needs a connected TCP socket");
  if (fcntl(descriptor, F_SETFD, FD_CLOEXEC) != 0) return refusal;
  HAWSER_LET(socket, os::Descriptor::open("cannot adopt the socket", [&] { return descriptor; }));
  if (get_option(socket, SO_PROTOCOL) != IPPROTO_TCP || peer_address(socket).empty()) return refusal;
  fcntl(socket.get(), F_SETFL, fcntl(socket.get(), F_GETFL) | O_NONBLOCK);
  return std::move(socket);
}

void prepare_for_hello(const os::Descriptor& socket, const link::Settings& settings) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  if (!settings.type_of_service) return;
  // An IPv6 socket may be carrying IPv4, so both are set.
  set_option(socket, IPPROTO_IP, IP_TOS, *settings.type_of_service);
  set_option(socket, IPPROTO_IPV6, IPV6_TCLASS, *settings.type_of_service);
}

Address local_address(const os::Descriptor& socket) { return address_of(socket, getsockname); }

Address peer_address(const os::Descriptor& socket) { return address_of(socket, getpeername); }

}  // namespace hawser::handshake

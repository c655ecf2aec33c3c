#include "perf/protocol/socket.hpp"

#include <fcntl.h>

#include <thread>

#include <hawser/text.hpp>

#include "common/failure.hpp"

namespace hawser::cli::perf {
namespace {

using namespace std::chrono_literals;

Address address_of(const Descriptor& socket, decltype(&getsockname) ask) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* native = reinterpret_cast<sockaddr*>(&storage);
  checked(ask(socket.get(), native, &size), "cannot learn a socket's address");
  return Address(native);
}

Descriptor listen_at(const Address& address) {
  Descriptor socket = open_socket(address, SOCK_STREAM | SOCK_NONBLOCK);
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  bind_to(socket, address);
  checked(::listen(socket.get(), SOMAXCONN), "cannot listen on " + address.to_string());
  return socket;
}

}  // namespace

Descriptor open_socket(const Address& address, int type, int protocol) {
  return Descriptor(
      checked(socket(address.native()->sa_family, type | SOCK_CLOEXEC, protocol), "cannot create a socket"));
}

void set_option(const Descriptor& socket, int level, int name, int value) {
  checked(setsockopt(socket.get(), level, name, &value, sizeof value), "cannot set a socket option");
}

void bind_to(const Descriptor& socket, const Address& address) {
  if (address.is_ipv6()) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  const std::string action = "cannot listen on " + address.to_string();
  checked(bind(socket.get(), address.native(), address.native_size()), action);
}

void connect_to(const Descriptor& socket, const Address& address, Deadline deadline) {
  const int flags = fcntl(socket.get(), F_GETFL);
  fcntl(socket.get(), F_SETFL, flags | O_NONBLOCK);
  int failure = ::connect(socket.get(), address.native(), address.native_size()) == 0 ? 0 : errno;
  if (failure == EINPROGRESS) {
    failure = ETIMEDOUT;
    socklen_t size = sizeof failure;
    if (wait_for(socket.get(), POLLOUT, deadline))
      getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &failure, &size);
  }
  // To the library that code means that no transport works, and the transport would be called absent.
  if (failure == ENETUNREACH) failure = EHOSTUNREACH;
  if (failure != 0) throw_error(Error::from_errno("failed to connect to " + address.to_string(), failure));
  fcntl(socket.get(), F_SETFL, flags);
}

Descriptor listen_on(const Endpoint& where) {
  if (!where.host.empty()) return listen_at(where.resolve().value().front());
  try {
    return listen_at(Address::from_ip("::", where.port).value());
  } catch (const Exception& failure) {
    if (failure.error() == Errc::address_in_use) throw;
    return listen_at(Address::from_ip("0.0.0.0", where.port).value());
  }
}

Descriptor connect_to(const Endpoint& server, std::chrono::nanoseconds patience, Deadline each_attempt) {
  const std::vector<Address> addresses = server.resolve().value();
  for (const auto end = Deadline::Clock::now() + patience;; std::this_thread::sleep_for(50ms)) {
    for (const Address& address : addresses) {
      try {
        Descriptor socket = open_socket(address);
        connect_to(socket, address, each_attempt);
        // With nothing listening on a local port, TCP can connect a socket to itself.
        if (local_address(socket) == address) fail(Errc::connection_refused, "failed to connect");
        return socket;
      } catch (const Exception& failure) {
        if (address == addresses.back() && Deadline::Clock::now() >= end) {
          const bool refused = failure.error() == Errc::connection_refused;
          fail(failure.error().errc(), "{}: {}{}", printable(server.host), failure.what(),
               refused ? "; start the server there with: hawser perf" : "");
        }
      }
    }
  }
}

Address local_address(const Descriptor& socket) { return address_of(socket, getsockname); }

Address peer_address(const Descriptor& socket) { return address_of(socket, getpeername); }

}  // namespace hawser::cli::perf

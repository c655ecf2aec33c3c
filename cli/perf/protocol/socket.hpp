#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <hawser/address.hpp>

#include "common/descriptor.hpp"

namespace hawser::cli::perf {

/// A blocking socket of the address's family.
Descriptor open_socket(const Address& address, int type = SOCK_STREAM, int protocol = 0);
void set_option(const Descriptor& socket, int level, int name, int value);
/// An IPv6 wildcard takes IPv4 too, whatever the system's default.
void bind_to(const Descriptor& socket, const Address& address);
void connect_to(const Descriptor& socket, const Address& address, Deadline deadline);

/// Listens on the address of `where`, or with no host on every address that this machine has.
Descriptor listen_on(const Endpoint& where);
/// Tries each address of the host, and keeps trying for as long as `patience`.
Descriptor connect_to(const Endpoint& server, std::chrono::nanoseconds patience, Deadline each_attempt);

Address local_address(const Descriptor& socket);
Address peer_address(const Descriptor& socket);
inline bool same_host(const Address& left, const Address& right) {
  return left.with_port(0) == right.with_port(0);
}

}  // namespace hawser::cli::perf

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <hawser/address.hpp>

// What the kernel knows about the network that a connected TCP socket uses.

namespace hawser::os {

/// Names this run of this host's kernel. Empty without /proc. For the service thread.
std::string boot_id();
/// Names the socket's network namespace within this host. 0 before Linux 5.14.
std::uint64_t network_namespace(int socket);

/// What the client of an accepted socket dialled, if this network namespace tracks the connection.
std::optional<Address> original_destination(int socket, const Address& local);

/// The name of the interface that leads to `peer`, if it is a tunnel. Where routes cannot be looked up, the
/// interface with the local address stands in. It fails only for lack of descriptors or memory.
Result<std::optional<std::string>> tunnel_to(int socket, const Address& local, const Address& peer);

}  // namespace hawser::os

#pragma once

#include <vector>

#include "link/settings.hpp"
#include "os/descriptor.hpp"

// The TCP sockets that carry hellos. All are non-blocking.

namespace hawser::handshake {

/// One socket for each address of the endpoint, all on one port.
Result<std::vector<os::Descriptor>> listen_on(const Endpoint& endpoint, const link::Settings& settings);
Result<os::Descriptor> accept_from(const os::Descriptor& listener);

/// The socket turns writable when `connect_outcome` has an answer.
Result<os::Descriptor> begin_connect(const Address& address, const link::Settings& settings);
Result<void> connect_outcome(const os::Descriptor& socket);

/// Owns `descriptor` even if it is refused.
Result<os::Descriptor> adopt_socket(int descriptor);
void prepare_for_hello(const os::Descriptor& socket, const link::Settings& settings);

Address local_address(const os::Descriptor& socket);
/// Empty while the socket is not connected.
Address peer_address(const os::Descriptor& socket);

}  // namespace hawser::handshake

#pragma once

namespace hawser::machine {

/// Of the TCP sockets that are made from here on.
void set_socket_buffer(int bytes);
/// Cuts every TCP connection, as a firewall would.
void cut_connections();
unsigned open_descriptors();

}  // namespace hawser::machine

#pragma once

#include <span>
#include <string_view>

#include "os/descriptor.hpp"

// Non-blocking Unix sockets that keep message boundaries and are named in the abstract namespace.

namespace hawser::os {

Result<Descriptor> listen_locally(std::string_view name);
Result<Descriptor> connect_locally(std::string_view name);
Result<Descriptor> accept_locally(const Descriptor& listener);

/// Sends a message that is not empty, and `file` with it unless that is negative.
Result<void> send_parcel(const Descriptor& socket, std::string_view bytes, int file = -1);

struct Parcel {
  std::string_view bytes;  ///< Empty once the peer has gone.
  Descriptor file;
};

/// The next message, cut to `room`.
Result<Parcel> receive_parcel(const Descriptor& socket, std::span<char> room);

}  // namespace hawser::os

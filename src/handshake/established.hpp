#pragma once

#include <memory>

#include "link/setup.hpp"

namespace hawser::handshake {

/// What a handshake leaves behind.
struct Established {
  link::Meeting meeting;
  std::unique_ptr<link::Link> link;
  Path path;
  std::uint64_t peer_max_message = 0;
  unsigned fallbacks = 0;
};

}  // namespace hawser::handshake

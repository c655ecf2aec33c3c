#pragma once

#include <chrono>
#include <memory>

#include "link/tcp/frame.hpp"
#include "link/tcp/link_memory.hpp"
#include "os/descriptor.hpp"

namespace hawser::link::tcp {

/// What the two ends have told each other in the hello.
struct Terms {
  WindowRange window;
  WindowRange peer_window;
  std::chrono::nanoseconds keepalive{};
  std::chrono::nanoseconds peer_keepalive{};
  bool direct = false;  ///< No proxy acknowledges in the peer's place.
};

/// `memory` was reserved for `terms.window`.
std::unique_ptr<Link> make_link(os::Descriptor socket, const Terms& terms, LinkMemory memory);

}  // namespace hawser::link::tcp

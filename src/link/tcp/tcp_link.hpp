#pragma once

#include <chrono>
#include <memory>

#include "link/tcp/frame.hpp"
#include "os/descriptor.hpp"

namespace hawser::link::tcp {

/// What the two ends have told each other in the hello.
struct Terms {
  WindowRange window;
  WindowRange peer_window;
  std::chrono::nanoseconds keepalive{};
  std::chrono::nanoseconds peer_keepalive{};
  bool direct = false;  ///< Both ends see the same addresses, so no proxy acknowledges in the peer's place.
};

std::unique_ptr<Link> make_link(os::Descriptor socket, const Terms& terms);

}  // namespace hawser::link::tcp

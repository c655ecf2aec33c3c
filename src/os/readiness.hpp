#pragma once

#include <chrono>

#include "os/descriptor.hpp"

namespace hawser::os {

/// A non-blocking eventfd.
Result<Descriptor> open_event();
Result<Descriptor> open_epoll();
/// Adds `descriptor` to the set, level-triggered and with itself as the event's data.
Result<void> watch_readable(const Descriptor& epoll, int descriptor);

/// Sleeps until one of the two is readable, `expiry` passes, or a signal or an interrupt comes. A negative
/// one is ignored. Returns the events of the first.
int await_readable(int first, int second, std::chrono::steady_clock::time_point expiry);

}  // namespace hawser::os

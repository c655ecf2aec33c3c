#pragma once

#include <chrono>
#include <cstddef>

// What this process has used.

namespace hawser::test {

/// Calls of operator new by the calling thread.
std::size_t allocations();
std::size_t open_descriptors();
std::size_t threads();
std::size_t resident_bytes();
/// Memory that is pinned for a device.
std::size_t pinned_bytes();
std::chrono::nanoseconds processor_time();

/// Gives up root, if held, and sets the limit on locked memory. For a peer process.
void become_unprivileged(std::size_t lock_limit);

}  // namespace hawser::test

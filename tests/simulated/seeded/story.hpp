#pragma once

#include <cstdint>

namespace hawser::seeded {

/// Plays what the seed decides, in a process of its own: devices, options, calls, their timing and a fault.
/// Ends the process with 1 unless every promise holds. Returns a digest of the order in which threads ran.
std::uint64_t play(std::uint64_t seed);

}  // namespace hawser::seeded

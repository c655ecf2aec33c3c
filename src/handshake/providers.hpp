#pragma once

#include <span>

#include "link/setup.hpp"

namespace hawser::handshake {

/// Fastest first.
std::span<const link::Provider* const> providers();

}  // namespace hawser::handshake

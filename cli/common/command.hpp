#pragma once

#include <span>

namespace hawser::cli {

/// A command's name and the words after it.
using Arguments = std::span<char*>;

/// The exit status for a command line that makes no sense.
inline constexpr int usage_status = 2;

}  // namespace hawser::cli

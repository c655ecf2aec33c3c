#pragma once

#include <string>
#include <string_view>

namespace hawser::cli::manual {

/// The words that begin with `typed` and may follow `previous`, going by a command's help. Each is on a line
/// of its own, with its meaning after a tab.
std::string completions(std::string_view help, std::string_view previous, std::string_view typed);

}  // namespace hawser::cli::manual

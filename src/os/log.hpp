#pragma once

#include <string_view>

namespace hawser::os {

/// Reports a decision to whoever asked to see them.
void log(std::string_view line);

}  // namespace hawser::os

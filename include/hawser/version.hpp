#pragma once

#include <string_view>

namespace hawser {

/// The library's release, as "0.1.0".
std::string_view version() noexcept;

}  // namespace hawser

#pragma once

#include <string>
#include <string_view>

namespace hawser::cli::perf {

/// The text for a topic or a test. Throws if there is none.
std::string help(std::string_view topic, std::string_view program);
/// Every topic in one text.
std::string whole_help();

}  // namespace hawser::cli::perf

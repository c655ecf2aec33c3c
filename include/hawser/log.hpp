#pragma once

#include <functional>
#include <string_view>

namespace hawser {

/// Receives a line for each decision of the library: paths chosen and passed over, clients turned away,
/// failures. It is called from any thread, one call at a time, and must not call into Hawser. Without a
/// handler the lines go to standard error if HAWSER_LOG is 1, and otherwise nowhere.
void set_log_handler(std::function<void(std::string_view line)> handler);

}  // namespace hawser

#pragma once

#include <functional>

#include <hawser/result.hpp>

namespace hawser::os {

/// Runs `body` on a detached thread that takes none of the program's signals.
Result<void> start_thread(const char* name, std::function<void()> body);

}  // namespace hawser::os

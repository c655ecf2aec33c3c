#pragma once

#include <string_view>

namespace hawser::cli {

/// Writes to standard output at once, and throws if that fails.
void print(std::string_view text);

/// Writes a line to standard error.
void note(std::string_view line) noexcept;

/// Whether standard error is a terminal that can redraw a line.
bool can_show_status();
/// Replaces the status line on such a terminal. `print` and `note` wipe it first.
void show_status(std::string_view text) noexcept;
void wipe_status() noexcept;

}  // namespace hawser::cli

#pragma once

#include <span>
#include <string_view>

#include "common/command.hpp"

namespace hawser::cli::manual {

/// Writes each command's manual page into the folder. The command without a name is the program itself.
void write_pages(std::span<const Command> commands, std::string_view folder);

}  // namespace hawser::cli::manual

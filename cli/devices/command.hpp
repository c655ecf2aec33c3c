#pragma once

#include "common/command.hpp"

namespace hawser::cli::devices {

int command(Arguments words);
std::string help();

}  // namespace hawser::cli::devices

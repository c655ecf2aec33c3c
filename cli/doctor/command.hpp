#pragma once

#include "common/command.hpp"

namespace hawser::cli::doctor {

int command(Arguments words);
std::string help();

}  // namespace hawser::cli::doctor

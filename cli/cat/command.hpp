#pragma once

#include "common/command.hpp"

namespace hawser::cli::cat {

int command(Arguments words);
std::string help();

}  // namespace hawser::cli::cat

#pragma once

#include "common/command.hpp"

namespace hawser::cli::cat {

int command(Arguments words);

}  // namespace hawser::cli::cat

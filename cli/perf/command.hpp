#pragma once

#include "common/command.hpp"

namespace hawser::cli::perf {

int command(Arguments words);

}  // namespace hawser::cli::perf

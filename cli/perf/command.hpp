#pragma once

#include "common/command.hpp"

namespace hawser::cli::perf {

int command(Arguments words);
/// The same, for a program that was started through a link named qperf.
int command_as_qperf(Arguments words);

}  // namespace hawser::cli::perf

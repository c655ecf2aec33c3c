#pragma once

#include "common/command.hpp"

namespace hawser::cli::devices {

int command(Arguments words);

}  // namespace hawser::cli::devices

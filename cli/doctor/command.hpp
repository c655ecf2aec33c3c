#pragma once

#include "common/command.hpp"

namespace hawser::cli::doctor {

int command(Arguments words);

}  // namespace hawser::cli::doctor

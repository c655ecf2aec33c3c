#pragma once

#include "link/setup.hpp"

namespace hawser::link::tcp {

/// Carries records over the socket that carried the hello.
extern const Provider provider;

}  // namespace hawser::link::tcp

#pragma once

#include "link/setup.hpp"

namespace hawser::link::shm {

extern const Provider provider;

}  // namespace hawser::link::shm

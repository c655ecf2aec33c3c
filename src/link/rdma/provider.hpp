#pragma once

#include "link/setup.hpp"

namespace hawser::link::rdma {

extern const Provider provider;

}  // namespace hawser::link::rdma

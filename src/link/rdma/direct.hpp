#pragma once

#include "link/rdma/end.hpp"

namespace hawser::link::rdma {

/// Connects the queue pair from the details in the hello, by LID or GID, with its receives posted.
Result<void> connect_directly(End& end, const Settings& settings);

}  // namespace hawser::link::rdma

#pragma once

// Tests of bulk messages and remote memory on Hawser's own connections.

#include "perf/test.hpp"

namespace hawser::cli::perf {

std::unique_ptr<Lane> open_bulk(Session& session);
std::unique_ptr<Lane> open_get(Session& session);
std::unique_ptr<Lane> open_put(Session& session);
std::unique_ptr<Lane> open_atomic(Session& session);

}  // namespace hawser::cli::perf

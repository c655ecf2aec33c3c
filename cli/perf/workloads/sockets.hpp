#pragma once

#include "perf/test.hpp"

namespace hawser::cli::perf {

std::unique_ptr<Lane> open_tcp(Session& session);
std::unique_ptr<Lane> open_sctp(Session& session);
std::unique_ptr<Lane> open_udp(Session& session);

}  // namespace hawser::cli::perf

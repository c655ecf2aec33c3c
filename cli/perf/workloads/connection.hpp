#pragma once

// Tests of Hawser's own connections.

#include <hawser/connection.hpp>

#include "perf/test.hpp"

namespace hawser::cli::perf {

/// Connects the two sides, over the transports that both permit.
Connection open_connection(Session& session);
/// Waits until nothing is on its way in either direction, or the connection has failed.
void drain_connection(Connection& connection, const Session& session);

std::unique_ptr<Lane> open_messages(Session& session);
std::unique_ptr<Lane> open_stream(Session& session);

}  // namespace hawser::cli::perf

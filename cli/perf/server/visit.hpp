#pragma once

#include "perf/server/server.hpp"
#include "perf/server/turn.hpp"

namespace hawser::cli::perf {

enum class Visit : bool { ended, quit };

/// Serves one control connection. It changes the process (its affinity, an alarm), which must end afterwards.
Visit serve_client(Descriptor socket, const ServerOptions& options, const Turn& turn);

}  // namespace hawser::cli::perf

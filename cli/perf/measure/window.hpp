#pragma once

#include "perf/measure/crew.hpp"
#include "perf/session.hpp"

namespace hawser::cli::perf {

/// Starts the crew, lets it warm up, and returns what it did in the time of the test. It runs on afterwards.
Results time_window(Session& session, Crew& crew);

/// Stops the senders, and waits until nothing more leaves or arrives.
void settle(Session& session, Crew& crew);

}  // namespace hawser::cli::perf

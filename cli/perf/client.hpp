#pragma once

#include "perf/job.hpp"

namespace hawser::cli::perf {

/// Runs one test against a server, ours or qperf's. Throws `connection_refused` if nothing listens, and
/// `not_supported` if either end cannot run this test.
Outcome run_job(const Job& job, bool show_progress = false);

}  // namespace hawser::cli::perf

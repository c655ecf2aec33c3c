#pragma once

#include "perf/job.hpp"

namespace hawser::cli::perf {

/// The server was reached and then the test failed, so another test may still run.
class TestFailure : public Exception {
 public:
  using Exception::Exception;
};

/// Runs one test against a server, ours or qperf's. Throws `connection_refused` if nothing listens, and
/// `TestFailure` for anything that goes wrong after connecting.
Outcome run_job(const Job& job, bool show_progress = false);

}  // namespace hawser::cli::perf

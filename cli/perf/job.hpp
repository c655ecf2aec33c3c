#pragma once

#include <vector>

#include <hawser/address.hpp>

#include "common/quantity.hpp"
#include "perf/session.hpp"

namespace hawser::cli::perf {

/// How much of a result is shown as text. The levels go from 0 to 2.
struct Display {
  NumberStyle numbers;
  unsigned statistics = 0;
  unsigned time = 0;
  unsigned used = 0;
  bool unify_nodes = false;
  bool percentiles = false;
  bool loss = false;
  bool debug = false;
};

/// One run of one test, as the client sees it.
struct Job {
  const Test* test = nullptr;
  Endpoint server{"", default_port};
  Duration wait_server = std::chrono::seconds(5);
  Settings local;
  Settings remote;
  Display display;
  /// One of several that differ in their transport alone, so it may turn out to have none.
  bool optional = false;
  /// Shown before the heading, and after it.
  std::vector<std::string> notices;
  std::vector<std::string> warnings;
};

struct Outcome {
  /// With the settings that were really used.
  Job job;
  bool extended = false;
  Medium medium;
  Measurement measurement;
  /// For conf.
  Host local_host;
  Host remote_host;
};

}  // namespace hawser::cli::perf

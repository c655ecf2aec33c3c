#pragma once

#include "common/command.hpp"
#include "perf/job.hpp"
#include "perf/server/server.hpp"

namespace hawser::cli::perf {

enum class Mode : std::uint8_t { serve, run, survey, help, version };
enum class Format : std::uint8_t { text, json, csv };

/// Everything that a command line asks for.
struct Plan {
  Mode mode = Mode::serve;
  std::string help_topic;

  Endpoint listen_at;
  ServerOptions server;

  bool self = false;
  std::vector<Job> jobs;
  Format format = Format::text;
  std::string report_file;
  std::string command_line;
  /// For standard error, before anything runs.
  std::vector<std::string> remarks;
};

/// Reads the whole line before anything runs. Each test gets the options to its left, as in qperf.
/// `program` is "hawser perf" or "qperf", for errors.
Plan parse_plan(Arguments words, std::string_view program);

}  // namespace hawser::cli::perf

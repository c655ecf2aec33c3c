#pragma once

#include <memory>

#include "perf/job.hpp"

namespace hawser::cli::perf {

/// Somewhere for results to go.
class Sink {
 public:
  virtual ~Sink() = default;

  /// Before the test connects.
  virtual void begin(const Job& /*job*/) {}
  virtual void add(const Outcome& outcome) = 0;
  /// The test failed or cannot run here, and the next one will be tried.
  virtual void skip(const Job& /*job*/, const Error& /*reason*/) {}
  /// After the last test, also one that failed.
  virtual void end() {}
};

/// qperf's format.
std::unique_ptr<Sink> text_sink();
std::unique_ptr<Sink> json_sink();
std::unique_ptr<Sink> csv_sink();
/// A table with a row for each transport, or a column if the rows would be too long.
std::unique_ptr<Sink> survey_sink();
/// One HTML page, which describes the hosts if it is given the outcome of conf.
std::unique_ptr<Sink> report_sink(const std::string& file, std::string command_line);

}  // namespace hawser::cli::perf

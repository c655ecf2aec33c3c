#pragma once

#include <map>

#include "perf/job.hpp"
#include "perf/options/spelling.hpp"
#include "perf/options/values.hpp"

namespace hawser::cli::perf {

/// Turns each test into jobs, with the options and loops that have been seen so far.
class Agenda {
 public:
  /// What the next test starts from.
  Job next;

  /// `option` is as the user typed it.
  void set(const Spelling& target, std::string_view option, std::string_view value);
  /// Takes VARIABLE:FIRST:LAST:STEP.
  void add_loop(std::string_view option, std::string_view text);
  void add_test(const Test& test);
  /// Latency, message rate and bandwidth on each transport; with `sweep`, for a range of sizes.
  void add_survey(bool sweep);

  std::vector<Job>& jobs() noexcept { return jobs_; }

 private:
  struct Loop {
    Spelling target;
    std::string option;
    std::vector<std::uint64_t> values;
  };

  template <class Change>
  void change(const Spelling& target, std::string_view option, Change apply);
  void set_number(const Spelling& target, std::string_view option, std::uint64_t value);
  void expand(const Test& test, std::span<const Loop> loops);
  void add_job(const Test& test);
  std::vector<std::string> unused_options(const Test& test);

  std::vector<Loop> loops_;
  /// How each side's value was last set.
  std::map<Parameter, std::array<std::string, 2>> typed_;
  Parameters ever_used_;
  std::vector<Job> jobs_;
};

}  // namespace hawser::cli::perf

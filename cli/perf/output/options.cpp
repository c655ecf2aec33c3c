#include "perf/output/options.hpp"

#include <fmt/format.h>

#include <hawser/text.hpp>

namespace hawser::cli::perf {
namespace {

Field field_of(std::string_view prefix, const ParameterInfo& parameter, const Settings& settings) {
  const std::string name = fmt::format("{}{}", prefix, parameter.name);
  if (parameter.text != nullptr) return {name, printable(settings.*parameter.text)};
  const std::uint64_t number = settings.*parameter.number;
  if (parameter.syntax == Syntax::time) return {name, static_cast<double>(number) / 1e9};
  return {name, number};
}

}  // namespace

Record given_options(const Job& job, Parameters left_out) {
  Parameters wanted = job.test->uses(job.local);
  wanted.remove(left_out);
  Record options;
  for (const ParameterInfo& parameter : all_parameters()) {
    if (!wanted.has(parameter.parameter)) continue;
    const bool here = job.local.given.has(parameter.parameter);
    const bool there = job.remote.given.has(parameter.parameter);
    if (const Field both = field_of("", parameter, job.local);
        here && there && both.value == field_of("", parameter, job.remote).value) {
      options.push_back(both);
      continue;
    }
    if (here) options.push_back(field_of("loc_", parameter, job.local));
    if (there) options.push_back(field_of("rem_", parameter, job.remote));
  }
  return options;
}

std::string value_of(const Field& field) {
  return std::visit([](const auto& value) { return fmt::format("{}", value); }, field.value);
}

std::string to_words(const Record& options) {
  std::string words;
  for (const Field& option : options) {
    words += fmt::format("{}{}={}", words.empty() ? "" : " ", option.name, value_of(option));
  }
  return words;
}

}  // namespace hawser::cli::perf

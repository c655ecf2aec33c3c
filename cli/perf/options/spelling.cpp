#include "perf/options/spelling.hpp"

#include <fmt/format.h>

namespace hawser::cli::perf {
namespace {

struct Prefix {
  std::string_view long_form;
  std::string_view short_form;
  bool local;
  bool remote;
};

constexpr Prefix prefixes[] = {
    {"--", "-", true, true}, {"--loc_", "-l", true, false}, {"--rem_", "-r", false, true}};

struct Renamed {
  std::string_view before;
  std::string_view now;
};

// These have loc_ and rem_ forms too.
constexpr Renamed long_per_side[] = {
    {"affinity", "cpu_affinity"}, {"rate", "static_rate"}, {"poll", "cq_poll"}};
constexpr Renamed short_per_side[] = {{"a", "ca"}, {"r", "sr"}, {"P", "cp"},   {"R", "nr"},
                                      {"T", "to"}, {"S", "sb"}, {"cpo", "cp1"}};
constexpr Renamed others[] = {{"--port", "--ip_port"}, {"--wait", "--wait_server"},
                              {"-p", "-ip"},           {"-W", "-ws"},
                              {"-M", "-mt"},           {"-u", "-uu"},
                              {"-Ar", "-ar"},          {"-aro", "-ar1"},
                              {"-cmo", "-cm1"},        {"-fo", "-f1"},
                              {"-vC", "-vvc"},         {"-vS", "-vvs"},
                              {"-vT", "-vvt"},         {"-vU", "-vvu"}};

bool spells(std::string_view option, std::string_view prefix, std::string_view name) {
  return !name.empty() && option.starts_with(prefix) && option.substr(prefix.size()) == name;
}

}  // namespace

std::optional<Spelling> find_parameter(std::string_view option) {
  for (const auto& [long_form, short_form, local, remote] : prefixes) {
    for (const ParameterInfo& parameter : all_parameters()) {
      if (local != remote && !parameter.per_side) continue;
      if (spells(option, long_form, parameter.long_option) ||
          spells(option, short_form, parameter.short_option)) {
        return Spelling{&parameter, local, remote, parameter.syntax != Syntax::flag};
      }
      if (parameter.syntax == Syntax::toggle && option.ends_with('1') &&
          spells(option.substr(0, option.size() - 1), short_form, parameter.short_option)) {
        return Spelling{&parameter, local, remote, false};
      }
    }
  }
  return std::nullopt;
}

std::size_t short_name_length(std::string_view word) {
  // A long name with a dash missing, such as -id, is a mistake and not -i with a value.
  if (find_parameter(word) || find_parameter(fmt::format("-{}", word))) return word.size();
  const std::size_t letters = std::min(word.find_first_of("0123456789.="), word.size());
  if (find_parameter(word.substr(0, letters))) return letters;
  // The values of these may begin with a letter.
  for (const std::string_view name : {"-i", "-li", "-ri", "-sr", "-lsr", "-rsr", "-H", "-oo"}) {
    if (word.starts_with(name)) return name.size();
  }
  return letters;
}

std::optional<std::string> modern_name(std::string_view option) {
  for (const Prefix& prefix : prefixes) {
    for (const auto& [before, now] : long_per_side) {
      if (spells(option, prefix.long_form, before)) return fmt::format("{}{}", prefix.long_form, now);
    }
    for (const auto& [before, now] : short_per_side) {
      if (spells(option, prefix.short_form, before)) return fmt::format("{}{}", prefix.short_form, now);
    }
  }
  for (const auto& [before, now] : others) {
    if (option == before) return std::string(now);
  }
  return std::nullopt;
}

}  // namespace hawser::cli::perf

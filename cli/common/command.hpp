#pragma once

#include <span>
#include <string>
#include <string_view>

#include <hawser/error.hpp>

#include "common/print.hpp"

namespace hawser::cli {

/// A command's name and the words after it.
using Arguments = std::span<char*>;

/// The exit status for a command line that makes no sense.
inline constexpr int usage_status = 2;

struct Command {
  std::string_view name;
  std::string_view summary;
  int (*run)(Arguments);
  /// All of its help, from which its manual page and its completions are made.
  std::string (*help)();
};

[[noreturn]] void reject_option(std::string_view word);
void warn_of_unknown_variables();
/// Says what is wrong with a command line, and returns the exit status.
int report_misuse(std::string_view command, const Exception& failure);

/// `parse` returns an optional request, which is empty if help was asked for, and throws for a bad command
/// line.
template <class Parse, class Run>
int parse_and_run(Arguments words, std::string_view help, Parse parse, Run run) {
  const std::string_view name = words[0];
  decltype(parse(words)) request;
  try {
    request = parse(words);
  } catch (const Exception& failure) {
    return report_misuse(name, failure);
  }
  if (request) return run(*request);
  print(help);
  return 0;
}

}  // namespace hawser::cli

#include "manual/completion.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "manual/outline.hpp"

namespace hawser::cli::manual {
namespace {

struct Option {
  std::vector<std::string> names;
  std::string value;  ///< What the help calls it. A switch has none.
  std::string meaning;
};

Option option_of(const Entry& entry) {
  Option option{.meaning = entry.meaning.substr(entry.per_side() ? 2 : 0)};
  for (std::string_view word : split(entry.term, " ")) {
    if (word.ends_with(',')) word.remove_suffix(1);
    if (!word.starts_with('-')) {
      option.value = word;
      continue;
    }
    option.names.emplace_back(word);
    if (!entry.per_side()) continue;
    for (const std::string_view side : {"loc", "rem"}) {
      option.names.push_back(word.starts_with("--") ? fmt::format("--{}_{}", side, word.substr(2))
                                                    : fmt::format("-{}{}", side[0], word.substr(1)));
    }
  }
  return option;
}

/// The choices of a value written as "0|1", or of a NAME whose meaning begins with a list of single words.
std::vector<Entry> values_of(const Option& option) {
  std::vector<Entry> values;
  if (option.value.find('|') != std::string::npos) {
    for (const std::string_view value : split(option.value, "|")) values.push_back({std::string(value), ""});
  } else if (option.value == "NAME") {
    const std::string list = option.meaning.substr(0, option.meaning.find(';'));
    for (const std::string_view item : split(list, ", ")) {
      for (const std::string_view value : split(item, " or ")) {
        values.push_back({std::string(value.substr(0, value.find(' '))), ""});
      }
    }
  }
  return values;
}

std::vector<Entry> candidates(std::string_view help, std::string_view previous, bool wants_option) {
  std::vector<Entry> options;
  std::vector<Entry> nouns;
  for (const Section& section : outline(help)) {
    for (const Entry& entry : section.entries) {
      if (section.title == "Commands" || section.title == "Tests") nouns.push_back(entry);
      if (!entry.is_option()) continue;
      const Option option = option_of(entry);
      if (!option.value.empty() && std::ranges::count(option.names, previous) != 0) return values_of(option);
      for (const std::string& name : option.names) options.push_back({name, option.meaning});
    }
  }
  return wants_option || nouns.empty() ? options : nouns;
}

}  // namespace

std::string completions(std::string_view help, std::string_view previous, std::string_view typed) {
  std::string lines;
  for (const auto& [word, meaning] : candidates(help, previous, typed.starts_with('-'))) {
    if (word.starts_with(typed)) lines += fmt::format("{}\t{}\n", word, meaning);
  }
  return lines;
}

}  // namespace hawser::cli::manual

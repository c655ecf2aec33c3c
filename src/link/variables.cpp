#include "link/variables.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include <hawser/text.hpp>

#include "os/strings.hpp"

namespace hawser::link {
namespace {

constexpr std::string_view variable_prefix = "HAWSER_";

/// The tests, the fuzzer and the script that installs packages read these.
bool is_for_development(std::string_view suffix) {
  return suffix.starts_with("TEST_") || suffix.starts_with("FUZZ_") || suffix == "INSTALL";
}

/// The longest common subsequence plus the common prefix, as a share of both lengths. Unlike the edit
/// distance, it does not favour short names when a whole word is missing.
double similarity(std::string_view one, std::string_view other) {
  std::vector<std::size_t> row(other.size() + 1);
  for (const char letter : one) {
    for (std::size_t i = 0, diagonal = 0; i < other.size(); ++i) {
      const std::size_t length = letter == other[i] ? diagonal + 1 : std::max(row[i], row[i + 1]);
      diagonal = std::exchange(row[i + 1], length);
    }
  }
  const std::size_t prefix = std::ranges::mismatch(one, other).in1 - one.begin();
  return static_cast<double>(row.back() + prefix) / static_cast<double>(one.size() + other.size());
}

}  // namespace

std::vector<VariableFault> variables_other_than(std::span<const std::string_view> known) {
  std::vector<VariableFault> faults;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (!text.starts_with(variable_prefix) || os::trimmed(text.substr(equals + 1)).empty()) continue;
    const std::string_view name = text.substr(0, equals);
    const std::string_view suffix = name.substr(variable_prefix.size());
    if (std::ranges::count(known, name) != 0 || is_for_development(suffix)) continue;
    const std::string_view nearest = std::ranges::max(known, {}, [&](std::string_view candidate) {
      return similarity(os::folded(suffix), os::folded(candidate.substr(variable_prefix.size())));
    });
    faults.push_back(
        {printable(name),
         fmt::format("{} is unknown and has no effect; the nearest name is {}", printable(name), nearest),
         true});
  }
  return faults;
}

}  // namespace hawser::link

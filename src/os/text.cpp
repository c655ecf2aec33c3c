#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include <hawser/text.hpp>

#include "os/strings.hpp"

namespace hawser {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr Unit size_units[] = {{"", 1},         {"b", 1},        {"k", 0x1p10},   {"kib", 0x1p10},
                               {"kb", 1e3},     {"m", 0x1p20},   {"mib", 0x1p20}, {"mb", 1e6},
                               {"g", 0x1p30},   {"gib", 0x1p30}, {"gb", 1e9},     {"t", 0x1p40},
                               {"tib", 0x1p40}, {"tb", 1e12}};
constexpr Unit time_units[] = {{"ns", 1},    {"us", 1e3}, {"ms", 1e6},   {"", 1e9},    {"s", 1e9},
                               {"sec", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}};

std::optional<std::int64_t> parse_quantity(std::string_view text, std::span<const Unit> units) {
  text = os::trimmed(text);
  double number = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  if (failure != std::errc()) return std::nullopt;
  const auto unit = std::ranges::find(units, os::folded({end, text.end()}), &Unit::name);
  if (unit == units.end()) return std::nullopt;
  number *= unit->factor;
  if (number >= 0 && number < 0x1p62) return std::llround(number);
  return std::nullopt;
}

}  // namespace

Result<std::uint64_t> parse_size(std::string_view text) {
  if (const auto bytes = parse_quantity(text, size_units)) return static_cast<std::uint64_t>(*bytes);
  return Error(Errc::invalid_argument,
               fmt::format("\"{}\" is not a size; write one like 65536, 64K or 1.5MiB", printable(text)));
}

Result<std::chrono::nanoseconds> parse_duration(std::string_view text) {
  if (const auto count = parse_quantity(text, time_units)) return std::chrono::nanoseconds(*count);
  return Error(Errc::invalid_argument,
               fmt::format("\"{}\" is not a duration; write one like 15s, 250ms or 20us", printable(text)));
}

std::string printable(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    if (letter >= ' ' && letter <= '~') {
      safe += letter;
    } else {
      safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(letter));
    }
  }
  return safe;
}

}  // namespace hawser

#include "common/quantity.hpp"

#include <fmt/format.h>

#include <cmath>
#include <vector>

namespace hawser::cli {
namespace {

struct Ladder {
  double to_first_unit;
  std::vector<std::string_view> units;
};

Ladder ladder(Quantity quantity, bool bits) {
  switch (quantity) {
    case Quantity::time:
      return {1e9, {"ns", "us", "ms", "sec"}};
    case Quantity::cost:
      return {1e9, {"ns/GB", "us/GB", "ms/GB", "sec/GB"}};
    case Quantity::bandwidth:
      if (bits) return {8, {"bits/sec", "Kb/sec", "Mb/sec", "Gb/sec", "Tb/sec"}};
      return {1, {"bytes/sec", "KB/sec", "MB/sec", "GB/sec", "TB/sec"}};
    case Quantity::rate:
      return {1, {"/sec", "K/sec", "M/sec", "G/sec", "T/sec"}};
    case Quantity::cpus:
      return {100, {"% cpus"}};
    case Quantity::percent:
      return {100, {"%"}};
    case Quantity::count:
      return {1, {"", "thousand", "million", "billion", "trillion"}};
    case Quantity::size:
      break;
  }
  return {1, {"bytes", "KB", "MB", "GB", "TB"}};
}

std::string digits(double value, const NumberStyle& style) {
  const std::size_t whole_digits = fmt::formatted_size("{:.0f}", value);
  const std::size_t decimals = style.precision > whole_digits ? style.precision - whole_digits : 0;
  std::string text = fmt::format("{:.{}f}", value, decimals);
  if (decimals > 0) text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  for (std::size_t end = std::min(text.find('.'), text.size()); end > 3 && !style.one_unit; end -= 3) {
    text.insert(end - 3, ",");
  }
  return text;
}

}  // namespace

Scaled scale(double value, Quantity quantity, const NumberStyle& style) {
  if (quantity == Quantity::size && !style.one_unit && value >= 1024) {
    constexpr std::string_view binary_units[] = {"KiB", "MiB", "GiB", "TiB"};
    const int step = std::min(std::ilogb(value) / 10, 4);
    const double whole = std::ldexp(value, -10 * step);
    if (whole == std::floor(whole)) {
      return {digits(whole, style), std::string(binary_units[step - 1]), digits(value, style)};
    }
  }
  const auto [to_first_unit, units] = ladder(quantity, style.bits);
  value *= to_first_unit;
  std::size_t step = 0;
  if (!style.one_unit && (quantity != Quantity::count || value >= 1e6)) {
    for (; value >= 1000 && step + 1 < units.size(); ++step) value /= 1000;
  }
  return {digits(value, style), std::string(units[step]), ""};
}

std::string to_text(double value, Quantity quantity, const NumberStyle& style) {
  const Scaled scaled = scale(value, quantity, style);
  return scaled.unit.empty() ? scaled.number : scaled.number + " " + scaled.unit;
}

}  // namespace hawser::cli

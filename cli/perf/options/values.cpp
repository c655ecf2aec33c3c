#include "perf/options/values.hpp"

#include <array>
#include <charconv>

#include <hawser/text.hpp>

#include "common/failure.hpp"

namespace hawser::cli::perf {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

// As in qperf, a lone small letter is a power of 1000, a lone capital is a power of 1024, and a fraction of a
// byte is dropped.
std::uint64_t parse_bytes(std::string_view option, std::string_view text) {
  double number = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  const bool decimal = text.ends_with('k') || text.ends_with('m') || text.ends_with('g');
  const auto unit = parse_size(fmt::format("1 {}{}", std::string_view(end, text.end()), decimal ? "b" : ""));
  // The small addend keeps 1.001k, which no double holds exactly, from becoming 1000.
  const double bytes = number * static_cast<double>(unit.value_or(0)) + 1e-6;
  if (failure != std::errc() || !unit || !(bytes < 0x1p62)) {
    fail(Errc::invalid_argument, "{}: bad size: {}; write one like 64, 4K or 1.5M", option, printable(text));
  }
  return static_cast<std::uint64_t>(bytes);
}

std::uint64_t parse_factor(std::string_view option, std::string_view text) {
  if (text.find('.') != std::string_view::npos) {
    fail(Errc::invalid_argument, "{}: a loop multiplies by a whole number: {} given", option,
         printable(text));
  }
  return parse_number(Syntax::size, option, text);
}

std::uint64_t parse_time(std::string_view option, std::string_view text) {
  const bool days = text.ends_with('d') || text.ends_with('D');
  const auto time =
      parse_duration(days ? std::string(text.substr(0, text.size() - 1)) + "h" : std::string(text));
  if (!time) {
    fail(Errc::invalid_argument, "bad argument: {}; {} takes a time, such as 2, 0.5, 250ms or 5m",
         printable(text), option);
  }
  const auto count = static_cast<std::uint64_t>(time->count());
  return days ? std::min(count, UINT64_MAX / 24) * 24 : count;
}

}  // namespace

std::uint64_t parse_number(Syntax syntax, std::string_view option, std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('-')) fail(Errc::invalid_argument, "{} requires a non-negative number", option);
  if (syntax == Syntax::size) return parse_bytes(option, text);
  if (syntax == Syntax::time) return parse_time(option, text);
  std::uint64_t count = 0;
  const auto [end, failure] =
      std::from_chars(text.begin() + (text.starts_with('+') ? 1 : 0), text.end(), count);
  if (failure != std::errc() || end != text.end()) {
    fail(Errc::invalid_argument, "bad argument: {}; {} takes a whole number", printable(text), option);
  }
  return count;
}

std::string canonical(std::string_view word) {
  std::string text(trimmed(word));
  for (std::size_t i = text.find_first_not_of('-'); i < text.size(); ++i) {
    text[i] = text[i] == '-' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(text[i])));
  }
  return text;
}

std::vector<std::uint64_t> parse_range(Syntax syntax, std::string_view option, std::string_view text) {
  std::array<std::string_view, 3> fields;
  for (std::string_view& field : fields) {
    const std::size_t colon = &field == &fields.back() ? std::string_view::npos : text.find(':');
    field = trimmed(text.substr(0, colon));
    if (colon != std::string_view::npos) text.remove_prefix(colon + 1);
  }
  const auto [first_text, last_text, step_text] = fields;
  if (last_text.empty()) fail(Errc::invalid_argument, "{}: must specify limit", option);
  if (syntax != Syntax::time) syntax = Syntax::size;
  const std::uint64_t one = syntax == Syntax::time ? std::nano::den : 1;
  const bool multiplies = step_text.starts_with('*');
  const std::uint64_t step = step_text.empty() ? 0
                             : multiplies      ? parse_factor(option, step_text.substr(1))
                                               : parse_number(syntax, option, step_text);
  const std::uint64_t first =
      first_text.empty() ? (multiplies ? one : 0) : parse_number(syntax, option, first_text);
  const std::uint64_t last = parse_number(syntax, option, last_text);
  if (step == 0)
    fail(Errc::invalid_argument, "{}: {}: increment must be positive", option, printable(step_text));
  if (multiplies && (step == 1 || first == 0)) {
    fail(Errc::invalid_argument, "{}: multiplying {} by {} would never end", option, first, step);
  }
  if (first > last) fail(Errc::invalid_argument, "{}: the first value is past the last", option);

  std::vector<std::uint64_t> values{first};
  while (multiplies ? values.back() <= last / step : last - values.back() >= step) {
    if (values.size() == most_jobs)
      fail(Errc::invalid_argument, "{}: a loop is limited to {} passes", option, most_jobs);
    values.push_back(multiplies ? values.back() * step : values.back() + step);
  }
  return values;
}

}  // namespace hawser::cli::perf

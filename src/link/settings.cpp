#include "link/settings.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <vector>

#include <hawser/text.hpp>

#include "link/variables.hpp"
#include "os/log.hpp"
#include "os/strings.hpp"
#include "os/try.hpp"

namespace hawser::link {
namespace {

using namespace std::chrono_literals;
using Duration = Settings::Duration;

Result<std::uint64_t> parse_count(std::string_view text) {
  const std::string word = os::folded(text);
  const bool hexadecimal = word.starts_with("0x");
  const char* end = word.data() + word.size();
  std::uint64_t count = 0;
  const auto read = std::from_chars(word.data() + (hexadecimal ? 2 : 0), end, count, hexadecimal ? 16 : 10);
  if (read.ec == std::errc() && read.ptr == end) return count;
  return Error(Errc::invalid_argument, fmt::format("\"{}\" is not a whole number", printable(text)));
}

Result<bool> parse_yes_or_no(std::string_view text) {
  if (const auto answer = os::parse_switch(text)) return *answer;
  return Error(Errc::invalid_argument, fmt::format("\"{}\" is neither yes nor no", printable(text)));
}

Result<std::uint64_t> parse_window(std::string_view text) {
  HAWSER_LET(size, parse_size(text));
  if (size >= min_window || !os::folded(text).ends_with("kb")) return size;
  return Error(Errc::invalid_argument,
               fmt::format("\"{}\" is {} bytes, as a KB is 1000; the least is 4096, written 4K or 4KiB",
                           printable(text), size));
}

Result<std::string> parse_text(std::string_view text) { return std::string(text); }

constexpr auto between(std::uint64_t least, std::uint64_t most) {
  return [=](std::uint64_t value) { return value >= least && value <= most; };
}

constexpr auto anything = [](const auto&) { return true; };

/// An option's second variable, or "".
const char* alias_of(std::string_view variable) {
  if (variable == "HAWSER_TRANSPORTS") return "HAWSER_TRANSPORT";
  return variable == "HAWSER_TYPE_OF_SERVICE" ? "HAWSER_TOS" : "";
}

Result<void> store(auto& setting, const auto& value) {
  setting = value;
  return {};
}

Result<void> store(std::string& name, const std::string& text) { return store(name, os::trimmed(text)); }

Result<void> store(Address& source, const std::string& ip) {
  if (os::trimmed(ip).empty()) return {};
  const auto address = Address::from_ip(ip);
  return address ? store(source, *address) : address.error().within("the source address");
}

/// How one option is named, read from text and checked.
template <class Setting, class Given, class Parse, class Valid = decltype(anything)>
struct Rule {
  Error refusal(std::string_view source) const {
    return {Errc::invalid_argument, fmt::format("{} must {}", source, demand)};
  }
  Result<Given> read(std::string_view text, std::string_view source) const {
    const auto parsed = parse(text);
    if (!parsed) return parsed.error().within(source);
    if (!valid(*parsed)) return refusal(source);
    const auto value = static_cast<Given>(*parsed);
    Setting trial{};
    if (const auto stored = store(trial, value); !stored) return stored.error().within(source);
    return value;
  }
  Result<std::optional<Given>> read_variable(const char* source) const {
    const char* text = std::getenv(source);
    if (text == nullptr || os::trimmed(text).empty()) return std::optional<Given>();
    HAWSER_LET(value, read(text, source));
    return std::optional(value);
  }
  Result<std::optional<Given>> read_environment() const {
    const char* alias = alias_of(variable);
    HAWSER_LET(own, read_variable(variable));
    HAWSER_LET(other, read_variable(alias));
    if (!own || !other || *own == *other) return own ? own : other;
    return Error(Errc::invalid_argument,
                 fmt::format("{}={} and {}={} set the same option and disagree; unset one", variable,
                             printable(std::getenv(variable)), alias, printable(std::getenv(alias))));
  }

  Setting Settings::*setting;
  std::optional<Given> Options::*option;
  std::string_view name;
  const char* variable;
  Parse parse;
  Valid valid;
  std::string_view demand;
};

template <class Setting, class Given, class Parse, class Valid = decltype(anything)>
auto rule(Setting Settings::*setting, std::optional<Given> Options::*option, std::string_view name,
          const char* variable, Parse parse, Valid valid = anything, std::string_view demand = {}) {
  return Rule<Setting, Given, Parse, Valid>{setting, option, name, variable, parse, valid, demand};
}

/// Stops at the first error.
Result<void> for_each_rule(auto visit) {
  const auto not_negative = [](Duration time) { return time >= 0s; };
  Result<void> outcome;
  const auto each = [&](const auto&... rules) { static_cast<void>((... && (outcome = visit(rules)))); };
  each(rule(
           &Settings::transports, &Options::transports, "transports", "HAWSER_TRANSPORTS", Transports::parse,
           [](Transports set) { return set != Transports(); }, "name at least one transport"),
       rule(&Settings::window, &Options::window, "window", "HAWSER_WINDOW", parse_window,
            between(min_window, max_window), "be from 4 KiB to 1 GiB"),
       rule(&Settings::queue_depth, &Options::queue_depth, "queue_depth", "HAWSER_QUEUE_DEPTH", parse_count,
            between(8, 16384), "be from 8 to 16384"),
       rule(&Settings::max_message, &Options::max_message, "max_message", "HAWSER_MAX_MESSAGE", parse_size,
            between(1, UINT64_MAX), "be at least 1"),
       rule(
           &Settings::connect_timeout, &Options::connect_timeout, "connect_timeout", "HAWSER_CONNECT_TIMEOUT",
           parse_duration, [](Duration time) { return time > 0s; }, "be more than 0"),
       rule(
           &Settings::keepalive, &Options::keepalive, "keepalive", "HAWSER_KEEPALIVE", parse_duration,
           [](Duration time) { return time == 0s || time >= 1s; }, "be 1 s or more, or 0 for never"),
       rule(&Settings::linger, &Options::linger, "linger", "HAWSER_LINGER", parse_duration, not_negative,
            "not be negative"),
       rule(&Settings::spin, &Options::spin, "spin", "HAWSER_SPIN", parse_duration, not_negative,
            "not be negative"),
       rule(&Settings::source_address, &Options::source_address, "source_address", "HAWSER_SOURCE_ADDRESS",
            parse_text),
       rule(&Settings::device, &Options::device, "device", "HAWSER_DEVICE", parse_text),
       rule(&Settings::remote_device, &Options::remote_device, "remote_device", "HAWSER_REMOTE_DEVICE",
            parse_text),
       rule(&Settings::type_of_service, &Options::type_of_service, "type_of_service",
            "HAWSER_TYPE_OF_SERVICE", parse_count, between(0, 255), "be from 0 to 255"),
       rule(&Settings::backlog, &Options::backlog, "backlog", "HAWSER_BACKLOG", parse_count,
            between(1, 1 << 20), "be from 1 to 1048576"),
       rule(&Settings::reuse_port, &Options::reuse_port, "reuse_port", "HAWSER_REUSE_PORT", parse_yes_or_no),
       rule(&Settings::rdma_cm, &Options::rdma_cm, "rdma_cm", "HAWSER_RDMA_CM", parse_yes_or_no),
       rule(&Settings::must_pin, &Options::must_pin, "must_pin", "HAWSER_MUST_PIN", parse_yes_or_no),
       rule(&Settings::allow_bypass, &Options::allow_bypass, "allow_bypass", "HAWSER_ALLOW_BYPASS",
            parse_yes_or_no));
  return outcome;
}

std::string called(std::string_view name) { return fmt::format("the option {}", name); }

std::vector<VariableFault> unknown_variables() {
  std::vector<std::string_view> known{"HAWSER_LOG"};
  static_cast<void>(for_each_rule([&](const auto& each) -> Result<void> {
    known.insert(known.end(), {each.variable, alias_of(each.variable)});
    return {};
  }));
  std::erase(known, "");
  return variables_other_than(known);
}

}  // namespace

Result<Settings> Settings::resolve(const Options& options) {
  if (static std::atomic_flag logged; !logged.test_and_set()) {
    for (const VariableFault& fault : unknown_variables()) os::log(fault.message);
  }
  Settings made;
  const auto choose = [&](const auto& each) -> Result<void> {
    if (const auto& given = options.*each.option) {
      if (!each.valid(*given)) return each.refusal(called(each.name));
      return store(made.*each.setting, *given);
    }
    HAWSER_LET(value, each.read_environment());
    return value ? store(made.*each.setting, *value) : Result<void>();
  };
  HAWSER_TRY(for_each_rule(choose));
  if (options.domain) made.domain = options.domain->identity();

  // So that adding any of them to the clock cannot overflow.
  for (Duration* time : {&made.connect_timeout, &made.keepalive, &made.linger, &made.spin}) {
    *time = std::min<Duration>(*time, 24h * 365 * 50);
  }
  return made;
}

}  // namespace hawser::link

namespace hawser {

Result<void> Options::set(std::string_view name, std::string_view text) {
  std::vector<std::string_view> names;
  const std::string wanted = os::folded(name);
  const auto set_if_wanted = [&](const auto& each) -> Result<void> {
    names.push_back(each.name);
    if (each.name != wanted) return {};
    HAWSER_LET(value, each.read(text, link::called(each.name)));
    this->*each.option = value;
    return {};
  };
  HAWSER_TRY(link::for_each_rule(set_if_wanted));
  if (std::ranges::count(names, wanted) != 0) return {};
  return Error(Errc::invalid_argument, fmt::format("there is no option \"{}\"; there are {}", printable(name),
                                                   fmt::join(names, ", ")));
}

std::vector<VariableFault> check_environment() {
  std::vector<VariableFault> faults = link::unknown_variables();
  static_cast<void>(link::for_each_rule([&](const auto& each) -> Result<void> {
    if (const auto value = each.read_environment(); !value) {
      const std::string& message = value.error().message();
      // It begins with the spelling that is at fault.
      faults.push_back({message.substr(0, message.find_first_of(" :=")), message});
    }
    return {};
  }));
  return faults;
}

}  // namespace hawser

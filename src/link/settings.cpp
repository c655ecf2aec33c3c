#include "link/settings.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cstdlib>

#include <hawser/text.hpp>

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

Result<std::string> parse_text(std::string_view text) { return std::string(text); }

constexpr auto between(std::uint64_t least, std::uint64_t most) {
  return [=](std::uint64_t value) { return value >= least && value <= most; };
}

constexpr auto anything = [](const auto&) { return true; };

/// Takes each setting from its option or else its variable, and keeps the first complaint.
class Chooser {
 public:
  template <class Setting, class Given, class Parse, class Valid = decltype(anything)>
  void choose(Setting& setting, const std::optional<Given>& given, std::string_view name,
              const char* variable, Parse parse, Valid valid = anything, std::string_view rule = {}) {
    const auto take = [&](const auto& value, const std::string& source) {
      if (!valid(value)) return complain({Errc::invalid_argument, fmt::format("{} must {}", source, rule)});
      setting = static_cast<Given>(value);
    };
    if (given) return take(*given, fmt::format("the option {}", name));
    const char* text = std::getenv(variable);
    if (text == nullptr || os::trimmed(text).empty()) return;
    const auto parsed = parse(text);
    if (!parsed) return complain(parsed.error().within(variable));
    take(*parsed, variable);
  }

  const Result<void>& outcome() const { return outcome_; }

 private:
  void complain(const Error& error) {
    if (outcome_) outcome_ = error;
  }

  Result<void> outcome_;
};

}  // namespace

Result<Settings> Settings::resolve(const Options& options) {
  const auto not_negative = [](Duration time) { return time >= 0s; };
  Settings made;
  std::string source;
  Chooser each;
  each.choose(
      made.transports, options.transports, "transports", "HAWSER_TRANSPORT", Transports::parse,
      [](Transports set) { return set != Transports(); }, "name at least one transport");
  each.choose(made.window, options.window, "window", "HAWSER_WINDOW", parse_size,
              between(min_window, max_window), "be from 4 KiB to 1 GiB");
  each.choose(made.queue_depth, options.queue_depth, "queue_depth", "HAWSER_QUEUE_DEPTH", parse_count,
              between(8, 16384), "be from 8 to 16384");
  each.choose(made.max_message, options.max_message, "max_message", "HAWSER_MAX_MESSAGE", parse_size,
              between(1, UINT64_MAX), "be at least 1");
  each.choose(
      made.connect_timeout, options.connect_timeout, "connect_timeout", "HAWSER_CONNECT_TIMEOUT",
      parse_duration, [](Duration time) { return time > 0s; }, "be more than 0");
  each.choose(
      made.keepalive, options.keepalive, "keepalive", "HAWSER_KEEPALIVE", parse_duration,
      [](Duration time) { return time == 0s || time >= 1s; }, "be 1 s or more, or 0 for never");
  each.choose(made.linger, options.linger, "linger", "HAWSER_LINGER", parse_duration, not_negative,
              "not be negative");
  each.choose(made.spin, options.spin, "spin", "HAWSER_SPIN", parse_duration, not_negative,
              "not be negative");
  each.choose(source, options.source_address, "source_address", "HAWSER_SOURCE_ADDRESS", parse_text);
  each.choose(made.device, options.device, "device", "HAWSER_DEVICE", parse_text);
  each.choose(made.remote_device, options.remote_device, "remote_device", "HAWSER_REMOTE_DEVICE", parse_text);
  each.choose(made.type_of_service, options.type_of_service, "type_of_service", "HAWSER_TOS", parse_count,
              between(0, 255), "be from 0 to 255");
  each.choose(made.backlog, options.backlog, "backlog", "HAWSER_BACKLOG", parse_count, between(1, 1 << 20),
              "be from 1 to 1048576");
  each.choose(made.reuse_port, options.reuse_port, "reuse_port", "HAWSER_REUSE_PORT", parse_yes_or_no);
  each.choose(made.rdma_cm, options.rdma_cm, "rdma_cm", "HAWSER_RDMA_CM", parse_yes_or_no);
  each.choose(made.must_pin, options.must_pin, "must_pin", "HAWSER_MUST_PIN", parse_yes_or_no);
  HAWSER_TRY(each.outcome());
  if (options.domain) made.domain = options.domain->identity();

  // So that adding any of them to the clock cannot overflow.
  for (Duration* time : {&made.connect_timeout, &made.keepalive, &made.linger, &made.spin}) {
    *time = std::min<Duration>(*time, 24h * 365 * 50);
  }
  made.device = std::string(os::trimmed(made.device));
  made.remote_device = std::string(os::trimmed(made.remote_device));
  if (!os::trimmed(source).empty()) {
    auto address = Address::from_ip(os::trimmed(source));
    if (!address) return address.error().within("the source address");
    made.source_address = *address;
  }
  return made;
}

}  // namespace hawser::link

#include "perf/options/agenda.hpp"

#include <hawser/text.hpp>

#include "common/failure.hpp"

namespace hawser::cli::perf {
namespace {

constexpr std::string_view each_transport = "each";

}  // namespace

template <class Change>
void Agenda::change(const Spelling& target, std::string_view option, Change apply) {
  const ParameterInfo& parameter = *target.parameter;
  for (const Side side : {Side::client, Side::server}) {
    if (!(side == Side::client ? target.local : target.remote)) continue;
    Settings& settings = side == Side::client ? next.local : next.remote;
    apply(settings);
    check_limit(parameter, settings);
    settings.given.add({parameter.parameter});
    typed_[parameter.parameter][static_cast<std::size_t>(side)] = option;
  }
}

void Agenda::set_number(const Spelling& target, std::string_view option, std::uint64_t value) {
  change(target, option, [&](Settings& settings) { settings.*target.parameter->number = value; });
}

void Agenda::set(const Spelling& target, std::string_view option, std::string_view value) {
  const ParameterInfo& parameter = *target.parameter;
  if (parameter.text == nullptr)
    return set_number(target, option, parse_number(parameter.syntax, option, value));
  std::string text(value);
  if (parameter.parameter == Parameter::transport) {
    text = canonical(value);
    if (text != each_transport) Transports::parse(text).value();
  }
  change(target, option, [&](Settings& settings) { settings.*parameter.text = text; });
}

void Agenda::add_loop(std::string_view option, std::string_view text) {
  const std::size_t colon = text.find(':');
  const std::string variable = colon == 0 ? "msg_size" : canonical(text.substr(0, colon));
  for (const std::string& name : {"--" + variable, "-" + variable}) {
    const std::optional<Spelling> target = find_parameter(name);
    if (!target || target->parameter->number == nullptr) continue;
    const std::string_view range = colon == std::string_view::npos ? "" : text.substr(colon + 1);
    loops_.push_back({*target, name, parse_range(target->parameter->syntax, option, range)});
    return;
  }
  fail(Errc::invalid_argument, "{}: {}: no such variable", option, printable(variable));
}

void Agenda::add_test(const Test& test) {
  if (next.local.transport != each_transport || !test.uses(next.local).has(Parameter::transport)) {
    return expand(test, loops_);
  }
  next.optional = true;
  for (const Transport transport : {Transport::shm, Transport::rdma, Transport::tcp}) {
    next.local.transport = next.remote.transport = to_string(transport);
    expand(test, loops_);
  }
  next.optional = false;
  next.local.transport = next.remote.transport = each_transport;
}

void Agenda::add_survey(bool sweep) {
  const auto set_default = [this](std::string_view option, std::string_view value) {
    const Spelling target = find_parameter(option).value();
    if (!next.local.given.has(target.parameter->parameter)) set(target, option, value);
  };
  set_default("--transport", each_transport);
  set_default("--time", sweep ? "0.2" : "0.5");
  const bool sized = next.local.given.has(Parameter::msg_size) || !loops_.empty();
  if (sweep && !sized) add_loop("--loop", "msg_size:4:4M:*4");
  add_test(*find_test("msg_lat"));
  if (!sweep && !sized) add_loop("--loop", "msg_size:64:64K:*1024");
  add_test(*find_test("msg_bw"));
}

void Agenda::expand(const Test& test, std::span<const Loop> loops) {
  if (loops.empty()) return add_job(test);
  const Loop& outermost = loops.front();
  for (const std::uint64_t value : outermost.values) {
    set_number(outermost.target, outermost.option, value);
    expand(test, loops.subspan(1));
  }
}

void Agenda::add_job(const Test& test) {
  if (jobs_.size() == most_jobs) fail(Errc::invalid_argument, "a command is limited to {} tests", most_jobs);
  check_settings(test, with_defaults(test, next.local));
  Job& job = jobs_.emplace_back(next);
  next.notices.clear();
  job.test = &test;
  if (test.kind != Kind::conf) job.warnings = unused_options(test);
}

std::vector<std::string> Agenda::unused_options(const Test& test) {
  ever_used_.add(test.uses(next.local));
  std::vector<std::string> warnings;
  for (const auto& [parameter, options] : typed_) {
    if (ever_used_.has(parameter)) continue;
    for (const std::string& option : options) {
      const std::string warning = fmt::format("warning: {} set but not used in test {}", option, test.name);
      if (!option.empty() && (warnings.empty() || warnings.back() != warning)) warnings.push_back(warning);
    }
  }
  return warnings;
}

}  // namespace hawser::cli::perf

#include <fmt/format.h>

#include <hawser/text.hpp>

#include "common/print.hpp"
#include "perf/output/figures.hpp"
#include "perf/output/sink.hpp"

namespace hawser::cli::perf {
namespace {

/// The aligned rows under a heading.
class Block {
 public:
  explicit Block(const NumberStyle& style) : style_(style) {}

  void always(std::string name, double value, Quantity quantity) {
    const auto [number, unit, exact] = scale(value, quantity, style_);
    number_width_ = std::max(number_width_, number.size());
    add({std::move(name), number, fmt::format(" {}{}", unit, exact.empty() ? "" : " (" + exact + ")")});
  }
  template <class Number>
  void unless_zero(std::string name, Number value, Quantity quantity) {
    if (value != 0) always(std::move(name), static_cast<double>(value), quantity);
  }
  void text(std::string name, std::string_view value) {
    if (!value.empty()) add({std::move(name), "", printable(value)});
  }

  std::string str() const {
    std::string all;
    for (const auto& [name, number, rest] : rows_) {
      all += fmt::format("    {:<{}}  =  {:>{}}{}\n", name, name_width_, number,
                         number.empty() ? 0 : number_width_, rest);
    }
    return all;
  }

 private:
  struct Row {
    std::string name;
    std::string number;
    std::string rest;
  };
  void add(Row row) {
    name_width_ = std::max(name_width_, row.name.size());
    rows_.push_back(std::move(row));
  }

  NumberStyle style_;
  std::vector<Row> rows_;
  std::size_t name_width_ = 0;
  std::size_t number_width_ = 0;
};

void add_host(Block& block, const std::string& prefix, const Host& host) {
  block.text(prefix + "node", host.node);
  block.text(prefix + "cpu", host.cpu);
  block.text(prefix + "os", host.os);
  block.text(prefix + "qperf", host.qperf);
}

void add_result(Block& block, const Outcome& outcome, const Figures& figures) {
  const Test& test = *outcome.job.test;
  const Display& display = outcome.job.display;
  // qperf's tests show what qperf shows unless asked for more, so that its scripts can read them.
  const bool ours = !test.index;
  if (test.kind == Kind::latency) {
    block.always("latency", figures.latency, Quantity::time);
    for (const auto& [name, share] : percentiles) {
      if (ours || display.percentiles)
        block.always(fmt::format("{}_latency", name), figures.quantile(share), Quantity::time);
    }
  } else if (test.kind == Kind::bandwidth) {
    if (!test.family.reliable) block.always("send_bw", figures.send_bandwidth, Quantity::bandwidth);
    block.always(test.family.reliable ? "bw" : "recv_bw", figures.bandwidth, Quantity::bandwidth);
  }
  if (test.kind == Kind::rate || display.statistics >= 1 || (ours && test.kind == Kind::bandwidth)) {
    block.always("msg_rate", figures.message_rate, Quantity::rate);
  }
  if (display.loss && !test.family.reliable) {
    block.always("loss", figures.loss, Quantity::percent);
    block.always("lost_msgs", static_cast<double>(figures.lost), Quantity::count);
  }
  if (outcome.job.local.verify != 0)
    block.always("verified_msgs", static_cast<double>(figures.verified), Quantity::count);
  if (display.statistics >= 1 && figures.bytes_copied) {
    block.always("bytes_copied", static_cast<double>(*figures.bytes_copied), Quantity::size);
  }
  if (const auto& path = outcome.medium.path) {
    block.text("transport", outcome.medium.transport);
    block.text("device", path->device);
    if (display.used >= 1 && !path->passed_over.empty()) block.text("path", path->to_string());
  }
}

void add_setting(Block& block, const std::string& name, const ParameterInfo& parameter,
                 const Settings& settings) {
  if (parameter.text != nullptr) return block.text(name, settings.*parameter.text);
  const auto value = static_cast<double>(settings.*parameter.number);
  if (parameter.syntax == Syntax::time) return block.unless_zero(name, value / 1e9, Quantity::time);
  block.unless_zero(name, value, parameter.syntax == Syntax::size ? Quantity::size : Quantity::count);
}

void add_settings(Block& block, const Job& job) {
  const Parameters used = job.test->uses(job.local);
  for (const ParameterInfo& parameter : all_parameters()) {
    const Parameter which = parameter.parameter;
    const bool given = job.local.given.has(which) || job.remote.given.has(which);
    const bool wanted = job.display.used >= (given ? 1 : 2) && (given || parameter.is_qperfs());
    if (!wanted || !used.has(which) || which == Parameter::static_rate || which == Parameter::transport)
      continue;
    const std::string name(parameter.name);
    if (parameter.text != nullptr ? job.local.*parameter.text == job.remote.*parameter.text
                                  : job.local.*parameter.number == job.remote.*parameter.number) {
      add_setting(block, name, parameter, job.local);
    } else {
      add_setting(block, "loc_" + name, parameter, job.local);
      add_setting(block, "rem_" + name, parameter, job.remote);
    }
  }
}

void add_cpu(Block& block, const std::string& prefix, const Results& side, unsigned level) {
  using enum Timer;
  if (level == 0 || side.seconds() == 0) return;
  const auto add_share = [&](const char* name, double busy) {
    block.unless_zero(prefix + name, busy / side.seconds(), Quantity::cpus);
  };
  add_share("cpus_used", cpu_time(side));
  if (level == 1) return;
  add_share("cpus_user", side.seconds(user) + side.seconds(nice));
  add_share("cpus_intr", side.seconds(irq) + side.seconds(softirq));
  add_share("cpus_kernel", side.seconds(system) + side.seconds(steal));
  add_share("cpus_iowait", side.seconds(iowait));
  block.unless_zero(prefix + "real_time", side.seconds(), Quantity::time);
  block.unless_zero(prefix + "cpu_time", cpu_time(side), Quantity::time);
}

using Directions = std::initializer_list<std::pair<std::string, Traffic>>;

void add_node(Block& block, const Display& display, const std::string& prefix, const Results& side,
              Directions directions) {
  add_cpu(block, prefix, side, display.time);
  if (display.statistics < 2) return;
  for (const auto& [name, traffic] : directions)
    block.unless_zero(prefix + name + "errors", traffic.errors, Quantity::count);
  for (const auto& [name, traffic] : directions)
    block.unless_zero(prefix + name + "bytes", traffic.bytes, Quantity::size);
  for (const auto& [name, traffic] : directions)
    block.unless_zero(prefix + name + "msgs", traffic.messages, Quantity::count);
  block.unless_zero(prefix + "max_cqe", side.largest_batch, Quantity::count);
}

void add_nodes(Block& block, const Display& display, const Figures& figures) {
  if (display.time >= 1) {
    block.unless_zero("send_cost", figures.send_cost, Quantity::cost);
    block.unless_zero("recv_cost", figures.receive_cost, Quantity::cost);
  }
  const Results& local = figures.local;
  const Results& remote = figures.remote;
  for (const auto& [from, to] : {std::pair(&local, &remote), {&remote, &local}}) {
    const bool one_way =
        from->sent.bytes != 0 && to->received.bytes != 0 && to->sent.bytes == 0 && from->received.bytes == 0;
    if (!one_way || display.unify_nodes) continue;
    add_node(block, display, "send_", *from, {{"", from->sent}});
    add_node(block, display, "recv_", *to, {{"", to->received}});
    return;
  }
  add_node(block, display, "loc_", local, {{"send_", local.sent}, {"recv_", local.received}});
  add_node(block, display, "rem_", remote, {{"send_", remote.sent}, {"recv_", remote.received}});
}

void add_raw_counters(Block& block, const std::string& prefix, const Results& side) {
  block.unless_zero(prefix + "no_cpus", side.cpus, Quantity::count);
  block.unless_zero(prefix + "no_ticks", side.ticks_per_second, Quantity::count);
  block.unless_zero(prefix + "max_cqes", side.largest_batch, Quantity::count);
  std::uint8_t timer = 0;
  for (const char* name : {"real", "user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal"}) {
    block.unless_zero(prefix + "timer_" + name, side.seconds(static_cast<Timer>(timer++)), Quantity::time);
  }
  for (const auto& [name, traffic] : Directions{{"s", side.sent},
                                                {"r", side.received},
                                                {"rem_s", side.peer_sent},
                                                {"rem_r", side.peer_received}}) {
    block.unless_zero(prefix + name + "_no_bytes", traffic.bytes, Quantity::size);
    block.unless_zero(prefix + name + "_no_msgs", traffic.messages, Quantity::count);
    block.unless_zero(prefix + name + "_no_errs", traffic.errors, Quantity::count);
  }
}

class TextSink final : public Sink {
  void begin(const Job& job) override {
    std::string lines;
    for (const std::string& notice : job.notices) lines += notice + '\n';
    lines += fmt::format("{}:\n", job.test->name);
    for (const std::string& warning : job.warnings) lines += warning + '\n';
    print(lines);
  }

  void add(const Outcome& outcome) override {
    const Job& job = outcome.job;
    Block block(job.display.numbers);
    if (job.test->kind == Kind::conf) {
      add_host(block, "loc_", outcome.local_host);
      add_host(block, "rem_", outcome.remote_host);
    } else if (job.test->measures()) {
      const Figures figures(outcome);
      add_result(block, outcome, figures);
      add_settings(block, job);
      add_nodes(block, job.display, figures);
      if (job.display.debug) {
        add_raw_counters(block, "l_", figures.local);
        add_raw_counters(block, "r_", figures.remote);
      }
    }
    print(block.str());
  }
};

}  // namespace

std::unique_ptr<Sink> text_sink() { return std::make_unique<TextSink>(); }

}  // namespace hawser::cli::perf

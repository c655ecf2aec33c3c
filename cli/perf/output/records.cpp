#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/print.hpp"
#include "common/record.hpp"
#include "perf/output/figures.hpp"
#include "perf/output/options.hpp"
#include "perf/output/sink.hpp"

namespace hawser::cli::perf {
namespace {

double rounded(double value) { return std::round(value * 1000) / 1000; }

Record describe_hosts(const Outcome& outcome) {
  Record record{{"test", "conf"}, {"server", outcome.job.server.to_string()}};
  for (const auto& [prefix, host] :
       {std::pair<std::string, Host>("loc_", outcome.local_host), {"rem_", outcome.remote_host}}) {
    record.insert(record.end(), {{prefix + "node", host.node},
                                 {prefix + "cpu", host.cpu},
                                 {prefix + "os", host.os},
                                 {prefix + "qperf", host.qperf}});
  }
  return record;
}

Record describe(const Outcome& outcome) {
  const Test& test = *outcome.job.test;
  const Settings& settings = outcome.job.local;
  if (test.kind == Kind::conf) return describe_hosts(outcome);
  if (!test.measures()) return {{"test", std::string(test.name)}};

  const Figures figures(outcome);
  Record record{{"test", std::string(test.name)},
                {"transport", outcome.medium.transport},
                {"msg_size", test.message_bytes(settings)},
                {"msg_per_sec", rounded(figures.message_rate)},
                {"bytes_per_sec", rounded(figures.bandwidth)}};
  if (test.kind == Kind::latency) {
    record.push_back({"latency_ns", rounded(figures.latency * 1e9)});
    for (const auto& [name, share] : percentiles) {
      record.push_back({fmt::format("{}_ns", name), rounded(figures.quantile(share) * 1e9)});
    }
  }
  if (outcome.job.display.time != 0) {
    for (const auto& [name, side] :
         {std::pair("loc_cpus_used", &figures.local), {"rem_cpus_used", &figures.remote}}) {
      if (side->seconds() > 0) record.push_back({name, rounded(cpu_time(*side) / side->seconds())});
    }
  }
  if (!test.family.reliable) {
    record.insert(record.end(), {{"sent_bytes_per_sec", rounded(figures.send_bandwidth)},
                                 {"lost", figures.lost},
                                 {"loss", figures.loss}});
  }
  if (settings.verify != 0 || figures.verified != 0) record.push_back({"verified", figures.verified});
  if (figures.bytes_copied) record.push_back({"bytes_copied", *figures.bytes_copied});
  if (test.family.uses.has(Parameter::batch)) record.push_back({"batch", settings.batch});
  record.insert(record.end(),
                {{"messages", figures.local.received.messages + figures.remote.received.messages},
                 {"seconds", figures.local.seconds()},
                 {"parallel", settings.parallel},
                 {"server", outcome.job.server.to_string()}});
  if (!outcome.medium.device.empty()) record.push_back({"device", outcome.medium.device});
  if (outcome.medium.path) record.push_back({"path", outcome.medium.path->to_string()});
  return record;
}

Record other_options(const Job& job) {
  return given_options(job,
                       {Parameter::batch, Parameter::msg_size, Parameter::parallel, Parameter::transport});
}

/// A spreadsheet would take some first characters for the start of a formula.
std::string csv_cell(std::string text) {
  if (text.find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of(",\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

/// Keeps standard output for the records alone.
class RecordSink : public Sink {
  void begin(const Job& job) override {
    for (const std::string& notice : job.notices) note(notice);
    for (const std::string& warning : job.warnings) note(warning);
  }
};

class JsonSink final : public RecordSink {
  void add(const Outcome& outcome) override {
    Record record = describe(outcome);
    for (Field& option : other_options(outcome.job)) record.push_back(std::move(option));
    print(to_json(record));
  }
};

constexpr std::string_view csv_columns[] = {"test",
                                            "transport",
                                            "msg_size",
                                            "msg_per_sec",
                                            "bytes_per_sec",
                                            "latency_ns",
                                            "min_ns",
                                            "p50_ns",
                                            "p90_ns",
                                            "p99_ns",
                                            "p999_ns",
                                            "max_ns",
                                            "sent_bytes_per_sec",
                                            "lost",
                                            "loss",
                                            "verified",
                                            "bytes_copied",
                                            "batch",
                                            "messages",
                                            "seconds",
                                            "parallel",
                                            "device",
                                            "server",
                                            "options"};

class CsvSink final : public RecordSink {
  void add(const Outcome& outcome) override {
    if (!outcome.job.test->measures()) {
      if (outcome.job.test->kind == Kind::conf) note("warning: conf has no row in CSV; use --json");
      return;
    }
    Record record = describe(outcome);
    record.push_back({"options", to_words(other_options(outcome.job))});
    std::string header;
    std::string row;
    for (const std::string_view& column : csv_columns) {
      const char separator = &column == std::end(csv_columns) - 1 ? '\n' : ',';
      header.append(column).push_back(separator);
      if (const auto field = std::ranges::find(record, column, &Field::name); field != record.end()) {
        row += csv_cell(value_of(*field));
      }
      row += separator;
    }
    print(std::exchange(started_, true) ? row : header + row);
  }

  bool started_ = false;
};

}  // namespace

std::unique_ptr<Sink> json_sink() { return std::make_unique<JsonSink>(); }

std::unique_ptr<Sink> csv_sink() { return std::make_unique<CsvSink>(); }

}  // namespace hawser::cli::perf

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "common/print.hpp"
#include "common/record.hpp"
#include "perf/output/figures.hpp"
#include "perf/output/sink.hpp"

namespace hawser::cli::perf {
namespace {

double rounded(double value) { return std::round(value * 1000) / 1000; }

Record describe_hosts(const Outcome& outcome) {
  Record record{{"test", "conf"}};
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
                 {"parallel", settings.parallel}});
  if (!outcome.medium.device.empty()) record.push_back({"device", outcome.medium.device});
  if (outcome.medium.path) record.push_back({"path", outcome.medium.path->to_string()});
  return record;
}

/// Keeps standard output for the records alone.
class RecordSink : public Sink {
  void begin(const Job& job) override {
    for (const std::string& notice : job.notices) note(notice);
    for (const std::string& warning : job.warnings) note(warning);
  }
};

class JsonSink final : public RecordSink {
  void add(const Outcome& outcome) override { print(to_json(describe(outcome))); }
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
                                            "device"};

class CsvSink final : public RecordSink {
  // No column holds text from the peer or the user, so none needs quoting.
  void add(const Outcome& outcome) override {
    if (!outcome.job.test->measures()) {
      if (outcome.job.test->kind == Kind::conf) note("warning: conf has no row in CSV; use --json");
      return;
    }
    const Record record = describe(outcome);
    std::string header;
    std::string row;
    for (const std::string_view& column : csv_columns) {
      const char separator = &column == std::end(csv_columns) - 1 ? '\n' : ',';
      header.append(column).push_back(separator);
      if (const auto field = std::ranges::find(record, column, &Field::name); field != record.end()) {
        row += std::visit([](const auto& value) { return fmt::format("{}", value); }, field->value);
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

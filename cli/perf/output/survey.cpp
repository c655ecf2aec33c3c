#include <fmt/format.h>

#include <algorithm>

#include "common/print.hpp"
#include "perf/output/figures.hpp"
#include "perf/output/sink.hpp"

namespace hawser::cli::perf {
namespace {

class SurveySink final : public Sink {
  struct Row {
    std::string transport;
    std::vector<std::string> cells;
    std::string absence;
  };

  // Below this size the count of messages says more than the count of bytes.
  static constexpr std::uint64_t small_message = 1024;

  void add(const Outcome& outcome) override {
    const Figures figures(outcome);
    const Job& job = outcome.job;
    const NumberStyle& style = job.display.numbers;
    const auto [what, value] =
        job.test->kind == Kind::latency
            ? std::pair("latency", to_text(figures.latency, Quantity::time, style))
        : job.local.msg_size < small_message
            ? std::pair("message rate", to_text(figures.message_rate, Quantity::rate, style))
            : std::pair("bandwidth", to_text(figures.bandwidth, Quantity::bandwidth, style));
    Row& row = row_of(outcome.medium.transport);
    row.cells.push_back(value);
    if (row.cells.size() > headings_.size()) {
      headings_.push_back(
          fmt::format("{}, {}", what, to_text(static_cast<double>(job.local.msg_size), Quantity::size)));
    }
  }

  void skip(const Job& job, const Error& reason) override {
    row_of(job.local.transport).absence = reason.message();
  }

  void end() override {
    if (rows_.empty()) return;
    std::string table = line("transport", headings_);
    for (const Row& row : rows_) {
      table += row.cells.empty() ? fmt::format("{:<12}{}\n", row.transport, row.absence)
                                 : line(row.transport, row.cells);
    }
    print(table);
  }

  std::string line(std::string_view label, const std::vector<std::string>& cells) const {
    std::string text = fmt::format("{:<9}", label);
    for (std::size_t i = 0; i < cells.size(); ++i)
      text += fmt::format("   {:>{}}", cells[i], headings_[i].size());
    return text + '\n';
  }

  Row& row_of(const std::string& transport) {
    const auto found = std::ranges::find(rows_, transport, &Row::transport);
    return found != rows_.end() ? *found : rows_.emplace_back(Row{transport});
  }

  std::vector<std::string> headings_;
  std::vector<Row> rows_;
};

}  // namespace

std::unique_ptr<Sink> survey_sink() { return std::make_unique<SurveySink>(); }

}  // namespace hawser::cli::perf

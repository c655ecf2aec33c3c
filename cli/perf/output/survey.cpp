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
  static constexpr std::size_t widest_line = 80;

  void add(const Outcome& outcome) override {
    const Figures figures(outcome);
    const Job& job = outcome.job;
    const NumberStyle& style = job.display.numbers;
    add_cell(row_of(outcome.medium.transport), job,
             job.test->kind == Kind::latency      ? to_text(figures.latency, Quantity::time, style)
             : job.local.msg_size < small_message ? to_text(figures.message_rate, Quantity::rate, style)
                                                  : to_text(figures.bandwidth, Quantity::bandwidth, style));
  }

  void skip(const Job& job, const Error& reason) override {
    Row& row = row_of(job.local.transport);
    if (reason == Errc::no_transport && row.cells.empty()) {
      row.absence = reason.message();
    } else {
      add_cell(row, job, "failed");
    }
  }

  void add_cell(Row& row, const Job& job, const std::string& value) {
    row.cells.push_back(value);
    if (row.cells.size() <= headings_.size()) return;
    const std::uint64_t size = with_defaults(*job.test, job.local).msg_size;
    const std::string_view what = job.test->kind == Kind::latency ? "latency"
                                  : size < small_message          ? "message rate"
                                                                  : "bandwidth";
    headings_.push_back(fmt::format("{}, {}", what, to_text(static_cast<double>(size), Quantity::size)));
  }

  void end() override {
    if (rows_.empty()) return;
    std::string table = line("transport", headings_);
    const bool fits = table.size() <= widest_line;
    if (!fits) table = transposed();
    for (const Row& row : rows_) {
      if (row.cells.empty()) {
        table += fmt::format("{:<12}{}\n", row.transport, row.absence);
      } else if (fits) {
        table += line(row.transport, row.cells);
      }
    }
    print(table);
  }

  std::string line(std::string_view label, const std::vector<std::string>& cells) const {
    std::string text = fmt::format("{:<9}", label);
    for (std::size_t i = 0; i < cells.size(); ++i)
      text += fmt::format("   {:>{}}", cells[i], headings_[i].size());
    return text + '\n';
  }

  /// With a column for each transport that has figures.
  std::string transposed() const {
    const auto across = [this](std::string_view label, auto cell_of) {
      std::string text = fmt::format("{:<24}", label);
      for (const Row& row : rows_) {
        if (!row.cells.empty()) text += fmt::format(" {:>15}", cell_of(row));
      }
      return text + '\n';
    };
    std::string table = across("", [](const Row& row) { return row.transport; });
    for (std::size_t i = 0; i < headings_.size(); ++i)
      table += across(headings_[i], [i](const Row& row) { return i < row.cells.size() ? row.cells[i] : ""; });
    return table;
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

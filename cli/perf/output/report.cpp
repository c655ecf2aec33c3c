#include <fcntl.h>

#include <algorithm>
#include <ctime>

#include <hawser/text.hpp>
#include <hawser/version.hpp>

#include "common/failure.hpp"
#include "perf/output/chart.hpp"
#include "perf/output/figures.hpp"
#include "perf/output/options.hpp"
#include "perf/output/sink.hpp"

namespace hawser::cli::perf {
namespace {

constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>hawser perf report</title>
<style>
:root { color-scheme: light dark; --faint: #8884; --soft: #666 }
@media (prefers-color-scheme: dark) { :root { --soft: #aaa } }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1240px; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6rem; margin: 0 } h2 { font-size: 1.15rem; margin-top: 2rem }
p, th { color: var(--soft) } code, li { overflow-wrap: anywhere }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 480px), 1fr)); gap: 2rem; margin-top: 2rem }
figure { margin: 0 } figcaption { font-weight: 600; margin-bottom: .5rem }
figure ul { display: flex; flex-wrap: wrap; gap: .1rem 1.2rem; list-style: none; padding: 0; margin: .3rem 0 0; font-size: 13px }
li svg { width: 24px; height: 12px; margin-right: .4rem }
text { font-size: 11.5px; fill: var(--soft) } .grid { stroke: var(--faint) } polyline { fill: none; stroke-width: 2 }
.wide { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem 1.2rem .25rem 0; border-bottom: 1px solid var(--faint); text-align: left; white-space: nowrap }
.results { width: 100% } .results :is(th, td):nth-child(n+2) { text-align: right }
</style></head><body>
<h1>hawser perf report</h1>
)";

constexpr double distribution_shares[] = {0,    0.25,  0.5,   0.75,   0.9,    0.95,
                                          0.99, 0.995, 0.999, 0.9995, 0.9999, 0.99999};

std::string table_row(std::initializer_list<std::string> cells, std::string_view tag = "td") {
  std::string row = "<tr>";
  for (const std::string& cell : cells) row += fmt::format("<{0}>{1}</{0}>", tag, escaped(cell));
  return row + "</tr>\n";
}

std::string now_in_utc() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%F %R UTC", gmtime_r(&now, &parts));
  return text.data();
}

class ReportSink final : public Sink {
 public:
  // The file is opened now, so that a bad name costs no test, and an earlier report is kept until there is a
  // new one.
  ReportSink(const std::string& file, std::string command_line)
      : cannot_write_("cannot write " + printable(file)),
        file_(checked(open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666), cannot_write_)),
        command_line_(std::move(command_line)) {}

 private:
  void add(const Outcome& outcome) override {
    if (outcome.job.test->kind == Kind::conf) {
      add_host("client", outcome.local_host);
      add_host("server", outcome.remote_host);
    } else if (outcome.job.test->measures()) {
      const Figures figures(outcome);
      const std::string name = name_of(outcome);
      add_points(outcome, figures, name);
      add_row(outcome, figures, name);
    }
  }

  void skip(const Job& job, const Error& reason) override {
    absences_ +=
        fmt::format("<li>{}: {}</li>\n", escaped(job.optional ? job.local.transport : job.test->name),
                    escaped(reason.message()));
  }

  void end() override {
    if (latency_rows_.empty() && bandwidth_rows_.empty()) return;
    std::string page(head);
    page += fmt::format("<p>{}, Hawser {}<br><code>{}</code></p>\n", now_in_utc(), version(),
                        escaped(command_line_));
    page += fmt::format("<div class=\"wide\"><table>{}{}</table></div>\n",
                        table_row({"Side", "Host", "Processor", "System"}, "th"), hosts_);
    page += "<div class=\"charts\">\n" + draw(latency_) + draw(bandwidth_) + draw(distribution_) +
            draw(rate_) + "</div>\n";
    if (!absences_.empty()) page += "<h2>Not measured</h2><ul>\n" + absences_ + "</ul>\n";
    const auto add_table = [&page](std::string_view title, std::initializer_list<std::string> headings,
                                   const std::string& rows) {
      if (rows.empty()) return;
      page += fmt::format("<h2>{}</h2><div class=\"wide\"><table class=\"results\">\n{}{}</table></div>\n",
                          title, table_row(headings, "th"), rows);
    };
    add_table("Latency", {"Test", "Size", "Mean", "Minimum", "Median", "99%", "99.9%", "Maximum", "Loss"},
              latency_rows_);
    add_table("Bandwidth", {"Test", "Size", "Bandwidth", "Message rate", "Loss"}, bandwidth_rows_);
    // A pipe or a terminal has nothing to cut off.
    if (ftruncate(file_.get(), 0) < 0 && errno != EINVAL) checked(-1, cannot_write_);
    write_all(file_.get(), page + "</body></html>\n", cannot_write_);
  }

  void add_host(const std::string& side, const Host& host) {
    const std::string row = table_row({side, host.node, host.cpu, host.os});
    if (hosts_.find(row) == std::string::npos) hosts_ += row;
  }

  std::string name_of(const Outcome& outcome) {
    const Job& job = outcome.job;
    std::string name = fmt::format("{}, {}", job.test->name, outcome.medium.transport);
    if (!outcome.medium.device.empty()) name += fmt::format(" ({})", outcome.medium.device);
    const Record options = given_options(job, {Parameter::msg_size, Parameter::time, Parameter::timeout,
                                               Parameter::transport, Parameter::warmup});
    if (!options.empty()) name += ", " + to_words(options);
    const std::string server = job.server.to_string();
    if (first_server_.empty()) first_server_ = server;
    return server == first_server_ ? name : fmt::format("{}, to {}", name, server);
  }

  static Series& series_of(Chart& chart, const std::string& name) {
    const auto found = std::ranges::find(chart.series, name, &Series::name);
    return found != chart.series.end() ? *found
                                       : chart.series.emplace_back(Series{name, chart.series.size()});
  }

  void add_points(const Outcome& outcome, const Figures& figures, const std::string& name) {
    const auto size = static_cast<double>(outcome.job.test->message_bytes(outcome.job.local));
    if (outcome.job.test->kind != Kind::latency) {
      bandwidth_.bits = outcome.job.display.numbers.bits;
      series_of(bandwidth_, name).points.emplace_back(size, figures.bandwidth);
      series_of(rate_, name).points.emplace_back(size, figures.message_rate);
      return;
    }
    Series& means = series_of(latency_, name);
    means.points.emplace_back(size, figures.latency);
    if (means.points.size() > 1) return;
    Series& spread = series_of(distribution_, fmt::format("{}, {}", name, to_text(size, Quantity::size)));
    for (const double share : distribution_shares) {
      // Past that, the samples say nothing.
      if ((1 - share) * static_cast<double>(figures.trips->count()) < 1) break;
      spread.points.emplace_back(share, figures.quantile(share));
    }
  }

  void add_row(const Outcome& outcome, const Figures& figures, const std::string& name) {
    const Job& job = outcome.job;
    const auto show = [&](double value, Quantity quantity) {
      return to_text(value, quantity, job.display.numbers);
    };
    const auto at = [&](double share) { return show(figures.quantile(share), Quantity::time); };
    const std::string size = show(static_cast<double>(job.test->message_bytes(job.local)), Quantity::size);
    const std::string loss = job.test->family.reliable ? "" : show(figures.loss, Quantity::percent);
    if (job.test->kind == Kind::latency) {
      latency_rows_ += table_row({name, size, show(figures.latency, Quantity::time), at(0), at(0.5), at(0.99),
                                  at(0.999), at(1), loss});
    } else {
      bandwidth_rows_ += table_row({name, size, show(figures.bandwidth, Quantity::bandwidth),
                                    show(figures.message_rate, Quantity::rate), loss});
    }
  }

  std::string cannot_write_;
  Descriptor file_;
  std::string command_line_;
  std::string first_server_;
  std::string hosts_;
  std::string absences_;
  std::string latency_rows_;
  std::string bandwidth_rows_;
  Chart latency_{"Mean latency", "Message size", Scale::sizes, Scale::times};
  Chart bandwidth_{"Bandwidth", "Message size", Scale::sizes, Scale::bandwidths};
  Chart distribution_{"Latency distribution", "Share of messages that were at least this fast", Scale::nines,
                      Scale::times};
  Chart rate_{"Message rate", "Message size", Scale::sizes, Scale::rates};
};

}  // namespace

std::unique_ptr<Sink> report_sink(const std::string& file, std::string command_line) {
  return std::make_unique<ReportSink>(file, std::move(command_line));
}

}  // namespace hawser::cli::perf

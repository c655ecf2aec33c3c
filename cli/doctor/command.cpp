#include "doctor/command.hpp"

#include <algorithm>
#include <optional>

#include <hawser/options.hpp>

#include "common/failure.hpp"
#include "doctor/checks.hpp"
#include "perf/job.hpp"

namespace hawser::cli::doctor {
namespace {

constexpr std::string_view help_text = R"(Usage: hawser doctor [--json] [HOST[:PORT]]

Says whether RDMA works on this host, one line a check, and what to fix. Given a host that runs hawser perf,
it also checks the way there. Exits with 0 if RDMA works, even with warnings, and 1 if a check failed.

Options:
      --json  one JSON object a line
  -h, --help  show this text

Examples:
  hawser doctor          check this host
  hawser perf            on node7: the server that the next one needs
  hawser doctor node7    elsewhere: check this host, and the way to node7
)";

struct Request {
  bool json = false;
  std::optional<Endpoint> server;
};

Endpoint parse_server(std::string_view text) {
  const bool bare_ipv6 = std::ranges::count(text, ':') > 1 && text.find('[') == std::string_view::npos;
  if (bare_ipv6) return {Address::from_ip(text).value().ip(), perf::default_port};
  const bool has_port = text.find(':') != std::string_view::npos &&
                        text.substr(text.rfind(':')).find(']') == std::string_view::npos;
  return Endpoint::parse(has_port ? std::string(text) : fmt::format("{}:{}", text, perf::default_port))
      .value();
}

std::optional<Request> parse(Arguments words) {
  Request request;
  for (const std::string_view word : words.subspan(1)) {
    if (word == "-h" || word == "--help") return std::nullopt;
    if (word == "--json") {
      request.json = true;
    } else if (word.starts_with('-')) {
      reject_option(word);
    } else if (request.server || word.empty()) {
      fail(Errc::invalid_argument, "give at most one server, as HOST or HOST:PORT");
    } else {
      request.server = parse_server(word);
    }
  }
  return request;
}

void examine_environment(Chart& chart) {
  for (const auto& [name, message, ignored] : check_environment()) {
    chart.add({ignored ? Verdict::warning : Verdict::failed, "environment", "",
               ignored ? "unknown_variable" : "bad_variable", message, "correct or unset " + name});
  }
}

int run(const Request& request) {
  Chart chart(request.json);
  examine_environment(chart);
  // Every connection would fail for that reason, and the other checks would blame something else.
  if (chart.has_failure()) return 1;
  const bool rdma_works = examine_this_host(chart);
  if (request.server) examine_path(chart, *request.server, rdma_works);
  return chart.has_failure() ? 1 : 0;
}

}  // namespace

int command(Arguments words) { return parse_and_run(words, help_text, parse, run); }

std::string help() { return std::string(help_text); }

}  // namespace hawser::cli::doctor

#include "perf/command.hpp"

#include <set>

#include <hawser/version.hpp>

#include "common/failure.hpp"
#include "common/print.hpp"
#include "perf/client.hpp"
#include "perf/measure/machine.hpp"
#include "perf/options/help.hpp"
#include "perf/options/plan.hpp"
#include "perf/output/figures.hpp"
#include "perf/output/sink.hpp"
#include "perf/protocol/socket.hpp"

namespace hawser::cli::perf {
namespace {

void run_server(const Plan& plan) {
  Descriptor listener = listen_on(plan.listen_at);
  if (plan.listen_at.port == 0 || can_show_status()) {
    note("hawser perf: listening on " + local_address(listener).to_string());
  }
  serve(std::move(listener), plan.server);
}

/// The library gives a reason for every transport, as in "...; not rdma: no device; not tcp: ...".
std::string reason_against(std::string_view transport, const std::string& reasons) {
  const std::string label = fmt::format("; not {}: ", transport);
  const std::size_t found = reasons.find(label);
  if (found == std::string::npos) return reasons;
  const std::size_t start = found + label.size();
  return reasons.substr(start, reasons.find("; not ", start) - start);
}

/// Runs a plan's jobs in turn, and hands the results to its sinks.
class Runner {
 public:
  explicit Runner(const Plan& plan) : tabulates_(plan.mode == Mode::survey && plan.format == Format::text) {
    if (plan.self) own_server_.emplace();
    sinks_.push_back(plan.format == Format::json  ? json_sink()
                     : plan.format == Format::csv ? csv_sink()
                     : tabulates_                 ? survey_sink()
                                                  : text_sink());
    if (plan.report_file.empty()) return;
    report_ = sinks_.emplace_back(report_sink(plan.report_file, plan.command_line)).get();
  }

  /// Whether every test gave a result.
  bool run(const std::vector<Job>& jobs) {
    try {
      for (const Job& job : jobs) run_one(job);
    } catch (const Exception& failure) {
      note(failure.what());
      complete_ = false;
    }
    for (const auto& sink : sinks_) sink->end();
    return complete_ && results_ > 0;
  }

 private:
  void run_one(Job job) {
    if (job.optional && absent_.contains(job.local.transport)) return;
    if (own_server_) use_own_server(job);
    for (const auto& sink : sinks_) sink->begin(job);
    try {
      if (report_ != nullptr && described_.insert(job.server.to_string()).second) describe_hosts(job);
      const Outcome outcome = run_job(job, can_show_status());
      for (const auto& sink : sinks_) sink->add(outcome);
      ++results_;
      if (job.test->measures() && Figures(outcome).message_rate == 0) {
        note(fmt::format("{}: no message arrived in the time of the test", job.test->name));
        complete_ = false;
      }
    } catch (const TestFailure& failure) {
      const bool absent = job.optional && failure.error() == Errc::no_transport;
      if (absent) absent_.insert(job.local.transport);
      const Error reason =
          absent ? Error(Errc::no_transport, "absent: " + reason_against(job.local.transport, failure.what()))
                 : failure.error();
      if (!absent || !tabulates_)
        note(absent ? job.local.transport + " is " + reason.message() : reason.message());
      complete_ = complete_ && absent;
      for (const auto& sink : sinks_) sink->skip(job, reason);
    }
  }

  void describe_hosts(Job job) {
    job.test = find_test("conf");
    report_->add(run_job(job));
  }

  void use_own_server(Job& job) const {
    job.server = {"127.0.0.1", own_server_->port()};
    const auto [ours, servers] = divide_cpus(cpus_, job.local.parallel);
    // Where the user has placed one side, the other keeps out of its way.
    const auto holds = [](const cpu_set_t& cpus, std::uint64_t affinity) {
      return affinity != 0 && CPU_ISSET(affinity - 1, &cpus);
    };
    const bool swap = holds(servers, job.local.affinity) || holds(ours, job.remote.affinity);
    run_on(swap ? servers : ours);
    own_server_->run_on(swap ? ours : servers);
  }

  bool tabulates_;
  cpu_set_t cpus_ = allowed_cpus();
  std::optional<PrivateServer> own_server_;
  std::vector<std::unique_ptr<Sink>> sinks_;
  Sink* report_ = nullptr;
  std::set<std::string> described_;
  std::set<std::string> absent_;
  std::size_t results_ = 0;
  bool complete_ = true;
};

int run(Arguments words, std::string_view program) {
  const Plan plan = parse_plan(words, program);
  warn_of_unknown_variables();
  for (const std::string& remark : plan.remarks) note(remark);
  switch (plan.mode) {
    case Mode::help:
      print(help(plan.help_topic, program));
      break;
    case Mode::version:
      print(program == "qperf" ? fmt::format("qperf {}\n", qperf_version)
                               : fmt::format("hawser {}\n", version()));
      break;
    case Mode::serve:
      run_server(plan);
      break;
    case Mode::run:
    case Mode::survey:
      return Runner(plan).run(plan.jobs) ? 0 : 1;
  }
  return 0;
}

int run_and_report(Arguments words, std::string_view program) {
  try {
    return run(words, program);
  } catch (const Exception& failure) {
    note(failure.what());
    return 1;
  }
}

}  // namespace

int command(Arguments words) { return run_and_report(words, "hawser perf"); }

int command_as_qperf(Arguments words) { return run_and_report(words, "qperf"); }

}  // namespace hawser::cli::perf

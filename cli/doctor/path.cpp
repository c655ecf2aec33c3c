#include <fmt/format.h>

#include <algorithm>

#include "doctor/checks.hpp"
#include "perf/client.hpp"

namespace hawser::cli::doctor {
namespace {

using namespace std::chrono_literals;
using perf::Parameter;

/// Runs a benchmark for a moment, with its payloads checked.
Result<perf::Outcome> try_test(const Endpoint& server, std::string_view name, std::uint64_t size,
                               perf::Duration timeout) {
  perf::Job job{.test = perf::find_test(name), .server = server, .wait_server = {}};
  job.local.msg_size = size;
  job.local.time = perf::Duration(200ms).count();
  job.local.timeout = timeout.count();
  job.local.verify = 1;
  job.local.given = {Parameter::msg_size, Parameter::time, Parameter::timeout, Parameter::verify};
  job.remote = job.local;
  try {
    return perf::run_job(job);
  } catch (const Exception& failure) {
    return failure.error();
  }
}

bool examine_server(Chart& chart, const Endpoint& server) {
  const auto outcome = try_test(server, "conf", 0, 5s);
  const auto refuse = [&](std::string_view code, const std::string& detail, const std::string& remedy) {
    chart.add({Verdict::failed, "server", server.to_string(), code, detail, remedy});
    return false;
  };
  if (outcome && outcome->extended)
    return chart.pass("server", server.to_string(), "hawser perf answers over TCP"), true;
  if (outcome)
    return refuse("wrong_server", "qperf answers, which cannot make these checks",
                  "run hawser perf there in its place");
  const std::string& cause = outcome.error().message();
  if (outcome.is(Errc::connection_refused))
    return refuse("nothing_listening", "nothing is listening", "start hawser perf on that host");
  if (outcome.is(Errc::host_not_found))
    return refuse("unknown_host", cause, "check the name, or give an IP address");
  return refuse("no_answer", cause,
                "check that the host is up, that firewalls pass this TCP port, and that it is hawser perf's");
}

/// Returns whether programs get nothing better than TCP.
bool examine_connection(Chart& chart, const Endpoint& server) {
  // Time enough for RDMA to be given up in favour of TCP.
  const auto outcome = try_test(server, "msg_lat", 8, 12s);
  if (!outcome && outcome.error().message().starts_with("server: HAWSER_")) {
    chart.add({Verdict::failed, "connection", server.to_string(), "bad_variable_there",
               outcome.error().message(), "correct or unset that variable there, and restart hawser perf"});
    return false;
  }
  if (!outcome) {
    chart.add(
        {Verdict::failed, "connection", server.to_string(), "no_connection", outcome.error().message(),
         "the test uses a second TCP port, which firewalls must pass; check HAWSER_TRANSPORT at both ends"});
    return false;
  }
  const Path& path = outcome->medium.path.value();
  const std::string detail = "programs get " + path.to_string();
  if (path.transport != Transport::tcp) return chart.pass("connection", server.to_string(), detail), false;
  chart.add({Verdict::warning, "connection", server.to_string(), "tcp_only", detail,
             "remove the cause after \"not rdma\", starting with the checks that fail here"});
  return true;
}

/// What it means when packets of one size go unanswered.
struct Silence {
  std::string_view code;
  std::string detail;
  std::string remedy;
};

// qperf's protocol carries the server's errors as text alone.
bool says(const Error& error, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(
      phrases, [&](std::string_view phrase) { return error.message().find(phrase) != std::string::npos; });
}

Finding diagnose(std::string_view check, const Endpoint& server, const Error& error, const Silence& silence) {
  const auto failed = [&](std::string_view code, const std::string& detail, const std::string& remedy) {
    return Finding{Verdict::failed, check, server.to_string(), code, detail, remedy};
  };
  if (says(error, {"no message got through", "retries exceeded", "connection manager does not answer"})) {
    return failed(silence.code, silence.detail, silence.remedy);
  }
  if (says(error, {"verification failed"})) {
    return failed(
        "data_changed", error.message(),
        "a device, its driver or memory corrupts data: see dmesg and the error counters at both ends");
  }
  if (error.message().starts_with("server: ") && says(error, {"no RDMA port", "cannot open", "ulimit -l"})) {
    return failed("no_rdma_there", error.message(), "run hawser doctor on that host");
  }
  return failed("rdma_failed", error.message(),
                "run hawser doctor on that host, and hawser perf HOST rc_lat from here");
}

/// Returns whether packets of every size pass.
bool examine_packets(Chart& chart, const Endpoint& server) {
  const auto small = try_test(server, "rc_lat", 8, 4s);
  if (!small) {
    chart.add(diagnose(
        "small-packets", server, small.error(),
        {"rdma_blocked", "TCP passes but RDMA packets do not",
         "check that both ports are on one fabric, and that firewalls and switches pass RoCE (UDP port 4791) "
         "or iWARP (any TCP port)"}));
    return false;
  }
  chart.pass("small-packets", server.to_string(), "RDMA passes both ways on " + small->medium.device);

  // Several packets of the largest MTU.
  const auto full = try_test(server, "rc_lat", 16 << 10, 4s);
  if (!full) {
    chart.add(
        diagnose("full-packets", server, full.error(),
                 {"large_packets_lost", "small RDMA packets pass but full-size ones do not",
                  "a switch or router on the way has a smaller MTU than the ports: raise it, or lower the "
                  "interfaces' at both ends"}));
    return false;
  }
  chart.pass("full-packets", server.to_string(), "full-size RDMA packets pass both ways, unchanged");
  return true;
}

}  // namespace

void examine_path(Chart& chart, const Endpoint& server, bool rdma_works_here) {
  if (!examine_server(chart, server)) return;
  const bool only_tcp = examine_connection(chart, server);
  if (rdma_works_here && examine_packets(chart, server) && only_tcp) {
    chart.add({Verdict::failed, "choice", server.to_string(), "rdma_unused",
               "RDMA works, yet programs get TCP",
               "check HAWSER_TRANSPORT, HAWSER_DEVICE, HAWSER_REMOTE_DEVICE and ulimit -l at both ends"});
  }
}

}  // namespace hawser::cli::doctor

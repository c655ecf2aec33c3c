#include <fmt/core.h>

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

void examine_connection(Chart& chart, const Endpoint& server) {
  // Time enough for RDMA to be given up in favour of TCP.
  const auto outcome = try_test(server, "msg_lat", 8, 12s);
  if (!outcome) {
    return chart.add(
        {Verdict::failed, "connection", server.to_string(), "no_connection", outcome.error().message(),
         "the test uses a second TCP port, which firewalls must pass; check HAWSER_TRANSPORT at both ends"});
  }
  const Path& path = outcome->medium.path.value();
  const bool slow = path.transport == Transport::tcp;
  chart.add({slow ? Verdict::warning : Verdict::ok, "connection", server.to_string(), slow ? "tcp_only" : "",
             "programs get " + path.to_string()});
}

/// A time-out adds nothing to the diagnosis, and its sentence names options of hawser perf.
std::string unless_silence(const Error& error) {
  return error.message().find("--timeout") == std::string::npos ? ": " + error.message() : "";
}

void examine_packets(Chart& chart, const Endpoint& server) {
  const std::string subject = server.to_string();
  const auto small = try_test(server, "rc_lat", 8, 4s);
  // qperf's protocol carries the server's errors as text alone.
  const auto says = [&](std::string_view words) {
    return !small && small.error().message().find(words) != std::string::npos;
  };
  if (says("no RDMA port") || says("cannot open") || says("ulimit -l")) {
    return chart.add({Verdict::failed, "small-packets", subject, "no_rdma_there", small.error().message(),
                      "run hawser doctor on that host"});
  }
  if (!small) {
    return chart.add(
        {Verdict::failed, "small-packets", subject, "rdma_blocked",
         "TCP passes but RDMA packets do not" + unless_silence(small.error()),
         "check that both ports are on one fabric, and that firewalls and switches pass RoCE (UDP port 4791) "
         "or iWARP (any TCP port)"});
  }
  chart.pass("small-packets", subject, "RDMA passes both ways on " + small->medium.device);

  // Several packets of the largest MTU.
  const auto full = try_test(server, "rc_lat", 16 << 10, 4s);
  if (full) return chart.pass("full-packets", subject, "full-size RDMA packets pass both ways, unchanged");
  chart.add({Verdict::failed, "full-packets", subject, "large_packets_lost",
             "small RDMA packets pass but full-size ones do not" + unless_silence(full.error()),
             "a switch or router on the way has a smaller MTU than the ports: raise it, or lower the "
             "interfaces' at both ends"});
}

}  // namespace

void examine_path(Chart& chart, const Endpoint& server, bool rdma_works_here) {
  if (!examine_server(chart, server)) return;
  examine_connection(chart, server);
  if (rdma_works_here) examine_packets(chart, server);
}

}  // namespace hawser::cli::doctor

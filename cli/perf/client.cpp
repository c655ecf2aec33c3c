#include "perf/client.hpp"

#include "common/failure.hpp"
#include "common/print.hpp"
#include "perf/measure/machine.hpp"
#include "perf/protocol/socket.hpp"

namespace hawser::cli::perf {
namespace {

using namespace std::chrono_literals;

constexpr std::uint16_t conf_index = 0;

/// What the job asks for that qperf's server cannot do, if anything.
std::string beyond_qperf(const Job& job) {
  if (!job.test->index) return std::string(job.test->name);
  if (!job.test->measures()) return "";
  if (job.local.verify != 0) return "--verify";
  if (job.local.parallel != 1) return "--parallel";
  return job.local.given.has(Parameter::warmup) && job.local.warmup != 0 ? "--warmup" : "";
}

/// The job as qperf's server would run it.
Job for_qperf(Job job) {
  for (Settings* settings : {&job.local, &job.remote}) {
    settings->time = Duration(std::chrono::ceil<std::chrono::seconds>(Duration(settings->time))).count();
    settings->warmup = 0;
  }
  if (const auto fit = job.test->family.fit_for_qperf) fit(*job.test, job.local, job.remote);
  return job;
}

/// Sends the request, and returns whether the server is ours. If it is not, `job` becomes what was requested.
bool negotiate(Control& control, Job& job) {
  const std::string missing = beyond_qperf(job);
  Job plain = missing.empty() ? for_qperf(job) : job;
  // qperf is never asked for what it cannot do: it answers conf, and is then free for its next client.
  control.send(Request{missing.empty() ? *job.test->index : conf_index, plain.remote, true}.encode(),
               "request");
  if (control.accept(extension_accepted, "an answer to the request")) {
    control.send(to_note(job.remote).set("test", job.test->name), "settings");
    return true;
  }
  if (!missing.empty()) {
    control.receive(Host::size, "configuration");
    fail(Errc::not_supported, "{} needs hawser perf as the server, and {} runs qperf", missing,
         job.server.to_string());
  }
  if (job.test->measures() && plain.local.time != job.local.time) {
    note(fmt::format("warning: the server is qperf, which times whole seconds; running for {}",
                     plain.local.time / std::nano::den));
  }
  job = std::move(plain);
  return false;
}

// A server that is busy says so twice a second.
void wait_for_turn(Control& control) {
  for (bool told = false; control.receive_note("our turn", control.timeout() + 1s).has("busy");) {
    if (!std::exchange(told, true)) note("waiting for another client's test to end");
  }
}

void converse(Control& control, Outcome& outcome, bool show_progress) {
  Job& job = outcome.job;
  outcome.extended = negotiate(control, job);
  if (job.test->kind == Kind::conf) {
    outcome.local_host = Host::decode(describe_host().encode());
    outcome.remote_host = Host::decode(control.receive(Host::size, "configuration"));
    return;
  }
  if (job.test->kind == Kind::quit) {
    control.send(before_test, before_test);
    control.expect(before_test);
    return;
  }
  Session session{control, *job.test, job.local, outcome.extended, show_progress, job.server.host};
  session.take_turn = [&] {
    if (outcome.extended) wait_for_turn(control);
  };
  session.take_turn();
  outcome.measurement = measure(session);
  outcome.medium = session.medium;
  job.local = session.settings;
  for (const ParameterInfo& parameter : all_parameters()) {
    if (!parameter.per_side && parameter.number != nullptr)
      job.remote.*parameter.number = job.local.*parameter.number;
  }
}

}  // namespace

Outcome run_job(const Job& job, bool show_progress) {
  Outcome outcome{.job = job};
  for (Settings* settings : {&outcome.job.local, &outcome.job.remote}) {
    *settings = with_defaults(*job.test, *settings);
    check_settings(*job.test, *settings);
  }
  if (job.local.affinity != 0) run_on(job.local.affinity - 1);
  const Duration timeout(job.local.timeout);
  Control control(connect_to(job.server, job.wait_server, timeout), Side::client, timeout, job.display.debug);
  try {
    converse(control, outcome, show_progress);
  } catch (const Exception& failure) {
    control.report(failure);
    throw TestFailure(failure.error());
  } catch (const std::exception& failure) {
    control.report(failure);
    throw;
  }
  return outcome;
}

}  // namespace hawser::cli::perf

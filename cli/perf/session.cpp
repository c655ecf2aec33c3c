#include "perf/session.hpp"

#include "perf/measure/window.hpp"

namespace hawser::cli::perf {
namespace {

using namespace std::chrono_literals;

constexpr std::pair<std::string_view, std::uint64_t Totals::*> total_names[] = {
    {"sent", &Totals::sent},
    {"received", &Totals::received},
    {"verified", &Totals::verified},
    {"copied", &Totals::copied}};

// The server answers last, when its turn has come, so a client that stalls while setting up holds up nobody.
void synchronize(Session& session) {
  Control& control = session.control;
  if (session.is_client()) {
    control.send(before_test, before_test);
    session.take_turn();
    control.expect(before_test);
  } else {
    control.expect(before_test);
    session.take_turn();
    control.send(before_test, before_test);
  }
}

// Each side keeps the traffic going until the other has measured all that it wanted.
void wind_down(Session& session, Crew& crew) {
  const Duration longest_lag = 2 * session.control.timeout() + 1s;
  session.control.exchange({}, "the end of the test", longest_lag);
  if (session.test.family.reliable || session.test.kind == Kind::latency) return;
  // What is still on its way must not count as lost.
  settle(session, crew);
  session.control.exchange({}, "the end of sending", longest_lag);
  settle(session, crew);
}

// Stopping a lane aborts its Hawser connection, which both ends would log as a failure.
void end_lanes(Session& session, Crew& crew) {
  if (!session.medium.path) return crew.stop();
  crew.enter(Phase::over);
  for (const Deadline end = Deadline::after(session.control.timeout()); !crew.check();) {
    if (!session.control.watch(crew.descriptor(), end)) return crew.stop();
  }
}

void collect(const Crew& crew, Measurement& measurement) {
  const Tally tally = crew.tally();
  measurement.local_totals = {tally[Counter::sent], tally[Counter::received], tally[Counter::unanswered],
                              tally[Counter::verified]};
  for (const auto& lane : crew.lanes()) {
    measurement.trips.add(lane->meter.trips());
    measurement.counts_copies = lane->bytes_copied().has_value();
    measurement.local_totals.copied += lane->bytes_copied().value_or(0);
    measurement.local.largest_batch =
        std::max(measurement.local.largest_batch, static_cast<std::uint32_t>(lane->meter.largest_batch()));
  }
}

void return_results(Session& session, Measurement& measurement) {
  Control& control = session.control;
  if (session.is_client()) {
    measurement.remote = Results::decode(control.receive(Results::size, "results"));
    const Note totals = session.extended ? control.receive_note("totals") : Note();
    for (const auto& [name, total] : total_names) measurement.remote_totals.*total = totals.number(name);
    control.send(after_test, after_test);
  } else {
    control.send(measurement.local.encode(), "results");
    Note totals;
    for (const auto& [name, total] : total_names) totals.set(name, measurement.local_totals.*total);
    if (session.extended) control.send(totals, "totals");
    control.expect(after_test);
  }
}

}  // namespace

Measurement measure(Session& session) {
  Crew crew;
  try {
    for (; session.lanes_open < session.settings.parallel; ++session.lanes_open) {
      crew.add(session.test.family.open(session));
    }
    synchronize(session);
    Measurement measurement{.local = time_window(session, crew)};
    if (session.extended) wind_down(session, crew);
    end_lanes(session, crew);
    if (session.end_turn) session.end_turn();
    crew.check();
    collect(crew, measurement);
    return_results(session, measurement);
    for (const auto& lane : crew.lanes()) lane->finish();
    return measurement;
  } catch (const std::exception& failure) {
    // Before the lanes go, so that the peer hears the cause and not its effect on the data connections.
    session.control.report(failure);
    throw;
  }
}

}  // namespace hawser::cli::perf

#include "perf/measure/window.hpp"

#include "common/failure.hpp"
#include "common/print.hpp"
#include "common/quantity.hpp"
#include "perf/measure/machine.hpp"

namespace hawser::cli::perf {
namespace {

using namespace std::chrono_literals;

double seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

struct Reading {
  Timers timers;
  Tally tally;
};

/// The thread that keeps time. It sleeps nearly always, because it may share a CPU with a measuring loop.
class Timekeeper {
 public:
  Timekeeper(Session& session, Crew& crew) : session_(session), crew_(crew) {}

  Reading read() const { return {read_timers(), crew_.tally()}; }

  void run_for(Duration length) {
    const Clock::time_point end = Clock::now() + length;
    for (Clock::time_point now; (now = Clock::now()) < end;) {
      nap(std::min<Duration>(end - now, session_.show_progress ? 250ms : 1s));
      if (idle() > session_.control.timeout() && arrivals_expected()) fail_stalled();
      if (session_.show_progress) show_progress(end);
    }
  }

  /// Reads just after a message has arrived, so that a test of few large messages counts no fraction of one.
  Reading read_between_messages() {
    if (session_.extended && arrivals_expected()) {
      const std::uint64_t before = crew_.tally().arrivals();
      for (const Clock::time_point start = Clock::now(); crew_.tally().arrivals() == before;) {
        const Duration waited = Clock::now() - start;
        if (waited > session_.control.timeout()) fail_stalled();
        nap(std::clamp<Duration>(waited / 64, 50us, 5ms));
      }
    }
    return read();
  }

  /// Waits until the lanes have moved their number of messages, or until the rest must have been lost.
  Reading run_to_count(Duration longest) {
    const Duration patience = session_.test.family.reliable ? session_.control.timeout() : 500ms;
    const Clock::time_point end = longest == 0s ? Clock::time_point::max() : Clock::now() + longest;
    for (Reading last = read();;) {
      if (nap(10ms) || Clock::now() >= end) return read();
      if (crew_.tally() != last.tally) last = read();
      if (session_.show_progress) show_progress(end);
      if (idle() <= patience) continue;
      if (session_.test.family.reliable) fail_stalled();
      return last;
    }
  }

  /// True once every lane has ended.
  bool nap(Duration length) {
    session_.control.watch(crew_.descriptor(), length);
    if (session_.extended && session_.test.flow == Flow::one_sided) keep_in_touch();
    return crew_.check();
  }

 private:
  /// The server of a one-sided test sees no traffic, and must still notice a client that has stopped.
  void keep_in_touch() {
    Control& control = session_.control;
    const Clock::time_point now = Clock::now();
    if (session_.is_client()) {
      if (now - in_touch_at_ < 500ms) return;
      control.send_heartbeat();
    } else if (!control.heard_from_peer()) {
      if (now - in_touch_at_ <= control.timeout() + 2s) return;
      throw PeerFailure({Errc::timed_out, "the client has fallen silent"});
    }
    in_touch_at_ = now;
  }

  bool arrivals_expected() const { return session_.test.counts_arrivals(session_.side()); }

  std::uint64_t messages() const {
    const Tally tally = crew_.tally();
    return arrivals_expected() ? tally.arrivals() : tally[Counter::sent];
  }

  Duration idle() {
    if (const std::uint64_t count = messages(); count != moved_) {
      moved_ = count;
      moved_at_ = Clock::now();
    }
    return Clock::now() - moved_at_;
  }

  [[noreturn]] void fail_stalled() const {
    fail(Errc::timed_out,
         "no message got through for {}: the data path is blocked, or a message takes longer than --timeout",
         to_text(seconds(session_.control.timeout()), Quantity::time));
  }

  void show_progress(Clock::time_point end) {
    const Clock::time_point now = Clock::now();
    if (now - shown_at_ < 200ms) return;
    const std::uint64_t count = messages();
    const double rate = static_cast<double>(count - std::exchange(shown_, count)) /
                        seconds(now - std::exchange(shown_at_, now));
    const std::string left = end == Clock::time_point::max()
                                 ? ""
                                 : fmt::format(", {:.0f} s left", std::max(seconds(end - now), 0.0));
    const std::string_view unit = session_.test.kind == Kind::latency ? "round trips" : "messages";
    show_status(fmt::format(
        "    {}: {} {}, {}{}", session_.test.name, unit, to_text(rate, Quantity::rate),
        to_text(rate * static_cast<double>(session_.message_bytes()), Quantity::bandwidth), left));
  }

  Session& session_;
  Crew& crew_;
  Clock::time_point in_touch_at_ = Clock::now();
  std::uint64_t moved_ = 0;
  Clock::time_point moved_at_ = Clock::now();
  std::uint64_t shown_ = 0;
  Clock::time_point shown_at_ = Clock::now();
};

}  // namespace

Results time_window(Session& session, Crew& crew) {
  const Settings& settings = session.settings;
  Timekeeper keeper(session, crew);
  if (settings.warmup == 0) crew.enter(Phase::measuring);
  Reading first = keeper.read();
  crew.start();
  if (settings.warmup != 0) {
    keeper.run_for(Duration(settings.warmup));
    first = keeper.read_between_messages();
    crew.enter(Phase::measuring);
  }
  if (settings.no_msgs == 0) keeper.run_for(Duration(settings.time));
  const Reading last =
      settings.no_msgs == 0 ? keeper.read_between_messages() : keeper.run_to_count(Duration(settings.time));
  crew.enter(Phase::closing);

  const auto during = [&](Counter counter) { return last.tally[counter] - first.tally[counter]; };
  const auto traffic = [&](Counter counter, std::uint64_t errors = 0) {
    return Traffic{during(counter) * session.message_bytes(), during(counter), errors};
  };
  return {.cpus = static_cast<std::uint32_t>(sysconf(_SC_NPROCESSORS_ONLN)),
          .ticks_per_second = ticks_per_second,
          .start = first.timers,
          .end = last.timers,
          .sent = traffic(Counter::sent, during(Counter::send_errors)),
          .received = traffic(Counter::received, during(Counter::receive_errors)),
          .peer_sent = traffic(Counter::peer_sent),
          .peer_received = traffic(Counter::peer_received)};
}

void settle(Session& session, Crew& crew) {
  crew.enter(Phase::draining);
  const Clock::time_point end = Clock::now() + session.control.timeout();
  for (Tally before; before != crew.tally() && Clock::now() < end;) {
    before = crew.tally();
    session.control.watch(-1, 40ms);
  }
}

}  // namespace hawser::cli::perf

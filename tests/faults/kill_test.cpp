#include <csignal>
#include <ctime>

#include "faults/flows.hpp"
#include "faults/holdings.hpp"

namespace hawser::test {
namespace {

/// The kernel sends the signal, so it strikes at that moment whatever the process is doing.
void die_after(std::chrono::nanoseconds delay) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGKILL;
  const std::int64_t time = delay.count() + 1;
  const itimerspec once{{}, {time / 1'000'000'000, time % 1'000'000'000}};
  timer_t timer{};
  require(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_settime(timer, 0, &once, nullptr) == 0,
          "a timer can be set");
}

/// What both processes derive from the seed of a round.
struct Plot {
  explicit Plot(std::uint64_t seed)
      : flow(all_flows[seed / 2 % all_flows.size()]), victim_leads(seed % 2 == 0) {
    Random random(seed);
    victim_dials = random.below(2) == 0;
    options.window = smallest_window << random.below(7);
    if (random.below(2) == 0) options.spin = 0s;
    delay = std::chrono::microseconds(random.below(target().emulated ? 200'000 : 8'000) >> random.below(3));
  }

  Flow flow;
  bool victim_leads;
  bool victim_dials;
  Options options;
  std::chrono::microseconds delay;
};

/// Runs rounds with consecutive seeds, the first of which also pays for what a process sets up once.
void without_leaks(std::size_t count, const std::function<void(std::uint64_t seed)>& round) {
  Holdings before;
  for (std::size_t index = 0; index <= count; ++index) {
    const std::uint64_t seed = target().seed + index;
    try {
      round(seed);
    } catch (const std::exception& failure) {
      fail("with HAWSER_TEST_SEED=" + std::to_string(seed) + ": " + failure.what());
    }
    if (index == 0) settle(), before = Holdings::now();
  }
  before.expect_no_growth();
}

TEST(ProcessKilledAtRandom, InTrafficOfEveryKindLeavesAPrefixAndAReset) {
  std::uint64_t steps = 0;
  without_leaks(scaled_rounds(120, 1200), [&](std::uint64_t seed) {
    Peer peer([](Stage& stage) {
      const Plot plot(stage.await_cue());
      Connection connection = plot.victim_dials ? stage.connect(plot.options) : stage.accept(plot.options);
      stage.await_cue();
      die_after(plot.delay);
      Progress progress;
      run_flow(plot.flow, plot.victim_leads, connection, progress);
    });
    const Plot plot(seed);
    peer.cue(seed);
    Connection connection = plot.victim_dials ? peer.accept(plot.options) : peer.connect(plot.options);
    peer.cue();
    const Stopwatch watch;
    Progress progress;
    Result<void> outcome;
    try {
      run_flow(plot.flow, !plot.victim_leads, connection, progress);
    } catch (const Exception& failure) {
      outcome = failure.error();
    }
    watch.require_under(plot.delay + 1s);
    peer.kill();
    must_fail(outcome, Errc::connection_reset);
    must_fail(connection.check(), Errc::connection_reset);
    must_fail(connection.close(), Errc::connection_reset);
    steps += progress.steps;
  });
  EXPECT_GT(steps, 0U);
}

/// Moments that are spread over the time that a hello takes on this machine.
class HelloMoments {
 public:
  HelloMoments() {
    for (int tries = 0; tries < 3; ++tries) {
      const Stopwatch watch;
      const Pair pair;
      span_ = std::min(span_, 2 * watch.elapsed());
    }
  }
  std::uint64_t nanoseconds(std::uint64_t seed) const { return Random(seed).below(span_.count()); }

 private:
  Clock::duration span_ = 1s;
};

TEST(ProcessKilledAtRandom, AServerInItsHelloFailsTheConnectOrTheConnection) {
  const HelloMoments moments;
  without_leaks(scaled_rounds(50, 1000), [&](std::uint64_t seed) {
    Peer peer([](Stage& stage) {
      const Listener listener = open_listener();
      stage.say(listener.local_address().port());
      die_after(std::chrono::nanoseconds(stage.await_cue()));
      stage.await_cue();
    });
    const std::string address = host_port(static_cast<std::uint16_t>(peer.hear()));
    peer.cue(moments.nanoseconds(seed));
    const Stopwatch watch;
    auto connection = connect(address, on_target());
    if (connection) {
      must_fail(checked(std::move(connection)).next(), Errc::connection_reset);
    } else if (!connection.is(Errc::connection_refused) && !connection.is(Errc::no_transport)) {
      must_fail(connection, Errc::connection_reset);
    }
    watch.require_under(std::chrono::nanoseconds(moments.nanoseconds(seed)) + 1s);
    peer.kill();
  });
}

TEST(ProcessKilledAtRandom, AClientInItsHelloLeavesTheListenerWhole) {
  const HelloMoments moments;
  Listener listener = open_listener();
  without_leaks(scaled_rounds(50, 1000), [&](std::uint64_t seed) {
    Peer peer([](Stage& stage) {
      const std::string address = host_port(static_cast<std::uint16_t>(stage.await_cue()));
      const Listener starts_the_library = open_listener();
      die_after(std::chrono::nanoseconds(stage.await_cue()));
      const Connection connection = checked(connect(address, on_target()));
      stage.await_cue();
    });
    peer.cue(listener.local_address().port());
    peer.cue(moments.nanoseconds(seed));
    peer.await_death();
    // A living client follows it, and everything ahead of that one is dead.
    Connection living = dial(listener);
    must(living.send("alive"));
    Connection accepted = checked(listener.accept());
    for (; !accepted.next(); accepted = checked(listener.accept())) {
      must_fail(accepted.next(), Errc::connection_reset);
    }
    expect_message(accepted, "alive");
  });
}

}  // namespace
}  // namespace hawser::test

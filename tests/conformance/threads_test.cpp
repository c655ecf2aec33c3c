#include <sched.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "support/suite.hpp"

namespace hawser::test {
namespace {

void ping_pong(Pair& pair, std::size_t trips) {
  pair.together({[&] {
                   for (std::size_t trip = 0; trip < trips; ++trip) {
                     must(pair.client.send(payload(trip, 8)));
                     expect_message(pair.client, payload(trip, 8));
                   }
                   must(pair.client.half_close());
                 },
                 [&] { echo(pair.server); }});
}

TEST(Threads, SendReceiveCheckAndReadStatisticsAtOnce) {
  Pair pair({.window = 16 << 10});
  const std::size_t count = scaled(20000);
  const auto watch = [&](Connection& connection) {
    for (std::uint64_t seen = 0; seen < count; std::this_thread::sleep_for(200us)) {
      must(connection.check());
      const std::uint64_t now = connection.statistics().messages_received;
      require(now >= seen && !device_statistics().empty(), "counts never fall");
      seen = now;
    }
  };
  pair.together(
      {[&] { send_numbered(pair.client, count, 50); }, [&] { expect_numbered(pair.server, count, 50); },
       [&] { send_numbered(pair.server, count, 70); }, [&] { expect_numbered(pair.client, count, 70); },
       [&] { watch(pair.client); }, [&] { watch(pair.server); }});
}

TEST(Threads, AConnectionMovesBetweenThem) {
  Pair pair;
  for (int turn = 0; turn < 20; ++turn) pair.together({[&] { expect_working(pair.client, pair.server); }});
}

TEST(Threads, ManyConnectAndAcceptOnOneListener) {
  Listener listener = open_listener({.window = smallest_window});
  const std::size_t count = scaled(30);
  const auto ask = [&] {
    for (std::size_t number = 0; number < count; ++number) {
      Connection connection = dial(listener, {.window = smallest_window});
      must(connection.send(payload(number, 20)));
      expect_message(connection, payload(number, 20));
    }
  };
  const auto serve = [&] {
    for (std::size_t number = 0; number < count; ++number) {
      Connection connection = checked(listener.accept());
      echo(connection);
    }
  };
  together({ask, ask, ask, serve, serve, serve}, [&] { listener.close(); });
}

TEST(ProcessThreads, TwoOnOneDirectionAreCaughtInADebugBuild) {
#ifdef NDEBUG
  GTEST_SKIP() << "needs a debug build";
#endif
  Peer peer([](Stage& /*stage*/) {
    close(STDERR_FILENO);
    std::signal(SIGABRT, [](int) { _exit(0); });
    Pair pair;
    together({[&] { must(pair.server.next(5s)); },
              [&] {
                eventually([&] { return pair.server.statistics().sleeps > 0; });
                must(pair.server.next(no_wait));
              }});
  });
  peer.join();
}

// Without spinning, each message races with its reader's going to sleep.
TEST(Waiting, NoWakeUpIsLost) {
  for (const auto spin : {0us, 2us}) {
    Pair pair({.spin = spin});
    ping_pong(pair, scaled(3000));
  }
}

TEST(Waiting, AnIdleConnectionSleeps) {
  Pair pair;
  expect_working(pair.client, pair.server);
  Poller poller = must(Poller::create());
  must(poller.add(pair.client, Direction::receive, 1));
  settle();
  const auto before = processor_time();
  must_fail(pair.server.next(200ms), Errc::timed_out);
  std::array<Event, 1> events;
  must_fail(poller.wait(events, 200ms), Errc::timed_out);
  EXPECT_LT(processor_time() - before, target().emulated ? 100ms : 20ms);
  EXPECT_GE(pair.server.statistics().sleeps, 1U);
  EXPECT_LE(pair.server.statistics().sleeps, 10U);
}

TEST(Waiting, AFailedConnectionSleepsToo) {
  Pair aborted;
  Pair closed;
  aborted.client.abort();
  must(closed.client.close());
  settle();
  const auto before = processor_time();
  std::this_thread::sleep_for(200ms);
  EXPECT_LT(processor_time() - before, target().emulated ? 60ms : 20ms);
}

TEST(Waiting, EndsThatShareACoreStopSpinning) {
  if (target().emulated)
    GTEST_SKIP() << "needs a processor clock that leaves out the time when a guest is not run";
  together({[] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    require(sched_setaffinity(0, sizeof one, &one) == 0, "the thread can be pinned");
    const auto cost = [](Options::Duration spin) {
      Pair pair({.spin = spin});
      const auto before = processor_time();
      ping_pong(pair, 1000);
      return processor_time() - before;
    };
    // Spinning each wait out would add a second.
    EXPECT_LT(cost(500us), 2 * cost(0us) + 400ms);
  }});
}

TEST(ProcessManners, OneServiceThreadThatTakesNoSignalAndNoHandlers) {
  if (sanitized) GTEST_SKIP() << "the sanitizers have threads and handlers of their own";
  Peer peer([](Stage& /*stage*/) {
    const auto field = [](const std::filesystem::path& task, const std::string& name) {
      std::ifstream status(task / "status");
      std::string line;
      while (std::getline(status, line) && !line.starts_with(name)) {
      }
      // The C library keeps two signals above these for itself.
      return std::stoull(line.substr(name.size()), nullptr, 16) & 0x7fffffff;
    };
    const auto dispositions = [&] {
      return field("/proc/self", "SigCgt:") << 32 | field("/proc/self", "SigIgn:");
    };
    const auto before = dispositions();
    require_equal(threads(), 1);
    const std::array pairs{Pair(), Pair(), Pair()};
    eventually([] { return threads() == 2; });
    require_equal(dispositions(), before);
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      const bool blocked = (field(task, "SigBlk:") >> (SIGTERM - 1) & 1) != 0;
      require(blocked != (task.path().filename() == std::to_string(getpid())),
              "only the service thread blocks");
    }
  });
  peer.join();
}

}  // namespace
}  // namespace hawser::test

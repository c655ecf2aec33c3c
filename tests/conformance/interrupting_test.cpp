#include <csignal>

#include "support/suite.hpp"

namespace hawser::test {
namespace {

constexpr std::size_t large = 100001;

/// Runs a call that would wait for ever on a thread of its own, which is then interrupted.
void expect_interrupted(auto call, Where where = Where::current()) {
  static Interrupter interrupter;
  struct sigaction action {};
  action.sa_handler = [](int) { interrupter.interrupt(); };
  // ThreadSanitizer runs a handler only once the system call has returned.
#if !defined(__SANITIZE_THREAD__)
  action.sa_flags = SA_RESTART;
#endif
  sigaction(SIGUSR2, &action, nullptr);
  for (const bool by_signal : {false, true}) {
    std::atomic<pthread_t> waiter = 0;
    std::atomic<bool> sent = false;
    together({[&] {
                interrupter = must(Interrupter::for_this_thread());
                waiter = pthread_self();
                must_fail(call(), Errc::interrupted, where);
                eventually([&] { return sent.load(); });
              },
              [&] {
                eventually([&] { return waiter != 0; });
                std::this_thread::sleep_for(30ms);
                by_signal ? static_cast<void>(pthread_kill(waiter, SIGUSR2)) : interrupter.interrupt();
                sent = true;
              }});
  }
  interrupter = {};
}

TEST(Interrupting, EndsEveryWaitAndHarmsNothing) {
  Pair pair({.window = smallest_window});
  Listener listener = open_listener();
  Poller poller = must(Poller::create());
  const BufferPool pool = must(BufferPool::create(large, 1));
  const Socket silent = Socket::listening(any_port());
  std::array<Event, 1> events;
  std::array<Completion, 1> completions;
  expect_interrupted([&] { return listener.accept(); });
  expect_interrupted([&] { return connect(silent.address().to_string(), on_target()); });
  expect_interrupted([&] { return poller.wait(events); });
  expect_interrupted([&] { return pair.server.next(); });
  expect_interrupted([&] { return pair.server.completions(completions); });
  expect_interrupted([&] { return pair.client.send(payload(1, large)); });
  {
    const Buffer taken = must(pool.take());
    expect_interrupted([&] { return pool.take(); });
    expect_interrupted([&] { return pair.server.receive(pool); });
  }
  Scratch room(large);
  expect_interrupted([&] { return pair.server.receive(room); });
  pair.together(
      {[&] { must(pair.client.send(payload(1, large))); }, [&] { must(pair.server.receive(room)); }});
  require_same(room, payload(1, large));

  expect_interrupted([&] { return pair.client.close_together(); });
  pair.together({[&] { must(pair.client.close_together()); }, [&] { must(pair.server.close_together()); }});
}

TEST(Interrupting, CountsOnceForItsOwnThreadsNextWait) {
  Pair pair;
  together({[&] {
    const Interrupter interrupter = must(Interrupter::for_this_thread());
    interrupter.interrupt();
    interrupter.interrupt();
    together({[&] { must_fail(pair.server.next(10ms), Errc::timed_out); }});
    must_fail(pair.server.next(no_wait), Errc::would_block);
    must_fail(pair.server.next(), Errc::interrupted);
    const auto before = pair.server.statistics().sleeps;
    must_fail(pair.server.next(100ms), Errc::timed_out);
    require(pair.server.statistics().sleeps < before + 50, "the thread sleeps again");
    interrupter.interrupt();
    interrupter.clear();
    must_fail(pair.server.next(10ms), Errc::timed_out);
  }});
}

TEST(Interrupting, LeavesADestructorToDeliver) {
  Pair pair;
  together({[&] {
              must(pair.client.start_send(buffer_of(payload(1, large)), 1));
              must(Interrupter::for_this_thread()).interrupt();
              pair.client = {};
            },
            [&] {
              settle();
              expect_message(pair.server, payload(1, large));
              expect_end(pair.server);
            }});
}

}  // namespace
}  // namespace hawser::test

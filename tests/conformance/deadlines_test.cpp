#include <pthread.h>

#include <csignal>

#include "support/suite.hpp"

namespace hawser::test {
namespace {

constexpr std::size_t large = 10 * smallest_window;

template <class Call>
void expect_to_wait(const Call& call, Where where = Where::current()) {
  must_fail(call(no_wait), Errc::would_block, where);
  must_fail(call(0s), Errc::timed_out, where);
  must_fail(call(Clock::now() - 1s), Errc::timed_out, where);
  const Stopwatch watch;
  must_fail(call(10ms), Errc::timed_out, where);
  watch.require_between(10ms, 1s, where);
}

TEST(Deadlines, EveryReceivingCallTakesOne) {
  Pair pair;
  Connection& server = pair.server;
  Scratch scratch(10);
  expect_to_wait([&](Deadline deadline) { return server.receive(scratch, deadline); });
  expect_to_wait([&](Deadline deadline) { return server.receive({scratch, scratch}, deadline); });
  expect_to_wait([&](Deadline deadline) { return server.receive_vector(deadline); });
  expect_to_wait([&](Deadline deadline) { return server.receive_some(scratch, deadline); });
  expect_to_wait([&](Deadline deadline) { return server.next(deadline); });
  expect_to_wait([&](Deadline deadline) { return server.discard(deadline); });
  expect_to_wait([&](Deadline deadline) { return server.read(scratch, deadline); });
  expect_to_wait([&](Deadline deadline) { return server.peek(deadline); });
  expect_working(pair.client, server);
}

TEST(Deadlines, EverySendingCallTakesOne) {
  Pair pair({.window = smallest_window});
  Connection& client = pair.client;
  const std::size_t count = fill_window(client);
  std::size_t empty = 0;
  while (finished(client.send("", no_wait))) ++empty;
  expect_to_wait([&](Deadline deadline) { return client.send(payload(1, 1000), deadline); });
  expect_to_wait([&](Deadline deadline) {
    return client.send({payload(2, 500), payload(3, 500)}, deadline);
  });
  expect_to_wait([&](Deadline deadline) { return client.write(payload(4, 1000), deadline); });
  expect_to_wait([&](Deadline deadline) { return client.write_some(payload(5, 1000), deadline); });
  expect_to_wait([&](Deadline deadline) { return client.reserve(1000, deadline); });
  expect_numbered(pair.server, count, filler_size);
  expect_numbered(pair.server, empty, 0);
  expect_working(client, pair.server);
}

TEST(Deadlines, AcceptAndThePollerTakeOne) {
  Listener listener = open_listener();
  expect_to_wait([&](Deadline deadline) { return listener.accept(deadline); });
  Poller poller = must(Poller::create());
  std::array<Event, 1> events;
  expect_to_wait([&](Deadline deadline) { return poller.wait(events, deadline); });
}

TEST(Deadlines, OneThatHasPassedStillTakesWhatIsThere) {
  Pair pair;
  must(pair.client.send("there", 0s));
  must(pair.server.next());
  Scratch scratch(5);
  require_equal(must(pair.server.receive(scratch, Clock::now() - 1h)), 5);
}

TEST(Deadlines, BrieflyPollsForTheSpinAndThenWouldBlock) {
  Pair pair({.spin = 300ms}, {.spin = 300ms});
  std::array<std::byte, 8> room{};
  const int descriptor = must(pair.server.descriptor(Direction::receive));
  const Stopwatch watch;
  must_fail(pair.server.read(room, briefly), Errc::would_block);
  watch.require_between(300ms, 2s);

  must(pair.client.write("late"));
  require(readable(descriptor, 10s), "the descriptor shows what came after would_block");
  require_equal(must(pair.server.read(room, briefly)), 4);
}

TEST(Deadlines, CutALongSpinShort) {
  Pair pair({.spin = 1h});
  const Stopwatch watch;
  must_fail(pair.server.next(10ms), Errc::timed_out);
  watch.require_under(1s);
}

TEST(Deadlines, AreNotExtendedByProgress) {
  Pair pair({.window = smallest_window});
  std::atomic<bool> over = false;
  pair.together({[&] {
                   const Stopwatch watch;
                   must_fail(pair.client.send(payload(1, largest_payload), 100ms), Errc::timed_out);
                   over = true;
                   watch.require_between(100ms, 1s);
                 },
                 [&] {
                   for (Scratch scratch(2000); !over; std::this_thread::sleep_for(5ms)) {
                     finished(pair.server.read(scratch, no_wait));
                   }
                 }});
  pair.client.abort();
}

TEST(Deadlines, SignalsNeitherFailNorExtendAWait) {
  static std::atomic<int> caught;
  struct sigaction action {};
  action.sa_handler = [](int) { ++caught; };
  sigaction(SIGUSR1, &action, nullptr);

  Pair pair;
  Listener listener = open_listener();
  Poller poller = must(Poller::create());
  std::array<Event, 1> events;
  const std::jthread pest([victim = pthread_self()](const std::stop_token& token) {
    for (; !token.stop_requested(); std::this_thread::sleep_for(2ms)) pthread_kill(victim, SIGUSR1);
  });
  const Stopwatch watch;
  must_fail(pair.server.next(100ms), Errc::timed_out);
  must_fail(listener.accept(100ms), Errc::timed_out);
  must_fail(poller.wait(events, 100ms), Errc::timed_out);
  watch.require_between(300ms, 2s);
  Pair other;
  expect_working(other.client, other.server);
  must(other.client.close());
  EXPECT_GT(caught, 0);
}

/// Repeats a sending and a receiving call on one thread, until both have finished.
void alternate(const std::function<bool()>& send, const std::function<bool()>& receive) {
  bool sent = send();
  require(!sent && !receive(), "the message is too large to pass at once");
  eventually([&] {
    sent = sent || send();
    return receive();
  });
  require(sent, "a message is not whole before it is sent");
}

TEST(Resuming, ARepeatedCallCarriesOn) {
  Pair pair({.window = smallest_window});
  const ConstBytes message = payload(1, large);
  for (const Deadline deadline : {no_wait, Deadline(1ms)}) {
    const auto send = [&] { return finished(pair.client.send(message, deadline)); };
    Scratch scratch(large);
    alternate(send, [&] { return finished(pair.server.receive(scratch, deadline)); });
    require_same(scratch, message);

    Scratch halves(large);
    alternate(
        [&] {
          return finished(pair.client.send({message.first(7), message.after(7)}, deadline));
        },
        [&] {
          return finished(pair.server.receive({Bytes(halves).first(9), Bytes(halves).after(9)}, deadline));
        });
    require_same(halves, message);

    alternate(send, [&] {
      const auto taken = pair.server.receive_vector(deadline);
      if (taken) require_same(*taken, message);
      return finished(taken);
    });
    alternate(send, [&] { return finished(pair.server.discard(deadline)); });
    expect_working(pair.client, pair.server);
  }
}

TEST(Resuming, ARepeatedWriteSendsNoByteTwice) {
  Pair pair({.window = smallest_window});
  must_fail(pair.client.write(payload(1, large), 10ms), Errc::timed_out);
  pair.together({[&] { must(pair.client.write(payload(1, large))); },
                 [&] { expect_bytes(pair.server, payload(1, large)); }});
  expect_working(pair.client, pair.server);
}

TEST(Resuming, AHalfDoneReceiveCanBeDiscarded) {
  Pair pair({.window = smallest_window});
  must_fail(pair.client.send(payload(1, large), no_wait), Errc::would_block);
  must(pair.server.next());
  Scratch scratch(large);
  must_fail(pair.server.receive(scratch, 20ms), Errc::timed_out);
  scratch = Scratch();
  pair.together({[&] { must(pair.client.send(payload(1, large))); }, [&] { must(pair.server.discard()); }});
  expect_working(pair.client, pair.server);
}

TEST(Resuming, ABufferIsLeftAloneAfterATimeOut) {
  Pair pair;
  Scratch scratch(100000);
  must_fail(pair.server.receive(scratch, 10ms), Errc::timed_out);
  must_fail(pair.server.read(scratch, 10ms), Errc::timed_out);
  must(pair.client.send(payload(1, scratch.size())));
  must(pair.client.check());
  require_same(scratch, Scratch(scratch.size()));
  expect_message(pair.server, payload(1, scratch.size()));
}

TEST(Resuming, AbandoningASendFailsTheConnection) {
  const std::array<std::function<Result<void>(Connection&)>, 4> ways{
      [](Connection& client) { return client.send("other", no_wait); },
      [](Connection& client) { return client.send(payload(2, large), no_wait); },
      [](Connection& client) { return client.half_close(); },
      [](Connection& client) { return client.close(); }};
  for (const auto& abandon : ways) {
    Pair pair({.window = smallest_window});
    must_fail(pair.client.send(payload(1, large), 10ms), Errc::timed_out);
    const auto answer = abandon(pair.client);
    EXPECT_FALSE(answer || answer.is(Errc::would_block));
    Scratch scratch(large);
    must_fail(pair.server.receive(scratch), Errc::connection_reset);
  }
}

TEST(Resuming, AbandoningAReceiveFailsTheConnection) {
  Pair pair({.window = smallest_window});
  must_fail(pair.client.send(payload(1, large), no_wait), Errc::would_block);
  must(pair.client.check());
  must(pair.server.next());
  Scratch first(large);
  Scratch second(large);
  must_fail(pair.server.receive(first, 100ms), Errc::timed_out);
  const auto answer = pair.server.receive(second, no_wait);
  EXPECT_FALSE(answer || answer.is(Errc::would_block));
  must_fail(pair.client.next(), Errc::connection_reset);
}

}  // namespace
}  // namespace hawser::test

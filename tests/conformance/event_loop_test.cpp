// What an event loop needs: turns, closing without waiting, and the end at the right time.

#include <sys/epoll.h>
#include <unistd.h>

#include "support/suite.hpp"

namespace hawser::test {
namespace {

constexpr std::size_t large = 100001;

/// Repeats a call as an edge-triggered loop would, so a wrong word about sleeping is a hang.
template <class Call>
auto drive(Connection& connection, Direction direction, Call call) {
  const Socket set(epoll_create1(EPOLL_CLOEXEC));
  epoll_event event{.events = EPOLLIN | EPOLLET};
  require(epoll_ctl(set.get(), EPOLL_CTL_ADD, must(connection.descriptor(direction)), &event) == 0,
          "epoll takes it");
  for (;;) {
    auto result = call();
    if (!result.is(Errc::would_block)) return must(std::move(result));
    if (!result.call_again()) epoll_wait(set.get(), &event, 1, -1);
  }
}

TEST(Turns, DriveAnEdgeTriggeredLoop) {
  const std::array out{payload(1, scaled(largest_payload))};
  for (const Deadline deadline : {one_turn, no_wait, briefly}) {
    for (const auto spin : {0us, 50us}) {
      Pair pair({.spin = spin});
      Scratch room(out[0].size());
      const std::array<Bytes, 1> in{room};
      Progress sent;
      Progress received;
      pair.together({[&] {
                       drive(pair.client, Direction::send,
                             [&] { return pair.client.send_some({}, out, sent, deadline); });
                     },
                     [&] {
                       drive(pair.server, Direction::receive,
                             [&] { return pair.server.receive_some(in, received, deadline); });
                     }});
      require_same(room, out[0]);
    }
  }
}

TEST(Turns, PollForTheSpinAndThenSayToSleep) {
  Pair pair({.spin = 100ms});
  const int descriptor = must(pair.server.descriptor(Direction::receive));
  Scratch room(8);
  EXPECT_FALSE(pair.server.receive(room, no_wait).call_again());
  const Stopwatch watch;
  std::size_t turns = 0;
  while (pair.server.receive(room, one_turn).call_again()) ++turns;
  watch.require_between(100ms, patience);
  EXPECT_GT(turns, 1U);
  must(pair.client.send("wake"));
  EXPECT_TRUE(readable(descriptor, patience));
  require_equal(must(pair.server.receive(room, one_turn)), 4);
}

TEST(ClosingInBackground, DeliversAfterTheConnectionIsGone) {
  Pair pair;
  const Buffer source = buffer_of(payload(1, large));
  must(pair.client.start_send(source, 1));
  must_fail(pair.client.close_in_background(), Errc::would_block);
  must_fail(pair.client.send("late"), Errc::closed);
  must_fail(pair.client.close(), Errc::closed);
  const Stopwatch watch;
  pair.client = {};
  watch.require_under(1s);
  expect_message(pair.server, payload(1, large));
  expect_end(pair.server);
  eventually([&] { return !source.busy(); });
}

TEST(ClosingInBackground, EndsAtLingerOrAnAbort) {
  for (const bool aborts : {false, true}) {
    Pair pair({.linger = aborts ? 100s : 50ms});
    const Buffer source = blank(large);
    must(pair.client.start_send(source, 1));
    EXPECT_FALSE(pair.client.close_in_background());
    if (aborts) pair.client.abort();
    eventually([&] { return !source.busy(); });
    must_fail(pair.server.receive(blank(large)), Errc::connection_reset);
  }
}

TEST(ProcessClosingInBackground, ANormalExitWaitsForIt) {
  Peer peer([](Stage& stage) {
    {
      Connection connection = stage.connect();
      must(connection.start_send(buffer_of(payload(1, large)), 1));
      must_fail(connection.close_in_background(), Errc::would_block);
    }
    stage.say();
    std::exit(0);
  });
  Connection connection = peer.accept();
  peer.hear();
  settle();
  expect_message(connection, payload(1, large));
  expect_end(connection);
  peer.join();
}

TEST(ClosingTogether, SleepsAfterLingerToo) {
  Pair pair({.linger = 1ms});
  must(pair.client.start_send(blank(large), 1));
  Poller poller = must(Poller::create());
  must(poller.add(pair.client, Direction::send, 1));
  must_fail(pair.client.close_together(no_wait), Errc::would_block);
  settle();
  std::array<Event, 1> events;
  must_fail(poller.wait(events, 50ms), Errc::timed_out);
  must_fail(pair.client.close_together(no_wait), Errc::would_block);
  pair.client.abort();
}

TEST(ClosingTogether, FailsIfThePeerReadOnlyAPartOfABulkMessage) {
  for (const std::size_t count : {std::size_t{1}, large - 1, large}) {
    Pair pair;
    must(pair.client.start_send(buffer_of(payload(1, large)), 1));
    expect_bytes(pair.server, payload(1, large).first(count));
    settle();
    Result<void> outcome;
    together(
        {[&] { outcome = pair.client.close_together(); }, [&] { static_cast<void>(pair.server.close()); }});
    count == large ? must(outcome) : static_cast<void>(must_fail(outcome, Errc::broken_pipe));
  }
}

TEST(CompletionsEnd, ComesOnlyAfterTheLastMessage) {
  constexpr std::size_t count = 4;
  for (const std::size_t size : {filler_size, large}) {
    Pair pair;
    for (std::size_t tag = 0; tag < count; ++tag)
      must(pair.client.start_send(buffer_of(payload(tag, size)), tag));
    static_cast<void>(pair.client.close_in_background());
    eventually([&] { return pair.server.send("").is(Errc::broken_pipe); });
    std::array<Completion, 1> room;
    const Buffer buffer = blank(size);
    for (std::size_t tag = 0; tag < count; ++tag) {
      must_fail(pair.server.completions(room, no_wait), Errc::would_block);
      must(pair.server.start_receive(buffer, tag));
      require_equal(must(completion_of(pair.server, tag)), size);
      require_same(buffer.bytes(), payload(tag, size));
    }
    must_fail(pair.server.completions(room), Errc::broken_pipe);
  }
}

TEST(CompletionsEnd, WaitsForNoWithdrawnMessage) {
  for (const bool one_follows : {false, true}) {
    Pair pair;
    must(pair.client.start_send(buffer_of(payload(1, large)), 1));
    must(pair.client.withdraw(1));
    if (one_follows) must(pair.client.send("last"));
    must(pair.client.close());
    eventually([&] { return pair.server.send("").is(Errc::broken_pipe); });
    std::array<Completion, 1> room;
    if (one_follows) {
      must_fail(pair.server.completions(room, no_wait), Errc::would_block);
      expect_message(pair.server, "last");
    }
    must_fail(pair.server.completions(room), Errc::broken_pipe);
  }
}

TEST(CompletionsEnd, WakesItsThreadWhenAnotherTakesTheLastMessage) {
  for (const bool aborts : {false, true}) {
    Pair pair;
    send_numbered(pair.client, 2, filler_size);
    must(pair.client.flush());
    must(pair.server.start_receive(blank(filler_size), 1));
    must(completion_of(pair.server, 1));
    aborts ? pair.client.abort() : must(pair.client.close());
    std::atomic<bool> taking = false;
    together({[&] {
                std::array<Completion, 1> room;
                must_fail(pair.server.completions(room), aborts ? Errc::connection_reset : Errc::broken_pipe);
                require(taking, "a message was left");
              },
              [&] {
                settle();
                taking = true;
                expect_message(pair.server, payload(1, filler_size));
              }});
  }
}

TEST(ProcessCommit, NeverWaitsForRoomForAFence) {
  Peer peer([](Stage& stage) {
    const Buffer exposed = blank(large, Memory::heap);
    for (;;) {
      Connection connection = stage.connect({.window = smallest_window});
      const Grant grant = must(connection.expose(exposed, Access::write));
      send_handle(connection, grant);
      for (std::uint64_t left = stage.await_cue(); left > 0; --left) expect_message(connection, "");
      expect_message(connection, payload(1, 1024));
      require_same(exposed.bytes(), payload(2, large));
      must(connection.close_together());
    }
  });
  // Empty messages fill the ring in its smallest steps, until the loan only just fits.
  const auto lend_and_commit = [&](std::size_t most_fillers) {
    Connection connection = peer.accept();
    const RemoteHandle handle = receive_handle(connection);
    std::size_t fillers = 0;
    for (; fillers < most_fillers && finished(connection.reserve(1024, 50ms)); ++fillers)
      must(connection.send(""));
    const bool fits = fillers == most_fillers;
    if (!fits) peer.cue(fillers);
    fill(must(connection.reserve(1024)), payload(1, 1024));
    if (fits) peer.stop();
    must(connection.start_put(handle, 0, buffer_of(payload(2, large)), 1));
    must(connection.commit(1024));
    if (fits) peer.resume(), peer.cue(fillers);
    must(connection.close_together());
    return fillers;
  };
  lend_and_commit(lend_and_commit(SIZE_MAX) - 1);
}

}  // namespace
}  // namespace hawser::test

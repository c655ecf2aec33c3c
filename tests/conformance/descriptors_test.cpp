#include "support/suite.hpp"

namespace hawser::test {
namespace {

/// A descriptor may wake without cause, but an idle one has to fall quiet.
void expect_quiet(int descriptor, const std::function<bool()>& would_block, Where where = Where::current()) {
  eventually([&] { return would_block() && !readable(descriptor, 20ms); }, where);
}

TEST(Descriptors, ShowDataUntilACallWouldBlock) {
  Pair pair;
  const int descriptor = must(pair.server.descriptor(Direction::receive));
  EXPECT_EQ(must(pair.server.descriptor(Direction::receive)), descriptor);
  for (int round = 0; round < 3; ++round) {
    expect_quiet(descriptor, [&] { return pair.server.next(no_wait).is(Errc::would_block); });
    EXPECT_FALSE(pair.server.ready(Direction::receive));
    must(pair.client.send("abcdef"));
    ASSERT_TRUE(readable(descriptor, patience));
    expect_bytes(pair.server, "ab");
    settle();
    EXPECT_TRUE(readable(descriptor));
    EXPECT_TRUE(pair.server.ready(Direction::receive));
    expect_bytes(pair.server, "cdef");
  }
}

TEST(Descriptors, ShowWhatCameBeforeTheyWereAskedFor) {
  Pair pair;
  must(pair.client.send("early"));
  must(pair.server.next());
  EXPECT_TRUE(readable(must(pair.server.descriptor(Direction::receive))));
  EXPECT_TRUE(readable(must(pair.server.descriptor(Direction::send))));
  EXPECT_TRUE(pair.server.ready(Direction::send));
}

TEST(Descriptors, ShowDataThatAnotherCallTookIn) {
  Pair pair;
  const int descriptor = must(pair.server.descriptor(Direction::receive));
  expect_quiet(descriptor, [&] { return pair.server.next(no_wait).is(Errc::would_block); });
  must(pair.client.send("data"));
  must(pair.server.check());
  must(pair.server.send("other direction"));
  must(pair.server.flush());
  settle();
  EXPECT_TRUE(readable(descriptor, patience));
}

TEST(Descriptors, ShowRoom) {
  Pair pair({.window = smallest_window});
  const int descriptor = must(pair.client.descriptor(Direction::send));
  for (int round = 0; round < 3; ++round) {
    const std::size_t count = fill_window(pair.client);
    expect_quiet(descriptor, [&] { return !finished(pair.client.send(payload(0, filler_size), no_wait)); });
    EXPECT_FALSE(pair.client.ready(Direction::send));
    expect_numbered(pair.server, count, filler_size);
    ASSERT_TRUE(readable(descriptor, patience));
    eventually([&] { return pair.client.ready(Direction::send); });
  }
}

TEST(Descriptors, ShowTheEndAndKeepShowingIt) {
  Pair pair;
  const int descriptor = must(pair.server.descriptor(Direction::receive));
  must_fail(pair.server.next(no_wait), Errc::would_block);
  must(pair.client.half_close());
  ASSERT_TRUE(readable(descriptor, patience));
  expect_end(pair.server);
  settle();
  EXPECT_TRUE(readable(descriptor));
}

TEST(Descriptors, ShowAnErrorInBothDirections) {
  for (const bool own : {true, false}) {
    Pair pair({.window = smallest_window});
    const int receiving = must(pair.client.descriptor(Direction::receive));
    const int sending = must(pair.client.descriptor(Direction::send));
    fill_window(pair.client);
    expect_quiet(sending, [&] { return !finished(pair.client.send(payload(0, filler_size), no_wait)); });
    expect_quiet(receiving, [&] { return pair.client.next(no_wait).is(Errc::would_block); });
    (own ? pair.client : pair.server).abort();
    EXPECT_TRUE(readable(receiving, patience));
    EXPECT_TRUE(readable(sending, patience));
  }
}

TEST(Descriptors, DriveFlushAndCheck) {
  Pair pair;
  const int sending = must(pair.client.descriptor(Direction::send));
  const int completing = must(pair.client.descriptor(Direction::completion));
  for (int round = 0; round < 5; ++round) {
    must(pair.client.send(payload(1, 20000)));
    while (!finished(pair.client.flush(no_wait))) ASSERT_TRUE(readable(sending, patience));
    while (!finished(pair.client.check(no_wait))) ASSERT_TRUE(readable(completing, patience));
  }
}

TEST(Descriptors, DriveConnectAndAccept) {
  Listener listener = open_listener();
  const int accepting = must(listener.descriptor());
  expect_quiet(accepting, [&] { return listener.accept(no_wait).is(Errc::would_block); });
  Connecting connecting = must(start_connect(listener.local_address().to_string(), on_target()));
  const int finishing = must(connecting.descriptor());
  auto made = connecting.finish(no_wait);
  for (; !finished(made); made = connecting.finish(no_wait)) ASSERT_TRUE(readable(finishing, patience));
  Connection client = checked(std::move(made));
  EXPECT_FALSE(connecting.pending());
  EXPECT_FALSE(connecting.finish(no_wait));
  ASSERT_TRUE(readable(accepting, patience));
  Connection server = checked(listener.accept());
  expect_quiet(accepting, [&] { return listener.accept(no_wait).is(Errc::would_block); });
  expect_working(client, server);
}

// Every trip passes through would_block and a sleep, so a lost wake-up stops it.
TEST(Descriptors, NeverMissAWakeUp) {
  Pair pair({.window = smallest_window});
  const auto play = [](Connection& connection, bool serves) {
    const int receiving = must(connection.descriptor(Direction::receive));
    const int sending = must(connection.descriptor(Direction::send));
    Scratch scratch(3 * smallest_window);
    for (std::size_t turn = 0; turn < scaled(2000); ++turn) {
      const ConstBytes message = payload(turn, turn % 25 == 0 ? scratch.size() : 8);
      if ((turn % 2 == 0) == serves) {
        while (!finished(connection.send(message, no_wait)))
          require(readable(sending, patience), "room shows");
      } else {
        while (!finished(connection.receive(scratch, no_wait)))
          require(readable(receiving, patience), "data shows");
        require_same(Bytes(scratch).first(message.size()), message);
      }
    }
  };
  pair.together({[&] { play(pair.client, true); }, [&] { play(pair.server, false); }});
}

}  // namespace
}  // namespace hawser::test

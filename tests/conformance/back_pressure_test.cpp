#include "support/suite.hpp"

namespace hawser::test {
namespace {

TEST(BackPressure, EachEndHoldsItsOwnWindow) {
  Pair pair({.window = 16 << 10}, {.window = 128 << 10});
  require_equal(pair.client.path().receive_window, 16 << 10);
  require_equal(pair.client.path().send_window, 128 << 10);
  for (Connection* sender : {&pair.client, &pair.server}) {
    const std::size_t window = sender->path().send_window;
    const std::size_t held = fill_window(*sender) * filler_size;
    EXPECT_GE(held + filler_size, window);
    EXPECT_LE(held, window + window / 4);
    EXPECT_GT(sender->statistics().stalls, 0U);
  }
}

TEST(BackPressure, AMessageOfTheWindowsSizeNeverWaitsForTheReader) {
  for (const std::size_t window : {smallest_window, std::size_t{100000}}) {
    Pair pair({.window = window});
    // Each small message leaves the reader with a different amount of room not yet reported.
    for (const std::size_t small :
         {std::size_t{0}, window / 8 - 16, window / 8 - 8, window / 8, window / 3}) {
      must(pair.client.send(payload(1, small)));
      expect_message(pair.server, payload(1, small));
      must(pair.client.send(payload(2, window), patience));
      expect_message(pair.server, payload(2, window));
    }
  }
}

TEST(BackPressure, SmallMessagesAreLimitedByTheWindowAndNotTheQueue) {
  Pair pair({.window = 64 << 10, .queue_depth = 8});
  send_numbered(pair.client, 2000, 8);
  must(pair.client.flush());
  expect_numbered(pair.server, 2000, 8);
}

TEST(BackPressure, EmptyMessagesAreBoundedToo) {
  Pair pair({.window = smallest_window});
  std::size_t count = 0;
  while (finished(pair.client.send("", no_wait))) ASSERT_LT(++count, smallest_window);
  expect_numbered(pair.server, count, 0);
}

TEST(BackPressure, ReadingWakesABlockedSender) {
  Pair pair({.window = smallest_window});
  pair.together({[&] { send_numbered(pair.client, 50, 1000); },
                 [&] {
                   eventually([&] { return pair.client.statistics().sleeps > 0; });
                   expect_numbered(pair.server, 50, 1000);
                 }});
}

TEST(BackPressure, UnreadMessagesHoldUpNeitherTheOtherDirectionNorOtherConnections) {
  Listener listener = open_listener({.window = smallest_window});
  Connection stalled = dial(listener, {.window = smallest_window});
  Connection unread = checked(listener.accept());
  const std::size_t count = fill_window(stalled);

  together({[&] { send_numbered(unread, 100, 1000); }, [&] { expect_numbered(stalled, 100, 1000); }});
  Connection other = dial(listener);
  Connection accepted = checked(listener.accept());
  expect_working(other, accepted);
  expect_numbered(unread, count, filler_size);
}

TEST(BackPressure, WithBothWindowsFullChecksAndCloseStillWork) {
  for (const Options& options : {Options{.window = smallest_window, .queue_depth = 8}, Options{}}) {
    Pair pair(options);
    const std::size_t count = fill_window(pair.client);
    fill_window(pair.server);
    // More than the control lane holds at once.
    for (std::size_t round = 0; round < (options.window ? 300U : 3U); ++round) {
      EXPECT_GT(must(pair.client.check()), 0ns);
      EXPECT_GT(must(pair.server.check()), 0ns);
    }
    must(pair.client.close());
    expect_numbered(pair.server, count, filler_size);
    expect_end(pair.server);
  }
}

TEST(BackPressure, TheEndFitsAWindowThatIsFullToTheLastByte) {
  Pair pair({.window = smallest_window});
  const std::size_t count = fill_window(pair.client);
  std::size_t empty = 0;
  while (finished(pair.client.send("", no_wait))) ++empty;
  must(pair.client.half_close());
  must(pair.client.flush());
  expect_numbered(pair.server, count, filler_size);
  expect_numbered(pair.server, empty, 0);
  expect_end(pair.server);
}

TEST(BackPressure, ACheckPassesBlockedCalls) {
  Pair pair({.window = smallest_window});
  pair.together({[&] { send_numbered(pair.client, 1, 100000); }, [&] { expect_message(pair.client, "done"); },
                 [&] {
                   settle();
                   must(pair.client.check());
                   must(pair.server.check());
                   expect_numbered(pair.server, 1, 100000);
                   must(pair.server.send("done"));
                 }});
}

}  // namespace
}  // namespace hawser::test

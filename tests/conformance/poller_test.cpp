#include <set>

#include "support/suite.hpp"

namespace hawser::test {
namespace {

class Polling : public testing::Test {
 protected:
  /// The tags of one wait.
  std::set<std::uint64_t> wait(std::size_t most = 16) {
    std::set<std::uint64_t> tags;
    for (const Event& event : must(poller.wait(std::span(events).first(most)))) tags.insert(event.tag);
    return tags;
  }
  void expect_only(std::uint64_t tag, Where where = Where::current()) {
    require(wait() == std::set{tag}, "that tag alone is reported", where);
  }
  void expect_nothing(Where where = Where::current()) {
    must_fail(poller.wait(events, 20ms), Errc::timed_out, where);
  }

  Poller poller = must(Poller::create());
  std::array<Event, 16> events;
};

TEST_F(Polling, ReportsADirectionForAsLongAsItCanProgress) {
  Pair pair;
  Pair idle;
  must(poller.add(pair.server, Direction::receive, 1));
  must(poller.add(idle.server, Direction::receive, 2));
  expect_nothing();
  must(pair.client.send("abcd"));
  expect_only(1);
  EXPECT_EQ(events[0].direction, Direction::receive);
  expect_bytes(pair.server, "ab");
  expect_only(1);
  expect_bytes(pair.server, "cd");
  expect_nothing();
  must(pair.client.half_close());
  expect_only(1);
  expect_end(pair.server);
  expect_only(1);
}

TEST_F(Polling, ReportsRoomAndErrors) {
  Pair pair({.window = smallest_window});
  must(poller.add(pair.client, Direction::send, 1));
  expect_only(1);
  EXPECT_EQ(events[0].direction, Direction::send);
  const auto stall = [&] {
    const std::size_t count = fill_window(pair.client);
    must_fail(pair.client.send(payload(0, filler_size), no_wait), Errc::would_block);
    expect_nothing();
    return count;
  };
  expect_numbered(pair.server, stall(), filler_size);
  expect_only(1);
  must(pair.server.check());
  stall();
  pair.server.abort();
  expect_only(1);
}

TEST_F(Polling, ReportsTheAnswerToACheck) {
  Pair pair;
  must(poller.add(pair.client, Direction::completion, 1));
  expect_nothing();
  while (!finished(pair.client.check(no_wait))) expect_only(1);
  expect_nothing();
}

TEST_F(Polling, ReportsListenersAndConnectionsInTheMaking) {
  Listener listener = open_listener();
  must(poller.add(listener, 1));
  expect_nothing();
  Connecting connecting = must(start_connect(listener.local_address().to_string(), on_target()));
  must(poller.add(connecting, 2));
  eventually([&] { return wait().size() == 2; });
  Connection server = checked(listener.accept(no_wait));
  expect_only(2);
  poller.remove(connecting);
  expect_nothing();
  Connection client = checked(connecting.finish(no_wait));
  poller.remove(listener);
  const Connection unseen = dial(listener);
  expect_nothing();
  expect_working(client, server);
}

TEST_F(Polling, TakesTurnsWhereMoreAreReadyThanFit) {
  std::array<Pair, 5> pairs{Pair(), Pair(), Pair(), Pair(), Pair()};
  for (std::size_t tag = 0; tag < pairs.size(); ++tag)
    must(poller.add(pairs[tag].client, Direction::send, tag));
  std::set<std::uint64_t> seen;
  for (int turn = 0; turn < 3; ++turn) seen.merge(wait(2));
  EXPECT_EQ(seen.size(), pairs.size());
}

TEST_F(Polling, ABusyConnectionDoesNotHideASleepingOne) {
  Pair busy;
  Pair sleeping;
  must(poller.add(sleeping.server, Direction::receive, 2));
  expect_nothing();
  must(poller.add(busy.client, Direction::send, 1));
  expect_only(1);
  must(sleeping.client.send("x"));
  eventually([&] { return wait().contains(2); });
}

TEST_F(Polling, AddingAgainChangesTheTagAndRemovingTwiceIsHarmless) {
  Pair pair;
  must(poller.add(pair.client, Direction::send, 1));
  must(poller.add(pair.client, Direction::send, UINT64_MAX));
  expect_only(UINT64_MAX);
  poller.remove(pair.client, Direction::receive);
  expect_only(UINT64_MAX);
  poller.remove(pair.client, Direction::send);
  poller.remove(pair.client, Direction::send);
  expect_nothing();
  Connection none;
  must_fail(poller.add(none, Direction::send, 1), Errc::closed);
}

TEST_F(Polling, WhatIsWatchedMayBeMovedClosedOrDestroyed) {
  Pair pair;
  must(poller.add(pair.server, Direction::receive, 1));
  Connection moved = std::move(pair.server);
  must(pair.client.send("x"));
  expect_only(1);
  must(moved.close());
  expect_nothing();
  must(poller.add(pair.client, Direction::receive, 2));
  expect_only(2);
  pair.client = {};
  expect_nothing();
}

TEST_F(Polling, ADirectionMovesBetweenPollersAndOutlivesThem) {
  Pair pair;
  must(poller.add(pair.server, Direction::receive, 1));
  expect_nothing();
  {
    Poller other = must(Poller::create(0s));
    must_fail(other.add(pair.server, Direction::receive, 2), Errc::invalid_argument);
    must(pair.client.send("x"));
    poller.remove(pair.server, Direction::receive);
    must(other.add(pair.server, Direction::receive, 2));
    require_equal(must(other.wait(events))[0].tag, 2);
  }
  expect_message(pair.server, "x");
  must(poller.add(pair.server, Direction::receive, 3));
  must(pair.client.send("y"));
  expect_only(3);
}

TEST_F(Polling, AnotherThreadCanWakeItOrAddToIt) {
  poller.wake();
  EXPECT_TRUE(wait().empty());
  expect_nothing();
  together({[&] { EXPECT_TRUE(wait().empty()); },
            [&] {
              settle();
              poller.wake();
            }});
  Pair pair;
  together({[&] { expect_only(1); },
            [&] {
              settle();
              must(poller.add(pair.client, Direction::send, 1));
            }});
}

TEST_F(Polling, HasADescriptorOfItsOwn) {
  Pair pair;
  must(poller.add(pair.server, Direction::receive, 1));
  const int descriptor = must(poller.descriptor());
  const auto fall_quiet = [&] {
    eventually(
        [&] { return poller.wait(events, no_wait).is(Errc::would_block) && !readable(descriptor, 20ms); });
  };
  for (int round = 0; round < 3; ++round) {
    fall_quiet();
    must(pair.client.send("x"));
    ASSERT_TRUE(readable(descriptor, patience));
    expect_only(1);
    EXPECT_TRUE(readable(descriptor));
    expect_message(pair.server, "x");
  }
  fall_quiet();
  poller.wake();
  EXPECT_TRUE(readable(descriptor, patience));
}

TEST_F(Polling, OneThreadServesManyClientsWithMessagesOfAnySize) {
  constexpr std::size_t clients = 8;
  Listener listener = open_listener({.window = smallest_window});
  const auto serve = [&] {
    std::vector<Connection> served;
    std::array<Scratch, clients> replies;
    must(poller.add(listener, clients));
    for (std::size_t ended = 0; ended < clients;) {
      for (const auto [tag, direction] : must(poller.wait(events))) {
        if (tag == clients) {
          served.push_back(checked(listener.accept(no_wait)));
          must(poller.add(served.back(), Direction::receive, served.size() - 1));
          continue;
        }
        if (direction == Direction::send) {
          if (!finished(served[tag].send(replies[tag], no_wait))) continue;
        } else if (auto request = served[tag].receive_vector(no_wait); request.is(Errc::end_of_stream)) {
          served[tag] = {};
          ++ended;
          continue;
        } else if (finished(request)) {
          replies[tag] = std::move(*request);
        } else {
          continue;
        }
        poller.remove(served[tag], direction);
        must(poller.add(served[tag], direction == Direction::send ? Direction::receive : Direction::send,
                        tag));
      }
    }
  };
  const auto ask = [&] {
    std::array<Connection, clients / 2> own;
    for (Connection& connection : own) connection = dial(listener, {.window = smallest_window});
    Random random(target().seed);
    for (std::size_t round = 0; round < scaled(200); ++round) {
      const ConstBytes message = payload(round, random.size(30000));
      for (Connection& connection : own) must(connection.send(message));
      for (Connection& connection : own) expect_message(connection, message);
    }
  };
  together({serve, ask, ask});
}

}  // namespace
}  // namespace hawser::test

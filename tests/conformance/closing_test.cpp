#include "support/suite.hpp"

namespace hawser::test {
namespace {

void expect_every_call_to_answer(Connection& connection, Errc code) {
  Scratch scratch(8);
  must_fail(connection.send("x"), code);
  must_fail(connection.write("x"), code);
  must_fail(connection.write_some("x"), code);
  must_fail(connection.reserve(1), code);
  must_fail(connection.flush(), code);
  must_fail(connection.half_close(), code);
  must_fail(connection.receive(scratch), code);
  must_fail(connection.receive_vector(), code);
  must_fail(connection.receive_some(scratch), code);
  must_fail(connection.next(), code);
  must_fail(connection.discard(), code);
  must_fail(connection.read(scratch), code);
  must_fail(connection.peek(), code);
  must_fail(connection.check(), code);
}

TEST(Closing, HalfCloseEndsOneDirection) {
  Pair pair({.window = smallest_window});
  must(pair.client.send("last"));
  must(pair.client.half_close());
  must(pair.client.half_close());
  must_fail(pair.client.send("late"), Errc::broken_pipe);
  must_fail(pair.client.write("late"), Errc::broken_pipe);
  must_fail(pair.client.reserve(1), Errc::broken_pipe);
  expect_message(pair.server, "last");
  expect_end(pair.server);
  must_fail(pair.server.peek(), Errc::end_of_stream);
  must_fail(pair.server.discard(), Errc::end_of_stream);
  must(pair.client.check());

  pair.together(
      {[&] { send_numbered(pair.server, 50, 1000); }, [&] { expect_numbered(pair.client, 50, 1000); }});
  must(pair.server.close());
  expect_end(pair.client);
  must(pair.client.close());
}

TEST(Closing, NeedsNoCallFromThePeer) {
  Pair pair;
  send_numbered(pair.client, 100, 1000);
  must(pair.client.close());
  pair.client = {};
  settle();
  expect_numbered(pair.server, 100, 1000);
  expect_end(pair.server);
  must(pair.server.close());
}

TEST(Closing, TheDestructorAndAssignmentDeliverToo) {
  Pair pair;
  send_numbered(pair.client, 100, 1000);
  { const Connection last_owner = std::move(pair.client); }
  expect_numbered(pair.server, 100, 1000);
  expect_end(pair.server);

  Pair other;
  must(other.server.send("held", forever, more));
  other.server = {};
  expect_message(other.client, "held");
  expect_end(other.client);
}

TEST(Closing, HasANonBlockingForm) {
  Pair pair;
  send_numbered(pair.client, 100, 1000);
  const int descriptor = must(pair.client.descriptor(Direction::send));
  while (!finished(pair.client.close(no_wait))) ASSERT_TRUE(readable(descriptor, patience));
  expect_numbered(pair.server, 100, 1000);
  expect_end(pair.server);
}

TEST(Closing, BothEndsAtOnce) {
  for (std::size_t round = 0; round < scaled(50); ++round) {
    Pair pair({.window = smallest_window});
    expect_working(pair.client, pair.server);
    together({[&] { must(pair.client.close()); }, [&] { must(pair.server.close()); }});
  }
}

TEST(Closing, BothEndsAtOnceWithFullWindowsDoNotWaitForEachOther) {
  Pair pair({.window = 32 << 10});
  fill_window(pair.client);
  fill_window(pair.server);
  const auto close = [](Connection& connection) {
    // Whether an end learns that its bytes went unread depends on which is first.
    if (const auto outcome = connection.close(); !outcome) must_fail(outcome, Errc::broken_pipe);
  };
  const Stopwatch watch;
  together({[&] { close(pair.client); }, [&] { close(pair.server); }});
  watch.require_under(2s);
}

TEST(Closing, InputThatKeepsComingCostsThePeerNothing) {
  for (std::size_t round = 0; round < scaled(20); ++round) {
    Pair pair;
    together({[&] {
                must(pair.client.next());
                send_numbered(pair.client, 200, 1000);
                must(pair.client.close());
              },
              [&] {
                Result<void> sent;
                while (sent) sent = pair.server.send(payload(1, 500));
                must_fail(sent, Errc::broken_pipe);
              }});
    expect_numbered(pair.server, 200, 1000);
    expect_end(pair.server);
  }
}

TEST(Closing, SaysSoWhenThePeerClosedWithoutReadingEverything) {
  Pair pair;
  must(pair.client.send("never read"));
  must(pair.client.flush());
  must(pair.server.close());
  expect_end(pair.client);
  settle();
  must_fail(pair.client.close(), Errc::broken_pipe);
}

TEST(Closing, WakesAPeerThatWaitsToSendOrReceive) {
  Pair pair({.window = smallest_window});
  together({[&] { must_fail(pair.server.send(payload(1, 100000)), Errc::broken_pipe); },
            [&] { expect_end(pair.server); },
            [&] {
              settle();
              must(pair.client.close());
            }});
}

TEST(ClosingTogether, WaitsForThePeersProgram) {
  Pair pair({.linger = 1ms});
  must(pair.client.send("last"));
  must_fail(pair.client.close_together(no_wait), Errc::would_block);
  must_fail(pair.client.close_together(20ms), Errc::timed_out);
  together({[&] { must(pair.client.close_together()); },
            [&] {
              expect_message(pair.server, "last");
              expect_end(pair.server);
              must(pair.server.close_together());
            }});
}

TEST(ClosingTogether, FailsIfThePeerLeavesSomethingUnreadOrAborts) {
  Pair unread;
  must(unread.client.send("last"));
  together({[&] { must_fail(unread.client.close_together(), Errc::broken_pipe); },
            [&] {
              must(unread.server.next());
              must(unread.server.close());
            }});
  Pair aborted;
  together({[&] { must_fail(aborted.client.close_together(), Errc::connection_reset); },
            [&] {
              expect_end(aborted.server);
              aborted.server.abort();
            }});
}

TEST(Closing, LeavesAConnectionThatAnswersClosed) {
  Pair pair;
  must(pair.client.send("counted"));
  must(pair.client.close());
  expect_every_call_to_answer(pair.client, Errc::closed);
  must_fail(pair.client.close(), Errc::closed);
  require_equal(pair.client.statistics().bytes_sent, 7);
  pair.client.abort();
  expect_message(pair.server, "counted");
  expect_end(pair.server);
}

TEST(Closing, AnEmptyConnectionAnswersClosed) {
  Connection none;
  expect_every_call_to_answer(none, Errc::closed);
  must_fail(none.commit(0), Errc::closed);
  must_fail(none.consume(0), Errc::closed);
  must_fail(none.descriptor(Direction::receive), Errc::closed);
  must_fail(none.close(), Errc::closed);
  none.abort();
  EXPECT_TRUE(none.peer_address().empty() && none.local_address().empty() && none.path().device.empty());
  require_equal(none.statistics().bytes_sent, 0);
  must_fail(Listener().accept(), Errc::closed);
  must_fail(Connecting().finish(), Errc::closed);
}

TEST(Aborting, GivesThePeerWhatHadArrivedAndThenAReset) {
  Pair pair;
  send_numbered(pair.client, 100, 1000);
  must(pair.client.flush());
  must(pair.server.send("unread"));
  pair.client.abort();
  pair.client.abort();
  expect_every_call_to_answer(pair.client, Errc::aborted);
  settle();
  expect_numbered(pair.server, 100, 1000);
  Scratch scratch(8);
  must_fail(pair.server.read(scratch), Errc::connection_reset);
  expect_every_call_to_answer(pair.server, Errc::connection_reset);
  require_equal(pair.server.statistics().errors, 1);
  must_fail(pair.server.close(), Errc::connection_reset);
}

TEST(Aborting, WakesBlockedCallsAtBothEnds) {
  Pair pair({.window = smallest_window});
  together({[&] { must_fail(pair.client.next(), Errc::aborted); },
            [&] { must_fail(pair.client.send(payload(1, 100000)), Errc::aborted); },
            [&] {
              settle();
              pair.client.abort();
            }});
  Pair other({.window = smallest_window});
  together({[&] { must_fail(other.client.next(), Errc::connection_reset); },
            [&] { must_fail(other.client.send(payload(1, 100000)), Errc::connection_reset); },
            [&] {
              settle();
              other.server.abort();
            }});
}

TEST(Aborting, IsSafeInTheMiddleOfTraffic) {
  Random random(target().seed);
  for (std::size_t round = 0; round < scaled(30); ++round) {
    Pair pair({.window = 16 << 10});
    const auto send = [](Connection& connection) {
      for (std::size_t number = 0; connection.send(payload(number, 5000)); ++number) {
      }
    };
    const auto receive = [](Connection& connection, Errc last) {
      for (std::size_t number = 0;; ++number) {
        const auto message = connection.receive_vector();
        if (!message) return static_cast<void>(must_fail(message, last));
        require_same(*message, payload(number, 5000));
      }
    };
    together({[&] { send(pair.client); }, [&] { receive(pair.server, Errc::connection_reset); },
              [&] { send(pair.server); }, [&] { receive(pair.client, Errc::aborted); },
              [&] {
                std::this_thread::sleep_for(random.below(3000) * 1us);
                pair.client.abort();
              }});
  }
}

}  // namespace
}  // namespace hawser::test

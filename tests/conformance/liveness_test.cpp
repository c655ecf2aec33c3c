#include <unistd.h>

#include "support/suite.hpp"

namespace hawser::test {
namespace {

const auto idle_client = [](Stage& stage) {
  const Connection connection = stage.connect({.window = 64 << 10, .keepalive = 1s});
  stage.await_cue();
};

TEST(ProcessExit, EverythingSurvivesAnExitRightAfterClose) {
  for (std::size_t round = 0; round < scaled(10); ++round) {
    Peer peer([](Stage& stage) {
      Connection connection = stage.connect();
      must(connection.next());
      send_numbered(connection, 200, 1000);
      must(connection.close());
      _exit(0);
    });
    Connection connection = peer.accept();
    must(connection.send("left unread"));
    peer.join();
    expect_numbered(connection, 200, 1000);
    expect_end(connection);
  }
}

TEST(ProcessExit, WithoutCloseIsNeverACleanEnd) {
  Peer peer([](Stage& stage) {
    Connection connection = stage.accept();
    must(connection.send("flushed"));
    must(connection.flush());
    std::exit(0);
  });
  Connection connection = peer.connect();
  peer.join();
  expect_message(connection, "flushed");
  must_fail(connection.next(), Errc::connection_reset);
}

TEST(ProcessExit, ASendGoesOutWhileTheProgramIsElsewhere) {
  Peer peer([](Stage& stage) {
    Connection connection = stage.connect({.queue_depth = 8});
    send_numbered(connection, 3000, 40);
    stage.await_cue();
  });
  Connection connection = peer.accept();
  expect_numbered(connection, 3000, 40);
  must(connection.check());
}

TEST(ProcessKilled, WhatWasFlushedArrivesAndThenAReset) {
  Peer peer([](Stage& stage) {
    Connection connection = stage.connect();
    must(connection.next());
    stage.say(fill_window(connection));
    stage.await_cue();
  });
  Connection connection = peer.accept();
  must(connection.send("left unread"));
  const std::size_t count = peer.hear();
  peer.kill();
  settle();
  expect_numbered(connection, count, filler_size);
  must_fail(connection.next(), Errc::connection_reset);
  must_fail(connection.close(), Errc::connection_reset);
}

TEST(ProcessKilled, APartialMessageIsNeverWhole) {
  Peer peer([](Stage& stage) {
    Connection connection = stage.connect();
    must(connection.send(payload(1, 100000)));
  });
  Connection connection = peer.accept({.window = smallest_window});
  require_equal(must(connection.next()).size, 100000);
  peer.kill();
  must_fail(connection.receive_vector(), Errc::connection_reset);
}

TEST(ProcessKilled, BlockedCallsLearnOfItWithinASecond) {
  Peer peer(idle_client);
  Connection connection = peer.accept();
  Stopwatch watch;
  together({[&] { must_fail(connection.next(), Errc::connection_reset); },
            [&] { must_fail(connection.send(payload(1, 1 << 20)), Errc::connection_reset); },
            [&] {
              settle();
              peer.kill();
              watch = {};
            }});
  watch.require_under(1s);
}

TEST(ProcessKilled, ASenderWithRoomLearnsOfItWithinASecond) {
  Peer peer(idle_client);
  Connection connection = peer.accept();
  peer.kill();
  const Stopwatch watch;
  Result<void> sent;
  for (; sent; std::this_thread::sleep_for(5ms)) sent = connection.send("x");
  must_fail(sent, Errc::connection_reset);
  watch.require_under(1s);
}

TEST(ProcessKilled, ADescriptorShowsItWithinASecond) {
  Peer peer([](Stage& stage) {
    const Connection connection = stage.accept();
    stage.say();
    stage.await_cue();
  });
  Connection connection = peer.connect();
  const int descriptor = must(connection.descriptor(Direction::receive));
  peer.hear();
  must_fail(connection.next(no_wait), Errc::would_block);
  peer.kill();
  const Stopwatch watch;
  while (connection.next(no_wait).is(Errc::would_block)) ASSERT_TRUE(readable(descriptor, patience));
  must_fail(connection.next(no_wait), Errc::connection_reset);
  watch.require_under(1s);
}

TEST(ProcessKilled, AfterItsHalfCloseTheEndStandsAndSendingFails) {
  Peer peer([](Stage& stage) {
    Connection connection = stage.connect();
    must(connection.half_close());
    must(connection.flush());
    stage.say();
    stage.await_cue();
  });
  Connection connection = peer.accept();
  peer.hear();
  peer.kill();
  expect_end(connection);
  must_fail(connection.send(payload(1, largest_payload)), Errc::connection_reset);
}

TEST(ProcessStopped, IsNotDeadWhetherIdleOrBehindAFullWindow) {
  Peer peer([](Stage& stage) {
    Connection idle = stage.connect({.keepalive = 1s});
    Connection full = stage.connect({.keepalive = 1s});
    must(idle.send("flushed"));
    must(idle.flush());
    stage.say();
    stage.await_cue();
    expect_message(full, payload(1, 1 << 20));
    echo(idle);
  });
  Connection idle = peer.accept({.keepalive = 1s});
  Connection full = peer.accept({.keepalive = 1s});
  peer.hear();
  peer.stop();
  expect_message(idle, "flushed");
  must_fail(idle.check(50ms), Errc::timed_out);
  must_fail(full.send(payload(1, 1 << 20), 2s), Errc::timed_out);
  must_fail(idle.next(no_wait), Errc::would_block);
  peer.resume();
  must(idle.check());
  peer.cue();
  must(full.send(payload(1, 1 << 20)));
  must(idle.send("alive"));
  expect_message(idle, "alive");
  must(idle.close());
  peer.join();
}

TEST(ProcessStopped, ItsHostStillTakesOurLastBytes) {
  Peer peer([](Stage& stage) {
    Connection connection = stage.connect();
    stage.say();
    expect_numbered(connection, 10, 1000);
    expect_end(connection);
  });
  Connection connection = peer.accept();
  peer.hear();
  peer.stop();
  send_numbered(connection, 10, 1000);
  must(connection.close());
  peer.resume();
  peer.join();
}

// Whether a stopped peer's host takes a whole window depends on the transport, so both answers are right.
// What matters is that `close` is on time and tells the truth.
TEST(ProcessStopped, CloseIsOnTimeAndTruthful) {
  Peer peer([](Stage& stage) {
    Connection connection = stage.connect({.window = 4 << 20});
    stage.say();
    std::size_t count = 0;
    auto message = connection.receive_vector();
    for (; message; message = connection.receive_vector()) require_same(*message, payload(count++, 30000));
    stage.say(message.is(Errc::end_of_stream) ? count : 0);
  });
  Connection connection = peer.accept({.linger = 300ms});
  peer.hear();
  peer.stop();
  std::size_t count = 0;
  while (finished(connection.send(payload(count, 30000), 50ms))) ++count;
  const Stopwatch watch;
  const bool delivered = finished(connection.close());
  connection = {};
  watch.require_under(1300ms);
  peer.resume();
  const std::size_t before_clean_end = peer.hear();
  if (delivered || before_clean_end != 0) require_equal(before_clean_end, count);
  peer.join();
}

/// Drops every packet from the peer's host for as long as it lives.
struct CutLink {
  CutLink() { require(std::system(target().cut_link.c_str()) == 0, "HAWSER_TEST_CUT works"); }
  ~CutLink() { EXPECT_EQ(std::system(target().mend_link.c_str()), 0); }
};

TEST(ProcessDeadLink, IsReportedWithinKeepaliveIdleOrBusy) {
  if (target().cut_link.empty()) GTEST_SKIP() << "needs a peer on another host, and HAWSER_TEST_CUT";
  constexpr auto keepalive = 3s;
  Peer peer([](Stage& stage) {
    const std::array connections{stage.connect(), stage.connect(), stage.connect({.window = smallest_window}),
                                 stage.connect()};
    stage.say();
    stage.await_cue();
  });
  Connection idle = peer.accept({.keepalive = keepalive});
  Connection busy = peer.accept({.keepalive = keepalive});
  Connection blocked = peer.accept({.keepalive = keepalive});
  Connection closing = peer.accept({.linger = 500ms});
  peer.hear();
  fill_window(blocked);
  const CutLink cut;
  const Stopwatch watch;
  together({[&] { must_fail(idle.next(), Errc::connection_reset); },
            [&] { must_fail(busy.send(payload(1, largest_payload)), Errc::connection_reset); },
            [&] { must_fail(blocked.send(payload(1, filler_size)), Errc::connection_reset); },
            [&] {
              must(closing.send("lost"));
              must_fail(closing.flush(100ms), Errc::timed_out);
              EXPECT_FALSE(closing.close());
            }});
  watch.require_under(keepalive);
}

TEST(ProcessDeadLink, AShortOutageLosesNothing) {
  if (target().cut_link.empty()) GTEST_SKIP() << "needs a peer on another host, and HAWSER_TEST_CUT";
  Peer peer([](Stage& stage) {
    Connection connection = stage.connect();
    stage.say();
    echo(connection);
  });
  Connection connection = peer.accept();
  peer.hear();
  {
    const CutLink cut;
    send_numbered(connection, 20, 1000);
    must_fail(connection.next(500ms), Errc::timed_out);
  }
  expect_numbered(connection, 20, 1000);
}

}  // namespace
}  // namespace hawser::test

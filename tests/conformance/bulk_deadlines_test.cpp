#include "support/suite.hpp"

namespace hawser::test {
namespace {

constexpr std::size_t window = 16 << 10;
constexpr std::size_t large = 300001;

TEST(Withdrawing, ASendThatTimedOutLeavesNoTrace) {
  for (const bool expressly : {true, false}) {
    Pair pair({.window = window});
    const Buffer source = blank(large);
    must_fail(pair.client.send(Header("gone"), source, 10ms), Errc::timed_out);
    EXPECT_TRUE(source.busy());
    if (expressly) must(pair.client.withdraw());
    must(pair.client.send("instead"));
    EXPECT_FALSE(source.busy());
    // A receiver that looked before the withdrawal arrived would see the message.
    must(pair.client.check());
    expect_message(pair.server, "instead");
    require_equal(pair.server.header().size(), 0);
    together({[&] { must(pair.client.close_together()); }, [&] { must(pair.server.close_together()); }});
  }
}

TEST(Withdrawing, AReceiverThatHadSeenTheMessageIsTold) {
  Pair pair({.window = window});
  must_fail(pair.client.send(blank(large), no_wait), Errc::would_block);
  require_equal(must(pair.server.next()).size, large);
  must(pair.client.withdraw());
  must(pair.client.send("next"));
  const Guarded destination(payload(2, large));
  must_fail(pair.server.receive(destination.inside()), Errc::withdrawn);
  EXPECT_FALSE(destination.inside().busy());
  destination.expect(payload(2, large));
  expect_message(pair.server, "next");
}

TEST(Withdrawing, OneOfSeveralStartedSends) {
  Pair pair({.window = window});
  for (std::uint64_t tag = 0; tag < 3; ++tag)
    must(pair.client.start_send(buffer_of(payload(tag, large)), tag));
  EXPECT_FALSE(pair.client.withdraw(7) || pair.client.withdraw());
  must(pair.client.withdraw(1));
  must_fail(completion_of(pair.client, 1), Errc::withdrawn);
  expect_message(pair.server, payload(0, large));
  expect_message(pair.server, payload(2, large));
  for (const auto& [tag, result] : take_completions(pair.client, 2)) require_equal(must(result), large);
}

TEST(Withdrawing, IsTooLateOnceTheReceiverHasBegun) {
  Pair pair({.window = window});
  const Buffer source = buffer_of(payload(1, large));
  must_fail(pair.client.send(source, no_wait), Errc::would_block);
  expect_bytes(pair.server, payload(1, 1));
  must_fail(pair.client.withdraw(), Errc::too_late);
  pair.together({[&] { must(pair.client.send(source)); },
                 [&] { expect_message(pair.server, payload(1, large).after(1)); }});
}

TEST(Withdrawing, InARaceBothEndsAgreeOnWhatArrived) {
  Pair pair({.window = window});
  const Buffer source = buffer_of(payload(1, 2 * window));
  std::vector<std::uint64_t> sent;
  std::vector<std::uint64_t> received;
  const auto send = [&] {
    Random random(target().seed);
    for (std::uint64_t number = 0; number < scaled(500); ++number) {
      must(pair.client.start_send(Header(bytes_of(number)), source, number));
      std::this_thread::sleep_for(random.size(target().emulated ? 20000 : 200) * 1us);
      const bool withdrawn = pair.client.withdraw(number).has_value();
      const auto outcome = completion_of(pair.client, number);
      withdrawn ? require(outcome.is(Errc::withdrawn), "it completes as withdrawn")
                : require_equal(must(outcome), source.size());
      if (!withdrawn) sent.push_back(number);
    }
    must(pair.client.half_close());
  };
  const auto receive = [&] {
    const Buffer destination = blank(source.size());
    for (;;) {
      const auto size = pair.server.receive(destination);
      if (size.is(Errc::end_of_stream)) return;
      require_same(destination.bytes().first(must(size)), source.bytes());
      fill(bytes_of(received.emplace_back()), pair.server.header());
    }
  };
  pair.together({send, receive});
  EXPECT_EQ(sent, received);
}

TEST(BulkDeadlines, ThatExpireInMidTransferAreResumed) {
  Pair pair({.window = window});
  const ConstBytes message = payload(1, scaled(largest_payload));
  const Buffer source = buffer_of(message);
  for (const Deadline deadline : {no_wait, Deadline(20us)}) {
    const Buffer destination = blank(message.size());
    Scratch plain(message.size());
    const BufferPool pool = must(BufferPool::create(message.size(), 1));
    Buffer pooled;
    const std::function<bool()> ways[] = {
        [&] { return finished(pair.server.receive(destination, deadline)); },
        [&] { return finished(pair.server.receive(plain, deadline)); },
        [&] {
          const auto taken = pair.server.receive(pool, deadline);
          pooled = taken.value_or({});
          return finished(taken);
        }};
    for (const auto& receive : ways) {
      for (bool sent = false, received = false; !sent || !received;) {
        sent = sent || finished(pair.client.send(source, deadline));
        received = received || receive();
      }
    }
    require_same(destination.bytes(), message);
    require_same(plain, message);
    require_same(pooled.bytes(), message);
  }
}

TEST(BulkDeadlines, DescriptorsDriveBothEnds) {
  Pair pair({.window = window});
  const Buffer source = buffer_of(payload(1, large));
  const auto drive = [](Connection& connection, Direction direction, const std::function<bool()>& call) {
    while (!call()) require(readable(must(connection.descriptor(direction)), patience), "it wakes");
  };
  for (const Memory memory : {Memory::allocated, Memory::heap}) {
    const Buffer destination = blank(large, memory);
    pair.together({[&] {
                     drive(pair.client, Direction::send,
                           [&] { return finished(pair.client.send(source, no_wait)); });
                   },
                   [&] {
                     drive(pair.server, Direction::receive,
                           [&] { return finished(pair.server.receive(destination, no_wait)); });
                   }});
    require_same(destination.bytes(), source.bytes());
  }
}

const auto start_one_send = [](Stage& stage) {
  Connection connection = stage.connect({.window = window});
  must(connection.start_send(buffer_of(payload(1, large), Memory::heap), 1));
  must(connection.send("after"));
  stage.say();
  stage.await_cue();
  must(connection.close());
};

TEST(ProcessBulk, LandsWhileTheSendersProgramIsElsewhere) {
  Peer peer(start_one_send);
  Connection connection = peer.accept({.window = window});
  peer.hear();
  const Buffer destination = blank(large);
  must(connection.receive(destination));
  require_same(destination.bytes(), payload(1, large));
  expect_message(connection, "after");
  peer.cue();
  peer.join();
}

TEST(ProcessBulk, AStoppedSenderCostsOnlyTheDeadline) {
  enum class Then { repeat, discard, kill };
  for (const Then then : {Then::repeat, Then::discard, Then::kill}) {
    Peer peer(start_one_send);
    Connection connection = peer.accept({.window = window});
    peer.hear();
    must(connection.next());
    peer.stop();
    const Guarded destination(payload(2, large));
    const Stopwatch watch;
    must_fail(connection.receive(destination.inside(), 50ms), Errc::timed_out);
    watch.require_under(1s);
    EXPECT_TRUE(destination.inside().busy());
    then == Then::kill ? peer.kill() : peer.resume();
    if (then == Then::kill) must_fail(connection.receive(destination.inside()), Errc::connection_reset);
    if (then == Then::discard) must(connection.discard());
    if (then == Then::repeat) {
      must(connection.receive(destination.inside()));
      destination.expect(payload(1, large));
    }
    eventually([&] { return !destination.inside().busy(); });
    if (then != Then::kill) expect_message(connection, "after");
  }
}

TEST(ProcessBulk, OrdinaryMemoryIsLeftAloneAfterATimeOut) {
  Peer peer(start_one_send);
  Connection connection = peer.accept({.window = window});
  peer.hear();
  must(connection.next());
  peer.stop();
  Scratch plain(large);
  must_fail(connection.receive(plain, 50ms), Errc::timed_out);
  peer.resume();
  must(connection.check());
  settle();
  require_same(plain, Scratch(large));
  must(connection.receive(plain));
  require_same(plain, payload(1, large));
}

TEST(ProcessBulk, AStoppedThenKilledReceiverFreesEveryBuffer) {
  Peer peer([](Stage& stage) {
    Connection connection = stage.connect({.window = window});
    stage.say();
    stage.await_cue();
  });
  Connection connection = peer.accept();
  peer.hear();
  peer.stop();
  const Buffer source = blank(large);
  must_fail(connection.send(source, 20ms), Errc::timed_out);
  must(connection.withdraw());
  EXPECT_FALSE(source.busy());
  for (std::uint64_t tag = 0; tag < 5; ++tag) must(connection.start_send(source, tag));
  peer.kill();
  for (const auto& [tag, result] : take_completions(connection, 5)) must_fail(result, Errc::connection_reset);
  eventually([&] { return !source.busy(); });
}

TEST(ProcessBulk, SurvivesTheSendersExitRightAfterClose) {
  Peer peer([](Stage& stage) {
    Connection connection = stage.connect();
    for (std::uint64_t tag = 0; tag < 4; ++tag)
      must(connection.start_send(buffer_of(payload(tag, large)), tag));
    must(connection.close());
    _exit(0);
  });
  Connection connection = peer.accept();
  const std::array destinations{blank(large), blank(large), blank(large, Memory::heap), blank(large)};
  for (std::uint64_t tag = 0; tag < 4; ++tag) must(connection.start_receive(destinations[tag], tag));
  peer.join();
  for (std::uint64_t tag = 0; tag < 4; ++tag) {
    must(completion_of(connection, tag));
    require_same(destinations[tag].bytes(), payload(tag, large));
  }
  expect_end(connection);
}

}  // namespace
}  // namespace hawser::test

// Calls that go on to something else while an earlier one is unfinished.

#include "support/suite.hpp"

namespace hawser::test {
namespace {

constexpr std::size_t window = 16 << 10;
constexpr std::size_t large = 100001;

TEST(Unfinished, ABulkSendThatEndedInTheBackgroundDoesNotStandInForTheNext) {
  Pair pair({.window = window});
  const Buffer source = buffer_of(payload(1, large));
  must_fail(pair.client.send(source, no_wait), Errc::would_block);
  expect_message(pair.server, payload(1, large));
  eventually([&] { return !source.busy(); });
  fill(source.bytes(), payload(2, large));
  pair.together(
      {[&] { must(pair.client.send(source)); }, [&] { expect_message(pair.server, payload(2, large)); }});
}

TEST(Unfinished, ABulkSendThatCannotBeWithdrawnFinishesAheadOfWhatFollows) {
  Pair pair({.window = window});
  must_fail(pair.client.send(buffer_of(payload(1, large)), no_wait), Errc::would_block);
  expect_bytes(pair.server, payload(1, 1));
  must(pair.client.send("after"));
  must(pair.client.half_close());
  expect_message(pair.server, payload(1, large).after(1));
  expect_message(pair.server, "after");
  expect_end(pair.server);
}

TEST(Unfinished, ALoanIsCommittedBehindAPutThatBeganMeanwhile) {
  Pair pair;
  const ConstBytes content = payload(1, scaled(largest_payload));
  const Exposed exposed(pair.server, pair.client, payload(2, content.size()), Access::write, Memory::heap);
  fill(must(pair.client.reserve(8)), payload(3, 8));
  must(pair.client.start_put(exposed.handle, 0, buffer_of(content), 1));
  must(pair.client.commit(8));
  expect_message(pair.server, payload(3, 8));
  exposed.expect(content);
}

TEST(Unfinished, ASendThatThePeerCutShortLeavesItsReplyReadable) {
  Pair pair({.window = window});
  must_fail(pair.client.send(payload(1, large), no_wait), Errc::would_block);
  must(pair.server.send("no"));
  must(pair.server.close());
  must_fail(pair.client.send(payload(1, large), patience), Errc::broken_pipe);
  must_fail(pair.client.half_close(), Errc::broken_pipe);
  expect_message(pair.client, "no");
}

const auto expose_heap = [](Stage& stage) {
  Connection connection = stage.connect();
  const Grant grant = must(connection.expose(blank(1 << 20, Memory::heap), Access::read));
  send_handle(connection, grant);
  stage.await_cue();
};

TEST(ProcessUnfinished, GetsFromAStoppedOwnerEndWithTheConnection) {
  Peer peer(expose_heap);
  const Buffer destination = blank(1 << 20);
  {
    Connection connection = peer.accept({.linger = 50ms});
    const RemoteHandle handle = receive_handle(connection);
    peer.stop();
    // A device answers for its stopped owner; the other transports cannot.
    const bool answered = finished(connection.get(handle, 0, destination, 20ms));
    EXPECT_TRUE(!answered || target().transport == Transport::rdma);
    for (std::uint64_t tag = 0; tag < 20; ++tag) must(connection.start_get(handle, 0, destination, tag));
    finished(connection.get(std::span<const Block>(), 20ms));
  }
  EXPECT_FALSE(destination.busy());
}

TEST(ProcessUnfinished, AnAbortFreesBuffersWithNoFurtherCall) {
  Peer peer(expose_heap);
  Connection connection = peer.accept();
  peer.stop();
  const Buffer source = blank(1 << 20);
  must(connection.start_send(source, 1));
  settle();
  EXPECT_TRUE(source.busy());
  connection.abort();
  eventually([&] { return !source.busy(); });
}

}  // namespace
}  // namespace hawser::test

#include "support/suite.hpp"

namespace hawser::test {
namespace {

constexpr std::size_t window = 64 << 10;

TEST(Messages, KeepTheirOrderAndBoundaries) {
  Pair pair;
  for (std::size_t size = 0; size < 100; ++size) must(pair.client.send(payload(size, size)));
  for (std::size_t size = 0; size < 100; ++size) expect_message(pair.server, payload(size, size));
  must_fail(pair.server.next(no_wait), Errc::would_block);
}

TEST(Messages, TheServerMaySpeakFirst) {
  Pair pair;
  expect_working(pair.server, pair.client);
}

TEST(Messages, AnEmptyOneIsNotTheEnd) {
  Pair pair;
  must(pair.client.send(ConstBytes()));
  must(pair.client.send(std::span<const ConstBytes>()));
  must(pair.client.send(""));
  must(pair.client.half_close());
  require_equal(must(pair.server.receive(Bytes())), 0);
  require_equal(must(pair.server.receive_vector()).size(), 0);
  require_equal(must(pair.server.receive_some(Bytes())).remaining, 0);
  must_fail(pair.server.receive(Bytes()), Errc::end_of_stream);
}

TEST(Messages, ManyTimesTheWindowArriveWhole) {
  Pair pair;
  const std::size_t size = scaled(largest_payload);
  pair.together(
      {[&] { send_numbered(pair.client, 2, size); }, [&] { expect_numbered(pair.server, 2, size); }});
}

TEST(Messages, TheSendersMemoryIsFreeOnceSendReturns) {
  Pair pair({.window = window});
  for (const std::size_t size : {std::size_t{8}, std::size_t{3000}, window}) {
    Scratch scratch(size);
    std::memcpy(scratch.data(), payload(1, size).data(), size);
    must(pair.client.send(scratch));
    std::memset(scratch.data(), 0, size);
    expect_message(pair.server, payload(1, size));
  }
}

TEST(Messages, ListsAreGatheredAndScattered) {
  Pair pair({.window = window});
  for (const std::size_t size : {std::size_t{10}, window / 4, window / 4 + 1, window}) {
    const ConstBytes whole = payload(size, size);
    must(pair.client.send(
        {whole.first(1), ConstBytes(), whole.after(1).first(size / 2), whole.after(1 + size / 2)}));
    Scratch head(3);
    Scratch tail(size);
    require_equal(must(pair.server.receive({head, Bytes(), tail})), size);
    require_same(head, whole.first(3));
    require_same(Bytes(tail).first(size - 3), whole.after(3));
  }
}

TEST(Messages, TheLongPartOfAListIsNotGathered) {
  Pair pair;
  const std::size_t body = pair.client.max_in_place();
  const ConstBytes whole = payload(3, 30 + body);
  must(pair.client.send({whole.first(10), whole.after(10).first(20), whole.after(30)}));
  require_same(must(pair.server.receive_vector()), whole);
  if (target().transport == Transport::tcp)
    require_equal(pair.client.statistics().bytes_sent_without_copy, body);
}

TEST(Messages, AListMayBeLongerThanAnyDeviceTakes) {
  Pair pair;
  constexpr std::size_t count = 5000;
  const ConstBytes whole = payload(1, count * 13);
  Scratch scratch(whole.size());
  std::vector<ConstBytes> from;
  std::vector<Bytes> to;
  for (std::size_t part = 0; part < count; ++part) {
    from.push_back(whole.after(part * 13).first(13));
    to.push_back(Bytes(scratch).after(part * 13).first(13));
  }
  must(pair.client.send(from));
  require_equal(must(pair.server.receive(to)), whole.size());
  require_same(scratch, whole);
}

TEST(Messages, ABufferThatIsTooSmallLosesNothing) {
  Pair pair({.window = window});
  for (const std::size_t size : {std::size_t{1}, std::size_t{777}, window}) {
    must(pair.client.send(payload(size, size)));
    Scratch small(size - 1);
    require_mention(must_fail(pair.server.receive(small), Errc::buffer_too_small), std::to_string(size));
    must_fail(pair.server.receive({small, Bytes()}), Errc::buffer_too_small);
    require_equal(must(pair.server.next()).size, size);
    require_equal(must(pair.server.next()).size, size);
    expect_message(pair.server, payload(size, size));
  }
}

TEST(Messages, CanBeTakenInPiecesThatNeverCrossTheirEnd) {
  Pair pair({.window = window});
  for (const std::size_t size : {std::size_t{2500}, window - 100}) {
    must(pair.client.send(payload(1, size)));
    must(pair.client.send("next"));
    Scratch scratch(999);
    for (ConstBytes rest = payload(1, size); !rest.empty();) {
      require_equal(must(pair.server.next()).size, rest.size());
      const Piece piece = must(pair.server.receive_some(scratch));
      require(!piece.bytes.empty() && piece.bytes.data() == scratch.data(), "the piece lies in the buffer");
      require_equal(piece.bytes.size() + piece.remaining, rest.size());
      require_same(piece.bytes, rest.first(piece.bytes.size()));
      rest = rest.after(piece.bytes.size());
    }
    expect_message(pair.server, "next");
  }
}

TEST(Messages, ReceiveTakesTheRestOfOneBegunInPieces) {
  Pair pair({.window = window});
  for (const std::size_t size : {std::size_t{100}, window}) {
    must(pair.client.send(payload(1, size)));
    Scratch head(1);
    require_equal(must(pair.server.receive_some(head)).remaining, size - 1);
    expect_message(pair.server, payload(1, size).after(1));
  }
}

TEST(Messages, CanBeDiscardedWholeOrInPart) {
  Pair pair({.window = smallest_window});
  pair.together({[&] {
                   for (const std::size_t size : {0, 10, 50000, 10, 50000})
                     must(pair.client.send(payload(1, size)));
                   must(pair.client.send("kept"));
                 },
                 [&] {
                   for (int whole = 0; whole < 3; ++whole) must(pair.server.discard());
                   for (int begun = 0; begun < 2; ++begun) {
                     Scratch head(4);
                     must(pair.server.receive_some(head));
                     must(pair.server.discard());
                   }
                   expect_message(pair.server, "kept");
                 }});
}

TEST(Messages, ReceiveVectorFitsEach) {
  Pair pair({.window = window});
  for (const std::size_t size : {window, std::size_t{5}}) {
    must(pair.client.send(payload(1, size)));
    require_same(must(pair.server.receive_vector()), payload(1, size));
  }
}

TEST(Messages, OverTheReceiversLimitAreRefusedBeforeAByteLeaves) {
  Pair pair({.max_message = 100}, {.max_message = 50000});
  require_equal(pair.client.peer_max_message(), 50000);
  require_equal(pair.server.peer_max_message(), 100);
  require_mention(must_fail(pair.client.send(payload(1, 50001)), Errc::message_too_large), "max_message");
  must_fail(pair.server.send(payload(1, 101)), Errc::message_too_large);
  must_fail(pair.server.send({payload(1, 100), payload(1, 1)}), Errc::message_too_large);
  require_equal(pair.client.statistics().bytes_sent + pair.server.statistics().bytes_sent, 0);
  must(pair.client.send(payload(1, 50000)));
  expect_message(pair.server, payload(1, 50000));
  must(pair.server.send(payload(1, 100)));
  expect_message(pair.client, payload(1, 100));
}

TEST(Messages, SizesHaveSixtyFourBits) {
  EXPECT_EQ(Pair().client.peer_max_message(), 1U << 30);
  Pair pair({.max_message = std::uint64_t{1} << 40});
  const std::vector<ConstBytes> parts(1025, payload(1, 8 << 20));
  must_fail(pair.client.send(parts, 100ms), Errc::timed_out);
  require_equal(must(pair.server.next()).size, std::uint64_t{1025} << 23);
  pair.client.abort();
}

TEST(Messages, HeldOnesGoOutWithTheNextPlainSendOrFlush) {
  Pair pair;
  for (std::size_t number = 0; number < 10; ++number) {
    must(pair.client.send(payload(number, 30), forever, number < 9 ? more : More::no));
  }
  expect_numbered(pair.server, 10, 30);
  must(pair.client.send("flushed", forever, more));
  must(pair.client.flush());
  expect_message(pair.server, "flushed");
  must(pair.client.write("closed", forever, more));
  must(pair.client.close());
  expect_bytes(pair.server, "closed");
  expect_end(pair.server);
}

TEST(Messages, HeldOnesNeverBlockTheWindow) {
  Pair pair({.window = smallest_window});
  pair.together({[&] {
                   for (std::size_t number = 0; number < 300; ++number) {
                     must(pair.client.send(payload(number, 100), forever, more));
                   }
                   must(pair.client.half_close());
                 },
                 [&] { expect_numbered(pair.server, 300, 100); }});
}

TEST(Messages, ABurstGoesOutWithNoFurtherCall) {
  Pair pair({.queue_depth = 8});
  for (const std::size_t count : {2, 9, 3000}) {
    send_numbered(pair.client, count, 24);
    expect_numbered(pair.server, count, 24);
  }
}

}  // namespace
}  // namespace hawser::test

#include "support/suite.hpp"

namespace hawser::test {
namespace {

TEST(Stream, ReadIgnoresBoundaries) {
  Pair pair;
  const ConstBytes whole = payload(1, 60000);
  must(pair.client.write(whole.first(5)));
  must(pair.client.send(whole.after(5).first(10)));
  must(pair.client.send(""));
  must(pair.client.send(whole.after(15).first(40000)));
  must(pair.client.write({whole.after(40015).first(1), ConstBytes(), whole.after(40016)}));
  expect_bytes(pair.server, whole.first(7));
  expect_bytes(pair.server, whole.after(7));
}

TEST(Stream, ReadReturnsWhatIsThereWithoutWaitingForMore) {
  Pair pair;
  must(pair.client.write("x"));
  Scratch scratch(100);
  require_equal(must(pair.server.read(scratch)), 1);
}

TEST(Stream, NothingIsNotTheEnd) {
  Pair pair;
  Scratch scratch(10);
  require_equal(must(pair.server.read(Bytes())), 0);
  must(pair.client.write(""));
  require_equal(must(pair.client.write_some(ConstBytes())), 0);
  must(pair.client.send(""));
  must(pair.client.flush());
  must_fail(pair.server.read(scratch, 20ms), Errc::timed_out);
  must(pair.client.half_close());
  require_equal(must(pair.server.read(scratch)), 0);
  require_equal(must(pair.server.read(scratch)), 0);
}

TEST(Stream, ReadFillsAListInOrder) {
  Pair pair;
  must(pair.client.send("abcdefgh"));
  Scratch head(3);
  Scratch tail(10);
  require_equal(must(pair.server.read({head, Bytes(), tail})), 8);
  require_same(head, "abc");
  require_same(Bytes(tail).first(5), "defgh");
}

TEST(Stream, CarriesManyWindows) {
  Pair pair;
  const ConstBytes whole = payload(1, scaled(largest_payload));
  pair.together({[&] { must(pair.client.write(whole)); }, [&] { expect_bytes(pair.server, whole); },
                 [&] { must(pair.server.write(whole)); }, [&] { expect_bytes(pair.client, whole); }});
}

TEST(Stream, WriteSomeTakesWhatFitsAndCanGoOnWithAnything) {
  Pair pair({.window = smallest_window});
  const ConstBytes whole = payload(1, 100000);
  std::size_t taken = must(pair.client.write_some(whole));
  require(taken > 0 && taken < whole.size(), "a part is taken");
  for (;;) {
    const std::array parts{whole.after(taken).first(3), whole.after(taken + 3)};
    const auto count = pair.client.write_some(parts, no_wait);
    if (!finished(count)) break;
    taken += *count;
  }
  expect_bytes(pair.server, whole.first(taken));
  expect_working(pair.client, pair.server);
}

TEST(Stream, ReceiveTakesAWriteAsMessagesWithinItsLimit) {
  Pair pair({.max_message = 1000});
  const ConstBytes whole = payload(1, 50000);
  must(pair.client.write(whole));
  Scratch scratch(1000);
  for (ConstBytes rest = whole; !rest.empty();) {
    const std::size_t size = must(pair.server.receive(scratch));
    require_same(Bytes(scratch).first(size), rest.first(size));
    rest = rest.after(size);
  }
}

TEST(InPlace, AMessageIsBuiltAndReadInTheRing) {
  Pair pair({.window = smallest_window});
  require_equal(pair.client.max_in_place(), smallest_window / 4);
  // Enough to wrap several times, where a loan must still be one piece.
  for (std::size_t used = 0; used <= pair.client.max_in_place(); used += 16) {
    const Bytes loan = must(pair.client.reserve(pair.client.max_in_place()));
    require_equal(loan.size(), pair.client.max_in_place());
    std::memcpy(loan.data(), payload(used, used).data(), used);
    must(pair.client.commit(used));
    const Piece piece = must(pair.server.peek());
    require_same(piece.bytes, payload(used, used));
    require_equal(piece.remaining, 0);
    must(pair.server.consume(used));
  }
  must_fail(pair.server.peek(no_wait), Errc::would_block);
}

TEST(InPlace, TheLargestPlainSendComesAsOnePiece) {
  Pair pair;
  require_equal(pair.client.max_in_place(), 32 << 10);
  for (std::size_t number = 0; number < 20; ++number) {
    must(pair.client.send(payload(number, 32 << 10)));
    require_same(must(pair.server.peek()).bytes, payload(number, 32 << 10));
    must(pair.server.consume(32 << 10));
  }
}

TEST(InPlace, ConsumeMayTakeAPart) {
  Pair pair;
  must(pair.client.send("abcdef"));
  require_same(must(pair.server.peek()).bytes, "abcdef");
  require_same(must(pair.server.peek()).bytes, "abcdef");
  must(pair.server.consume(2));
  require_same(must(pair.server.peek()).bytes, "cdef");
  must(pair.server.consume(1));
  expect_message(pair.server, "def");
}

TEST(InPlace, ALargeMessageIsLentPieceByPiece) {
  Pair pair({.window = 64 << 10});
  must(pair.client.send(payload(1, 60000)));
  for (ConstBytes rest = payload(1, 60000); !rest.empty();) {
    const Piece piece = must(pair.server.peek());
    require_equal(piece.bytes.size() + piece.remaining, rest.size());
    require_same(piece.bytes, rest.first(piece.bytes.size()));
    must(pair.server.consume(piece.bytes.size()));
    rest = rest.after(piece.bytes.size());
  }
}

TEST(InPlace, LentBytesStayPutWhileTheWindowFills) {
  Pair pair({.window = 16 << 10});
  must(pair.client.send(payload(9, 500)));
  const Piece piece = must(pair.server.peek());
  const std::size_t count = fill_window(pair.client);
  must(pair.client.check());
  require_same(piece.bytes, payload(9, 500));
  must(pair.server.consume(500));
  expect_numbered(pair.server, count, filler_size);
}

TEST(InPlace, ALoanOutlastsTrafficFromThePeer) {
  Pair pair({.window = smallest_window});
  const Bytes loan = must(pair.client.reserve(100));
  std::memcpy(loan.data(), payload(1, 100).data(), 100);
  must(pair.server.check());
  for (int round = 0; round < 10; ++round) {
    must(pair.server.send(payload(2, 1000)));
    expect_message(pair.client, payload(2, 1000));
  }
  must(pair.client.commit(100));
  expect_message(pair.server, payload(1, 100));
}

TEST(InPlace, ADroppedLoanLeavesNoTrace) {
  Pair pair;
  std::memset(must(pair.client.reserve(1000)).data(), 1, 1000);
  must(pair.client.send("instead"));
  must_fail(pair.client.commit(10), Errc::invalid_argument);
  expect_message(pair.server, "instead");
  must_fail(pair.server.next(20ms), Errc::timed_out);
}

TEST(InPlace, TheUnusedPartOfALoanLeavesNoTrace) {
  Pair pair;
  std::memset(must(pair.client.reserve(1000)).data(), 1, 1000);
  must(pair.client.commit(2));
  expect_message(pair.server, "\1\1");
  must_fail(pair.server.next(20ms), Errc::timed_out);
}

TEST(InPlace, MisuseIsRefusedAndHarmless) {
  Pair pair;
  EXPECT_FALSE(pair.client.reserve(pair.client.max_in_place() + 1));
  must_fail(pair.client.commit(1), Errc::invalid_argument);
  must(pair.client.reserve(8));
  must_fail(pair.client.commit(9), Errc::invalid_argument);
  must_fail(pair.server.consume(1), Errc::invalid_argument);
  must(pair.client.send("abc"));
  must(pair.server.peek());
  must_fail(pair.server.consume(4), Errc::invalid_argument);
  expect_message(pair.server, "abc");
}

TEST(InPlace, RespectsTheReceiversLimit) {
  Pair pair({.max_message = 10});
  const auto loan = pair.client.reserve(11);
  must_fail(loan ? pair.client.commit(11) : loan.error(), Errc::message_too_large);
  expect_working(pair.client, pair.server);
}

}  // namespace
}  // namespace hawser::test

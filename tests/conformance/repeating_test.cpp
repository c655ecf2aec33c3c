// A call stops half way, and the next one is not quite the same.

#include "support/suite.hpp"

namespace hawser::test {
namespace {

constexpr std::size_t window = 16 << 10;
constexpr std::size_t large = 200001;

Scratch copy_of(ConstBytes bytes) { return {bytes.data(), bytes.data() + bytes.size()}; }

void flip(Bytes bytes, std::size_t place) { bytes.data()[place] ^= std::byte{1}; }

using Sending = std::function<Result<void>(Connection&, ConstBytes, Deadline)>;
const std::array<Sending, 3> ways_to_send{
    [](Connection& over, ConstBytes bytes, Deadline end) { return over.send(bytes, end); },
    [](Connection& over, ConstBytes bytes, Deadline end) {
      return over.send({bytes.first(9), bytes.after(9)}, end);
    },
    [](Connection& over, ConstBytes bytes, Deadline end) { return over.write(bytes, end); }};

/// Reads to the end, and returns how many bytes came before the reset.
std::size_t bytes_before_reset(Connection& connection) {
  Scratch scratch(large);
  for (std::size_t total = 0;;) {
    const auto count = connection.read(scratch);
    if (!count || *count == 0) return must_fail(count, Errc::connection_reset), total;
    total += *count;
  }
}

TEST(Repeating, ASendOrWriteWithOneChangedByteNeverCompletes) {
  Random random(target().seed);
  for (const Sending& send : ways_to_send) {
    Pair pair({.window = window});
    Scratch message(large);  // All zeros, like a tensor.
    must_fail(send(pair.client, message, no_wait), Errc::would_block);
    flip(message, random.below(pair.client.statistics().bytes_sent));
    together(
        {[&] { require_mention(must_fail(send(pair.client, message, forever), Errc::aborted), "half-done"); },
         [&] { require(bytes_before_reset(pair.server) < large, "the mixture has no end"); }});
  }
}

TEST(Repeating, WhatHasNotGoneMayChangeAndTheMemoryMayMove) {
  for (const Sending& send : ways_to_send) {
    Pair pair({.window = window});
    must_fail(send(pair.client, payload(1, large), no_wait), Errc::would_block);
    Scratch moved = copy_of(payload(1, large));
    flip(moved, large - 1);
    pair.together(
        {[&] { must(send(pair.client, moved, forever)); }, [&] { expect_bytes(pair.server, moved); }});
    expect_working(pair.client, pair.server);
  }
}

TEST(Repeating, AnotherHeaderSizeOrKindIsRefusedBeforeAByteMoves) {
  const ConstBytes message = payload(1, large);
  const std::array<std::function<Result<void>(Connection&)>, 4> others{
      [&](Connection& over) { return over.send(Header("two"), message); },
      [&](Connection& over) { return over.send(message); },
      [&](Connection& over) { return over.send(Header("one"), message.first(large - 1)); },
      [&](Connection& over) { return over.write(message); }};
  for (const auto& other : others) {
    Pair pair({.window = window});
    must_fail(pair.client.send(Header("one"), message, no_wait), Errc::would_block);
    const std::uint64_t sent = pair.client.statistics().bytes_sent;
    must_fail(other(pair.client), Errc::aborted);
    EXPECT_LE(bytes_before_reset(pair.server), sent);
  }
}

TEST(Repeating, AReceiveWhoseMemoryChangedFails) {
  using Receiving = std::function<bool(Connection&, const Buffer&, Deadline)>;
  const auto succeeded = [](const auto& result) { return !result.is(Errc::aborted) && finished(result); };
  const std::array<Receiving, 4> ways{
      [&](Connection& over, const Buffer& room, Deadline end) {
        return succeeded(over.receive(room.bytes(), end));
      },
      [&](Connection& over, const Buffer& room, Deadline end) {
        return succeeded(over.receive({room.bytes().first(9), room.bytes().after(9)}, end));
      },
      [&](Connection& over, const Buffer& room, Deadline end) { return succeeded(over.receive(room, end)); },
      [&](Connection& over, const Buffer& room, Deadline end) {
        return succeeded(over.start_receive(room, 1, end));
      }};
  for (const Receiving& receive : ways) {
    Pair pair({.window = window});
    must_fail(pair.client.send(payload(1, large), no_wait), Errc::would_block);
    const Buffer room = blank(large);
    eventually([&] {
      return !receive(pair.server, room, no_wait) && pair.server.statistics().bytes_received > 1000;
    });
    flip(room.bytes(), 777);
    together({[&] { static_cast<void>(pair.client.send(payload(1, large))); },
              [&] { require(!receive(pair.server, room, forever), "the receive fails"); }});
    require_mention(must_fail(pair.server.next(), Errc::aborted), "half-done");
  }
}

TEST(Repeating, ABufferWithOneChangedByteIsTheNextMessage) {
  Pair pair({.window = window});
  const Buffer source = blank(large);
  must_fail(pair.client.send(source, no_wait), Errc::would_block);
  expect_message(pair.server, Scratch(large));
  eventually([&] { return !source.busy(); });
  flip(source.bytes(), 777);
  pair.together(
      {[&] { must(pair.client.send(source)); }, [&] { expect_message(pair.server, source.bytes()); }});
  expect_working(pair.client, pair.server);
}

TEST(Repeating, AnUnchangedBufferIsSentOnceAlsoIfWrappedAnew) {
  Pair pair({.window = window});
  const ConstBytes message = payload(1, large);
  must_fail(pair.client.send(must(Buffer::wrap_read_only(message)), no_wait), Errc::would_block);
  expect_message(pair.server, message);
  must(pair.client.send(must(Buffer::wrap_read_only(message))));
  expect_working(pair.client, pair.server);
}

TEST(Repeating, ABufferThatChangedWhileBusyFailsTheConnection) {
  Pair pair({.window = window});
  const Buffer source = blank(large);
  must_fail(pair.client.send(source, no_wait), Errc::would_block);
  flip(source.bytes(), 777);
  must(pair.server.discard());
  require_mention(must_fail(pair.client.send(source), Errc::aborted), "while it was busy");
  must_fail(pair.server.next(), Errc::connection_reset);
}

TEST(Repeating, ABufferThatChangedBeforeItWasWantedReachesNobody) {
  for (const bool lands : {false, true}) {
    Pair pair({.window = window});
    const Buffer source = blank(large);
    must_fail(pair.client.send(source, no_wait), Errc::would_block);
    flip(source.bytes(), large - 1);
    const Buffer room = blank(large);
    must_fail(lands ? pair.server.receive(room) : pair.server.receive(room.bytes()), Errc::connection_reset);
  }
}

TEST(Repeating, NoCloseConfirmsABufferThatChangedWhileBusy) {
  Pair pair({.window = window});
  const Buffer source = blank(large);
  must_fail(pair.client.send(source, no_wait), Errc::would_block);
  flip(source.bytes(), 777);
  must(pair.server.discard());
  static_cast<void>(pair.server.close());
  eventually([&] { return !source.busy(); });
  EXPECT_FALSE(pair.client.close_together());
}

TEST(ProcessRepeating, ABufferThatChangedAfterItsMessageLandedFails) {
  for (const bool changes : {false, true}) {
    Peer peer([](Stage& stage) {
      Connection connection = stage.connect();
      must(connection.start_send(buffer_of(payload(1, large)), 1));
      stage.await_cue();
    });
    Connection connection = peer.accept();
    must(connection.next());
    peer.stop();
    const Buffer room = blank(large);
    must_fail(connection.receive(room, no_wait), Errc::would_block);
    peer.resume();
    eventually([&] { return !room.busy(); });
    require_same(room.bytes(), payload(1, large));
    if (changes) flip(room.bytes(), 777);
    const auto size = connection.receive(room);
    changes ? static_cast<void>(must_fail(size, Errc::aborted)) : require_equal(must(size), large);
  }
}

TEST(WithProgress, OneOfAnotherMessageResumesNothing) {
  Pair pair({.window = window});
  const std::array<ConstBytes, 1> first{payload(1, large)};
  const std::array<ConstBytes, 1> second{payload(2, large)};
  Progress of_first;
  Progress of_second;
  must_fail(pair.client.send_some({}, first, of_first, no_wait), Errc::would_block);
  must(pair.client.withdraw());
  eventually([&] {
    must_fail(pair.server.receive_vector(no_wait), Errc::would_block);
    must_fail(pair.client.send_some({}, second, of_second, no_wait), Errc::would_block);
    return of_second.bytes > 0;
  });
  of_first.bytes = of_second.bytes;  // As when both have stopped at a full window.
  must_fail(pair.client.send_some({}, first, of_first, no_wait), Errc::aborted);
}

TEST(WithProgress, BothEndsCarryOnAndSayHowFarTheyAre) {
  Pair pair({.window = window});
  Scratch message = copy_of(payload(1, large));
  Scratch room(large);
  const std::array<ConstBytes, 1> out{message};
  const std::array<Bytes, 1> in{room};
  Progress sent;
  Progress received;
  must_fail(pair.client.send_some(Header("key"), out, sent, no_wait), Errc::would_block);
  EXPECT_TRUE(sent.begun);
  EXPECT_EQ(sent.bytes, pair.client.statistics().bytes_sent);
  flip(message, 0);  // It has gone, and is not looked at again.
  bool all_sent = false;
  eventually([&] {
    all_sent = all_sent || finished(pair.client.send_some(Header("key"), out, sent, no_wait));
    return finished(pair.server.receive_some(in, received, no_wait));
  });
  require_same(room, payload(1, large));
  require_same(pair.server.header(), "key");
  EXPECT_FALSE(sent.begun || received.begun);
}

TEST(WithProgress, AnotherCallResumesOnlyWhatWasSuspended) {
  const std::array parts{payload(1, large)};
  for (const bool suspends : {true, false}) {
    Pair pair({.window = window});
    Progress progress;
    must_fail(pair.client.send_some({}, parts, progress, no_wait), Errc::would_block);
    if (!suspends) {
      must_fail(pair.client.send(parts[0]), Errc::aborted);
      continue;
    }
    pair.client.suspend_send(parts);
    pair.together(
        {[&] { must(pair.client.send(parts[0])); }, [&] { expect_message(pair.server, parts[0]); }});
  }
}

/// A connection whose client has sent the start of a message.
struct HalfSent : Pair {
  HalfSent() : Pair({.window = window}) {
    must_fail(client.send(Header("old"), payload(1, large), no_wait), Errc::would_block);
  }
};

TEST(WithdrawingHalfSent, AReceiverOfWholeMessagesNeverSeesIt) {
  const BufferPool pool = must(BufferPool::create(large, 1));
  Scratch room(large);
  using Receiving = std::function<Result<Scratch>(Connection&, Deadline)>;
  const std::array<Receiving, 3> ways{
      [&](Connection& over, Deadline end) -> Result<Scratch> {
        const auto size = over.receive(room, end);
        return size ? Result<Scratch>(copy_of(Bytes(room).first(*size))) : size.error();
      },
      [&](Connection& over, Deadline end) -> Result<Scratch> {
        const auto buffer = over.receive(pool, end);
        return buffer ? Result<Scratch>(copy_of(buffer->bytes())) : buffer.error();
      },
      [](Connection& over, Deadline end) { return over.receive_vector(end); }};
  for (const Receiving& receive : ways) {
    for (const bool begins_first : {false, true}) {
      HalfSent pair;
      if (begins_first) must_fail(receive(pair.server, 20ms), Errc::timed_out);
      must(pair.client.withdraw());
      pair.together({[&] { must(pair.client.send(payload(2, large - 1))); },
                     [&] { require_same(must(receive(pair.server, forever)), payload(2, large - 1)); }});
      EXPECT_TRUE(pair.server.header().empty());
      pair.together(
          {[&] { must(pair.client.close_together()); }, [&] { must(pair.server.close_together()); }});
    }
  }
}

TEST(WithdrawingHalfSent, AReceiverThatHasTakenAPartIsToldOnce) {
  HalfSent pair;
  Scratch room(large);
  require(must(pair.server.receive_some(Bytes(room).first(10))).remaining > 0, "it has begun");
  must(pair.client.withdraw());
  must(pair.client.half_close());
  Result<Piece> piece = Piece();
  while ((piece = pair.server.receive_some(room))) require(piece->remaining > 0, "a part is never the whole");
  must_fail(piece, Errc::withdrawn);
  expect_end(pair.server);
}

TEST(WithdrawingHalfSent, AReceiverThatHasSeenItsSizeIsNotHandedTheNext) {
  HalfSent pair;
  must(pair.server.next());
  must(pair.client.withdraw());
  Scratch room(large);
  must_fail(pair.server.receive(room), Errc::withdrawn);
  expect_working(pair.client, pair.server);
}

TEST(WithdrawingHalfSent, FailsAReaderOfTheStream) {
  HalfSent pair;
  must(pair.client.withdraw());
  Scratch room(large);
  Result<std::size_t> count = 0;
  while ((count = pair.server.read(room))) require(*count > 0, "there is no end");
  require_mention(must_fail(count, Errc::aborted), "withdrew");
}

TEST(WithdrawingHalfSent, NeedsNoRoomAndLosesNothingAtAClose) {
  Pair pair({.window = window});
  Progress progress;
  const std::array parts{payload(1, large)};
  // To the last byte of the window, where the link allows that.
  for (int tries = 0; tries < 3; ++tries)
    must_fail(pair.client.send_some({}, parts, progress, 10ms), Errc::timed_out);
  must(pair.client.withdraw());
  must_fail(pair.client.withdraw(), Errc::invalid_argument);
  must(pair.client.close());
  must_fail(pair.server.receive_vector(), Errc::end_of_stream);
}

TEST(WithdrawingHalfSent, AWriteCannotBe) {
  Pair pair({.window = window});
  must_fail(pair.client.write(payload(1, large), no_wait), Errc::would_block);
  require_mention(must_fail(pair.client.withdraw(), Errc::invalid_argument), "write_some");
  pair.together({[&] { must(pair.client.write(payload(1, large))); },
                 [&] { expect_bytes(pair.server, payload(1, large)); }});
}

}  // namespace
}  // namespace hawser::test

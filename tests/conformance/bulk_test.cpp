#include <sys/mman.h>

#include "support/suite.hpp"

namespace hawser::test {
namespace {

constexpr std::size_t window = 16 << 10;
constexpr std::size_t large = 300001;

using Taker = std::function<void(Connection&, ConstBytes)>;

void expect_in_buffer(Connection& connection, ConstBytes expected, Memory memory = Memory::allocated) {
  const Guarded destination(Scratch(expected.size()), memory);
  require_equal(must(connection.receive(destination.inside())), expected.size());
  require(!destination.inside().busy(), "the destination is free");
  destination.expect(expected);
}

/// Every way of taking a message.
const std::vector<Taker> takers{
    [](Connection& from, ConstBytes expected) { expect_in_buffer(from, expected); },
    [](Connection& from, ConstBytes expected) { expect_message(from, expected); },
    [](Connection& from, ConstBytes expected) { require_same(must(from.receive_vector()), expected); },
    [](Connection& from, ConstBytes expected) {
      require_same(must(from.receive(must(BufferPool::create(expected.size() + 9, 1)))).bytes(), expected);
    },
    [](Connection& from, ConstBytes expected) {
      const Guarded destination(Scratch(expected.size()));
      require_equal(must(from.start_receive(destination.inside(), 5)).size, expected.size());
      require_equal(must(completion_of(from, 5)), expected.size());
      destination.expect(expected);
    },
    [](Connection& from, ConstBytes expected) {
      Scratch scratch(expected.size());
      must(from.receive(
          {Bytes(scratch).first(expected.size() / 3), Bytes(scratch).after(expected.size() / 3)}));
      require_same(scratch, expected);
    },
    [](Connection& from, ConstBytes expected) { expect_bytes(from, expected); },
    [](Connection& from, ConstBytes expected) {
      require_same(must(from.peek()).bytes.first(1), expected.first(1));
      must(from.consume(1));
      expect_in_buffer(from, expected.after(1));
    },
    [](Connection& from, ConstBytes expected) {
      Scratch head(1);
      require_equal(must(from.receive_some(head)).remaining, expected.size() - 1);
      must(from.discard());
    },
    [](Connection& from, ConstBytes /*expected*/) { must(from.discard()); }};

TEST(Bulk, EveryWayOfSendingMeetsEveryWayOfTakingInOrder) {
  Pair pair({.window = window});
  const auto cases = [](const std::function<void(ConstBytes, int way, const Taker&)>& each) {
    for (const std::size_t size : {std::size_t{100}, 3 * window + 1}) {
      for (int way = 0; way < 3; ++way) {
        for (const Taker& taker : takers) each(payload(&taker - takers.data(), size), way, taker);
      }
    }
  };
  const auto send = [&](ConstBytes message, int way, const Taker& /*taker*/) {
    const Header header(message.after(1).first(20));
    if (way == 0) must(pair.client.send(header, message));
    if (way == 1) must(pair.client.send(header, buffer_of(message)));
    if (way == 2) must(pair.client.start_send(header, buffer_of(message), 1));
    must(pair.client.send("between"));
    if (way == 2) require_equal(must(completion_of(pair.client, 1)), message.size());
  };
  const auto take = [&](ConstBytes message, int /*way*/, const Taker& taker) {
    taker(pair.server, message);
    require_same(pair.server.header(), message.after(1).first(20));
    expect_message(pair.server, "between");
    require_equal(pair.server.header().size(), 0);
  };
  pair.together({[&] { cases(send); }, [&] { cases(take); }});
  together({[&] { must(pair.client.close_together()); }, [&] { must(pair.server.close_together()); }});
}

TEST(Bulk, SizesEitherSideOfEveryThresholdBothWaysAtOnce) {
  Pair pair({.window = window}, {.window = 2 * window});
  std::vector<std::size_t> sizes;
  std::vector<std::size_t> edges{1, 4096, window / 2, window, 2 * window, 64 << 10, 256 << 10};
  if (!target().emulated) edges.insert(edges.end(), {512 << 10, 1 << 20, 4 << 20});
  for (const std::size_t edge : edges) sizes.insert(sizes.end(), {edge - 1, edge, edge + 1});
  const auto send = [&](Connection& connection) {
    for (const std::size_t size : sizes) {
      const Guarded source(payload(size, size));
      must(connection.send(source.inside()));
      require(!source.inside().busy(), "the source is free");
      must(connection.start_send(source.inside(), size));
      require_equal(must(completion_of(connection, size)), size);
      require(!source.inside().busy(), "the source is free");
      source.expect(payload(size, size));
    }
  };
  const auto take = [&](Connection& connection) {
    for (const std::size_t size : sizes) {
      for (int copy = 0; copy < 2; ++copy) expect_in_buffer(connection, payload(size, size));
    }
  };
  pair.together({[&] { send(pair.client); }, [&] { take(pair.server); }, [&] { send(pair.server); },
                 [&] { take(pair.client); }});
}

TEST(Bulk, BetweenEveryKindOfMemory) {
  Pair pair({.window = window});
  for (const Memory from :
       {Memory::allocated, Memory::huge, Memory::heap, Memory::tmpfs, Memory::read_only_file}) {
    const ConstBytes message = payload(static_cast<unsigned>(from), 100001);
    const Guarded source(message, from);
    for (const Memory to : writable_memories) {
      pair.together({[&] { must(pair.client.send(source.inside())); },
                     [&] { expect_in_buffer(pair.server, message, to); }});
    }
  }
}

TEST(Bulk, NothingIsCopiedOnTheWay) {
  Pair pair;
  // More than some devices take in one request.
  const ConstBytes message = payload(1, 9 << 20);
  const Buffer source = buffer_of(message);
  must(pair.client.pin(source));
  pair.together({[&] { must(pair.client.send(source)); }, [&] { expect_in_buffer(pair.server, message); }});
  const Statistics sender = pair.client.statistics();
  const Statistics receiver = pair.server.statistics();
  require_equal(sender.bytes_sent + receiver.bytes_received, 2 * message.size());
  require_equal(sender.messages_sent + receiver.messages_received, 2);
  if (target().transport == Transport::tcp || sender.pin_failures + receiver.pin_failures > 0) return;
  require_equal(sender.bytes_sent_without_copy, message.size());
  require_equal(sender.bytes_relayed + receiver.bytes_relayed, 0);
}

TEST(Bulk, RefusalsLoseNothing) {
  Pair pair({.window = window, .max_message = large});
  must_fail(pair.client.send(blank(large + 1)), Errc::message_too_large);
  must_fail(pair.client.start_send(blank(large + 1), 9), Errc::message_too_large);
  must(pair.client.start_send(buffer_of(payload(1, large)), 1));
  const BufferPool pool = must(BufferPool::create(large - 1, 1));
  must_fail(pair.server.receive(blank(large - 1)), Errc::buffer_too_small);
  must_fail(pair.server.start_receive(blank(large - 1), 9), Errc::buffer_too_small);
  must_fail(pair.server.receive(pool), Errc::buffer_too_small);
  require_equal(pool.available(), 1);
  const Buffer read_only = buffer_of(payload(2, large), Memory::read_only_file);
  must_fail(pair.server.receive(read_only), Errc::invalid_argument);
  must_fail(pair.server.start_receive(read_only, 9), Errc::invalid_argument);
  expect_in_buffer(pair.server, payload(1, large));
  must(completion_of(pair.client, 1));
}

TEST(Bulk, APoolGivesABufferOnlyOnceAMessageIsThere) {
  Pair pair({.window = window});
  const BufferPool pool = must(BufferPool::create(large, 1));
  must_fail(pair.server.receive(pool, 10ms), Errc::timed_out);
  require_equal(pool.available(), 1);
  must(pair.client.send("small"));
  must(pair.client.start_send(buffer_of(payload(1, large)), 1));
  Buffer held = must(pair.server.receive(pool));
  require_same(held.bytes(), "small");
  must(pair.server.next());
  must_fail(pair.server.receive(pool, no_wait), Errc::exhausted);
  must_fail(pair.server.receive(pool, 10ms), Errc::timed_out);
  pair.together({[&] { require_same(must(pair.server.receive(pool)).bytes(), payload(1, large)); },
                 [&] {
                   settle();
                   held = {};
                 }});
  require_equal(pool.available(), 1);
}

TEST(Bulk, ManyInFlightCompleteOnceAndSayWhenTheirBuffersAreFree) {
  Pair pair({.queue_depth = 8});
  constexpr std::size_t count = 40;
  const auto content = [](std::size_t tag) { return payload(tag, tag % 4 == 0 ? 10 : 40000 + tag); };
  const BufferPool sources = must(BufferPool::create(50000, count));
  for (std::size_t tag = 0; tag < count; ++tag) {
    const Buffer source = slice(must(sources.take()), 0, content(tag).size());
    fill(source.bytes(), content(tag));
    must(pair.client.start_send(source, tag));
    EXPECT_TRUE(source.busy() || tag % 4 == 0);
  }
  EXPECT_LE(sources.available(), count / 4);

  const BufferPool destinations = must(BufferPool::create(50000, count));
  std::vector<Buffer> landed;
  for (std::size_t tag = 0; tag < count; ++tag) {
    must(pair.server.start_receive(landed.emplace_back(must(destinations.take())), tag));
  }
  for (std::size_t tag = 0; tag < count; ++tag) {
    require_same(landed[tag].bytes().first(must(completion_of(pair.server, tag))), content(tag));
    EXPECT_FALSE(landed[tag].busy());
  }
  for (const auto& [tag, result] : take_completions(pair.client, count))
    require_equal(must(result), content(tag).size());
  require_equal(sources.available(), count);
  std::array<Completion, 1> room;
  must_fail(pair.client.completions(room, 20ms), Errc::timed_out);
  must_fail(pair.server.completions(room, no_wait), Errc::would_block);
}

TEST(Bulk, FlushAndCloseWaitForStartedSends) {
  Pair pair({.window = window});
  must(pair.client.start_send(buffer_of(payload(1, large)), 1));
  must_fail(pair.client.flush(20ms), Errc::timed_out);
  must(pair.client.half_close());
  together({[&] { must(pair.client.close()); },
            [&] {
              settle();
              expect_in_buffer(pair.server, payload(1, large));
              expect_end(pair.server);
            }});
}

TEST(Bulk, TheEndOfAConnectionCompletesEverythingOnce) {
  const std::pair<Errc, std::function<void(Pair&)>> endings[] = {
      {Errc::aborted, [](Pair& pair) { pair.client.abort(); }},
      {Errc::connection_reset, [](Pair& pair) { pair.server.abort(); }},
      {Errc::broken_pipe, [](Pair& pair) { must(pair.server.close()); }}};
  for (const auto& [code, end] : endings) {
    Pair pair({.window = window});
    const Buffer source = blank(large);
    for (std::uint64_t tag = 0; tag < 5; ++tag) must(pair.client.start_send(source, tag));
    end(pair);
    for (const auto& [tag, result] : take_completions(pair.client, 5)) must_fail(result, code);
    std::array<Completion, 1> room;
    must_fail(pair.client.completions(room), code);
    eventually([&] { return !source.busy(); });
  }
}

TEST(Bulk, WhatIsMappedAnewAtAnOldAddressIsWhatTravels) {
  Pair pair({.window = window});
  const std::array places{map(large, PROT_NONE), map(large, PROT_NONE)};
  for (std::size_t round = 0; round < 3; ++round) {
    for (const auto& place : places) {
      ASSERT_EQ(
          mmap(place.get(), large, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
          place.get());
    }
    const Buffer source = must(Buffer::wrap({places[0].get(), large}));
    const Buffer destination = must(Buffer::wrap({places[1].get(), large}));
    fill(source.bytes(), payload(round, large));
    pair.together({[&] { must(pair.client.send(source)); }, [&] { must(pair.server.receive(destination)); }});
    require_same(destination.bytes(), payload(round, large));
  }
}

/// Maps one stretch of memory over and over.
void tile(Bytes place, ConstBytes stretch) {
  const Socket file(memory_file(stretch));
  for (; !place.empty(); place = place.after(stretch.size())) {
    const int flags = MAP_FIXED | MAP_SHARED | MAP_POPULATE;
    require(mmap(place.data(), stretch.size(), PROT_READ | PROT_WRITE, flags, file.get(), 0) == place.data(),
            "mmap works");
  }
}

// The stretch's length is no power of two, so an offset that loses its high bits lands on other bytes.
TEST(Bulk, AMessageAndOffsetsAboveFourGibibytes) {
  if (sanitized || target().emulated) GTEST_SKIP() << "needs full speed";
  const ConstBytes stretch = payload(1, largest_payload);
  const std::size_t size = 411 * stretch.size();
  const std::array places{map(size, PROT_NONE), map(size, PROT_NONE)};
  const Bytes from(places[0].get(), size);
  const Bytes to(places[1].get(), size);
  const Bytes last = to.after(size - stretch.size());
  tile(from, stretch);
  tile(to.first(size - stretch.size()), Scratch(stretch.size()));
  tile(last, Scratch(stretch.size()));
  const Buffer destination = must(Buffer::wrap(to));
  Pair pair({.max_message = size});
  pair.together({[&] { must(pair.client.send(must(Buffer::wrap(from)))); },
                 [&] { require_equal(must(pair.server.receive(destination)), size); }});
  require_same(to.first(stretch.size()), stretch);
  require_same(last, stretch);

  // Untouched, an allocated Buffer takes no memory, unless a device pins it.
  const Buffer range = target().transport == Transport::rdma ? destination : blank(size);
  const Grant grant = must(pair.server.expose(range, Access::write));
  send_handle(pair.server, grant);
  must(pair.client.put(receive_handle(pair.client), size - 4, "tail"));
  expect_working(pair.client, pair.server);
  require_same(range.bytes().after(size - 4), "tail");
}

TEST(Headers, OfEverySizeAreKnownBeforeTheMessageIsTaken) {
  Pair pair({.window = smallest_window});
  const Buffer source = buffer_of(payload(1, 5000));
  const Buffer destination = blank(5000);
  for (const std::size_t length : {0, 1, 7, 8, 9, 255, 256}) {
    const ConstBytes header = payload(length, length);
    for (const std::size_t size :
         {std::size_t{0}, 1024 - length, std::size_t{1024}, std::size_t{1025}, std::size_t{5000}}) {
      size == 5000 ? must(pair.client.start_send(Header(header), source, 1))
                   : must(pair.client.send(Header(header), payload(1, size)));
      const Incoming incoming = must(pair.server.next());
      require_equal(incoming.size, size);
      require_same(destination.bytes().first(must(pair.server.receive(destination))), payload(1, size));
      require_same(incoming.header, header);
    }
    must(completion_of(pair.client, 1));
  }
}

TEST(Headers, OneThatIsTooLongIsRefused) {
  Pair pair;
  const Header header(payload(1, Header::max_size + 1));
  EXPECT_FALSE(pair.client.send(header, "x") || pair.client.send(header, blank(large)) ||
               pair.client.start_send(header, blank(1), 1));
  expect_working(pair.client, pair.server);
  require_equal(pair.server.header().size(), 0);
}

TEST(Headers, StayWithTheirMessagesWhenTheWindowIsFull) {
  Pair pair({.window = smallest_window});
  for (std::size_t sent = 0, taken = 0; taken < 100; ++taken) {
    while (finished(
        pair.client.send(Header(payload(sent, 200)), payload(~sent, 900), sent == taken ? forever : no_wait)))
      ++sent;
    expect_message(pair.server, payload(~taken, 900));
    require_same(pair.server.header(), payload(taken, 200));
  }
}

}  // namespace
}  // namespace hawser::test

#include "support/suite.hpp"

namespace hawser::test {
namespace {

constexpr Access read_write = Access::read | Access::write;

/// The owner learns from a message that a put is over, which also orders the put before its own reads.
void tell_owner(Pair& pair) { expect_working(pair.client, pair.server); }

TEST(Remote, GetAndPutOfEverySizeTouchExactlyTheirRange) {
  Pair pair({.window = 16 << 10});
  constexpr std::size_t size = 300000;
  const Exposed range(pair.server, pair.client, payload(1, size), read_write);
  require_equal(range.handle.size(), size);
  EXPECT_TRUE(range.handle.access() == read_write && range.inside().busy());
  Scratch model(size);
  fill(model, payload(1, size));
  std::uint64_t moved = 0;
  for (const std::size_t edge : {1, 8, 220, 1024, 4096, 16384, 65536, 299999}) {
    for (const std::size_t length : {edge - 1, edge, edge + 1}) {
      const std::size_t offset = length % 2 == 0 ? size - length : (size - length) / 3;
      const Bytes modelled = Bytes(model).after(offset).first(length);
      const Guarded local(payload(2, length));
      must(pair.client.put(range.handle, offset, payload(length, length)));
      must(pair.client.get(range.handle, offset, local.inside()));
      local.expect(payload(length, length));
      fill(local.inside().bytes(), payload(~length, length));
      must(pair.client.put(range.handle, offset, local.inside()));
      EXPECT_FALSE(local.inside().busy());
      must(pair.client.get(range.handle, offset, modelled));
      require_same(modelled, payload(~length, length));
      tell_owner(pair);
      range.expect(model);
      tell_owner(pair);
      moved += 4 * length;
    }
  }
  require_equal(pair.client.statistics().remote_bytes, moved);
  require_equal(pair.client.statistics().remote_operations, 8 * 3 * 4);
}

TEST(Remote, BetweenEveryKindOfMemory) {
  Pair pair;
  constexpr std::size_t size = 50001;
  const Buffer file = buffer_of(payload(3, size), Memory::read_only_file);
  for (const Memory owners : writable_memories) {
    const Exposed range(pair.server, pair.client, payload(1, size), read_write, owners);
    must(pair.client.put(range.handle, 0, file));
    for (const Memory users : writable_memories) {
      const Guarded local(payload(2, size), users);
      must(pair.client.get(range.handle, 0, local.inside()));
      local.expect(file.bytes());
    }
    tell_owner(pair);
    range.expect(file.bytes());
  }
  const Exposed range(pair.server, pair.client, payload(4, size), Access::read, Memory::read_only_file);
  Scratch local(size);
  must(pair.client.get(range.handle, 0, local));
  require_same(local, payload(4, size));
  must_fail(pair.client.get(range.handle, 0, file), Errc::invalid_argument);
  must_fail(pair.server.expose(file, Access::write), Errc::invalid_argument);
  must_fail(pair.server.expose(file, Access::atomic), Errc::invalid_argument);
}

TEST(Remote, NothingIsCopiedOnTheWay) {
  if (target().transport == Transport::tcp) GTEST_SKIP() << "needs shared memory or RDMA";
  Pair pair;
  const Exposed range(pair.server, pair.client, payload(1, 1 << 20), read_write);
  const Buffer local = blank(1 << 20);
  must(pair.client.get(range.handle, 0, local));
  must(pair.client.put(range.handle, 0, local));
  require_same(local.bytes(), payload(1, 1 << 20));
  require_equal(pair.client.statistics().bytes_relayed + pair.server.statistics().bytes_relayed, 0);
}

TEST(Remote, WorksBothWaysWithBothWindowsFull) {
  for (const Memory memory : {Memory::allocated, Memory::heap}) {
    Pair pair({.window = smallest_window, .queue_depth = 8});
    const Exposed at_server(pair.server, pair.client, Scratch(100000), read_write | Access::atomic, memory);
    const Exposed at_client(pair.client, pair.server, Scratch(100000), read_write | Access::atomic, memory);
    const std::size_t count = fill_window(pair.client);
    fill_window(pair.server);
    const auto use = [](Connection& user, const RemoteHandle& handle) {
      require_equal(must(user.fetch_add(handle, 0, 1)), 0);
      must(user.put(handle, 0, payload(1, 100000)));
      const Buffer local = blank(100000);
      must(user.get(handle, 0, local));
      require_same(local.bytes(), payload(1, 100000));
    };
    pair.together({[&] { use(pair.client, at_server.handle); }, [&] { use(pair.server, at_client.handle); }});
    expect_numbered(pair.server, count, filler_size);
  }
}

TEST(Remote, ABatchOfTenThousandScatteredBlocksCompletesOnce) {
  Pair pair;
  const std::size_t count = scaled(10000);
  const std::size_t size = target().emulated || sanitized ? 1000 : 32 << 10;
  constexpr std::size_t span = 1 << 20;
  const std::array ranges{Exposed(pair.server, pair.client, payload(0, span), Access::read),
                          Exposed(pair.server, pair.client, payload(1, span), Access::read, Memory::heap)};
  const Buffer local = blank(count * size);
  Random random(target().seed);
  std::vector<Block> batch;
  for (std::size_t number = 0; number < count; ++number) {
    batch.push_back(
        {&ranges[number % 2].handle, random.below(span - size), slice(local, number * size, size)});
  }
  must(pair.client.start_get(batch, 7));
  require_equal(must(completion_of(pair.client, 7)), count * size);
  EXPECT_FALSE(local.busy());
  for (std::size_t number = 0; number < count; ++number) {
    require_same(batch[number].local.bytes(),
                 payload(number % 2, span).after(batch[number].offset).first(size));
  }
  std::array<Completion, 1> room;
  must_fail(pair.client.completions(room, no_wait), Errc::would_block);
}

TEST(Remote, BatchesOfPutsAndEmptyBatches) {
  Pair pair({.queue_depth = 8});
  const Exposed range(pair.server, pair.client, Scratch(100000), read_write);
  const Buffer source = buffer_of(payload(1, 100000));
  std::vector<Block> batch{{&range.handle, 100000, Buffer()}};
  for (std::size_t number = 0; number < 100; ++number) {
    const std::size_t offset = number * 37 % 100 * 1000;
    batch.push_back({&range.handle, offset, slice(source, offset, 1000)});
  }
  must(pair.client.put(std::span(batch).first(50)));
  must(pair.client.start_put(std::span(batch).subspan(50), 1));
  require_equal(must(completion_of(pair.client, 1)), 51000);
  must(pair.client.get(std::span<const Block>()));
  must(pair.client.start_put(std::span<const Block>(), 2));
  require_equal(must(completion_of(pair.client, 2)), 0);
  tell_owner(pair);
  range.expect(source.bytes());
}

TEST(Remote, CompletionsShowOnTheDescriptorAndInAPoller) {
  for (const Memory memory : {Memory::allocated, Memory::heap}) {
    Pair pair;
    const Exposed range(pair.server, pair.client, payload(1, 50000), Access::read, memory);
    const Buffer local = blank(50000);
    const int descriptor = must(pair.client.descriptor(Direction::completion));
    std::array<Completion, 1> room;
    for (std::uint64_t tag = 0; tag < 10; ++tag) {
      must_fail(pair.client.completions(room, no_wait), Errc::would_block);
      must(pair.client.start_get(range.handle, 0, local, tag));
      do {
        ASSERT_TRUE(readable(descriptor, patience));
      } while (!finished(pair.client.completions(room, no_wait)));
      require_equal(room[0].tag, tag);
    }
    Poller poller = must(Poller::create());
    must(poller.add(pair.client, Direction::completion, 3));
    std::array<Event, 1> events;
    for (std::uint64_t tag = 0; tag < 10; ++tag) {
      must_fail(poller.wait(events, 2ms), Errc::timed_out);
      must(pair.client.start_get(range.handle, 0, local, tag));
      EXPECT_EQ(must(poller.wait(events))[0].direction, Direction::completion);
      require_equal(must(pair.client.completions(room, no_wait))[0].tag, tag);
    }
  }
}

TEST(Remote, TheLimitOnOutstandingTransfersIsAnErrorThatStartsNothing) {
  if (target().emulated) GTEST_SKIP() << "needs full speed";
  Pair pair;
  const Exposed word(pair.server, pair.client, Scratch(8), Access::atomic);
  for (std::uint64_t tag = 0; tag < max_outstanding; ++tag)
    must(pair.client.start_fetch_add(word.handle, 0, 1, tag));
  must_fail(pair.client.start_fetch_add(word.handle, 0, 1, 0), Errc::exhausted);
  for (const auto& [tag, result] : take_completions(pair.client, max_outstanding)) must(result);
  require_equal(must(pair.client.fetch_add(word.handle, 0, 0)), max_outstanding);
}

TEST(RemoteOrder, AMessageFollowsThePutsAndGetsStartedBeforeIt) {
  for (const Memory memory : {Memory::allocated, Memory::heap}) {
    Pair pair({.window = 16 << 10});
    constexpr std::size_t size = 100000;
    const Exposed range(pair.server, pair.client, Scratch(size), read_write, memory);
    const Buffer local = blank(size);
    const std::size_t rounds = scaled(50);
    const auto use = [&] {
      for (std::size_t round = 0; round < rounds; ++round) {
        fill(local.bytes(), payload(round, size));
        must(pair.client.start_put(range.handle, 0, local, 1));
        must(pair.client.send("put"));
        must(completion_of(pair.client, 1));
        expect_message(pair.client, "changed");
        must(pair.client.start_get(range.handle, 0, local, 2));
        must(pair.client.write("got"));
        must(completion_of(pair.client, 2));
        require_same(local.bytes(), payload(~round, size));
        expect_message(pair.client, "wiped");
      }
    };
    const auto own = [&] {
      for (std::size_t round = 0; round < rounds; ++round) {
        expect_message(pair.server, "put");
        require_same(range.inside().bytes().after(size - 8), payload(round, size).after(size - 8));
        range.expect(payload(round, size));
        fill(range.inside().bytes(), payload(~round, size));
        must(pair.server.send("changed"));
        expect_bytes(pair.server, "got");
        std::memset(range.inside().data(), 0, size);
        must(pair.server.send("wiped"));
      }
    };
    pair.together({use, own});
  }
}

TEST(RemoteOrder, CloseWaitsForStartedPuts) {
  for (const Memory memory : {Memory::allocated, Memory::heap}) {
    Pair pair({.window = 16 << 10});
    const Exposed range(pair.server, pair.client, Scratch(500000), Access::write, memory);
    must(pair.client.start_put(range.handle, 0, buffer_of(payload(1, 500000)), 1));
    must(pair.client.close());
    expect_end(pair.server);
    range.expect(payload(1, 500000));
  }
}

TEST(Atomics, ReturnWhatTheWordHeld) {
  Pair pair;
  for (const Access access : {Access::atomic, Access::device_atomic}) {
    for (const Memory memory : {Memory::allocated, Memory::heap}) {
      std::array<std::uint64_t, 3> words{1, 0x0102030405060708, 3};
      const Exposed range(pair.server, pair.client, words, access, memory);
      require_equal(must(pair.client.fetch_add(range.handle, 8, 0xf8)), 0x0102030405060708);
      require_equal(must(pair.client.compare_swap(range.handle, 8, 0, 9)), 0x0102030405060800);
      require_equal(must(pair.client.compare_swap(range.handle, 8, 0x0102030405060800, 9)),
                    0x0102030405060800);
      must(pair.client.start_fetch_add(range.handle, 16, UINT64_MAX, 1));
      require_equal(must(completion_of(pair.client, 1)), 3);
      must(pair.client.start_compare_swap(range.handle, 0, 1, 5, 2));
      require_equal(must(completion_of(pair.client, 2)), 1);
      tell_owner(pair);
      words = {5, 9, 2};
      range.expect(words);
    }
  }
}

TEST(Atomics, CountRightAmongTransportsAndTheOwner) {
  const Buffer word = blank(8);
  const std::size_t count = scaled(2000);
  const auto add_over = [&](Transport transport) {
    Listener listener = open_listener({.transports = transport});
    Connection user = must(connect(listener.local_address().to_string(), {.transports = transport}));
    Connection owner = must(listener.accept());
    const Grant grant = must(owner.expose(word, Access::atomic));
    for (std::size_t done = 0; done < count; ++done) must(user.fetch_add(grant.handle(), 0, 1));
    for (std::uint64_t guess = 0, done = 0; done < 10;) {
      const std::uint64_t held = must(user.compare_swap(grant.handle(), 0, guess, guess + 1));
      done += held == guess ? 1 : 0;
      guess = held == guess ? held + 1 : held;
    }
  };
  const std::atomic_ref<std::uint64_t> own(*reinterpret_cast<std::uint64_t*>(word.data()));
  together({[&] { add_over(target().transport); }, [&] { add_over(Transport::shm); },
            [&] { add_over(Transport::tcp); },
            [&] {
              for (std::size_t done = 0; done < count; ++done, std::this_thread::sleep_for(10us)) ++own;
            }});
  require_equal(own, 4 * count + 30);
}

TEST(Atomics, ManyInFlightEachSeeADifferentValue) {
  Pair pair({.queue_depth = 16});
  const Exposed word(pair.server, pair.client, Scratch(8), Access::device_atomic);
  const std::size_t count = scaled(2000);
  for (std::uint64_t tag = 0; tag < count; ++tag) must(pair.client.start_fetch_add(word.handle, 0, 1, tag));
  std::vector<int> seen(count);
  for (const auto& [tag, result] : take_completions(pair.client, count)) ++seen.at(must(result));
  EXPECT_EQ(seen, std::vector<int>(count, 1));
}

}  // namespace
}  // namespace hawser::test

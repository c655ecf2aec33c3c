#include "support/suite.hpp"

namespace hawser::test {
namespace {

constexpr Access everything = Access::read | Access::write | Access::atomic;
constexpr std::size_t size = 4096;
constexpr std::array memories{Memory::allocated, Memory::heap};

/// Every form of the operations that need that right is refused.
void expect_refusal(Connection& user, const RemoteHandle& handle, std::uint64_t offset, Access right,
                    Errc code) {
  const Buffer local = buffer_of(payload(9, 8));
  const std::array batch{Block{&handle, offset, local}};
  if (allows(right, Access::read)) {
    must_fail(user.get(handle, offset, local), code);
    must_fail(user.get(handle, offset, local.bytes()), code);
    must_fail(user.get(batch), code);
    must_fail(user.start_get(handle, offset, local, 1), code);
  }
  if (allows(right, Access::write)) {
    must_fail(user.put(handle, offset, local), code);
    must_fail(user.put(handle, offset, local.bytes()), code);
    must_fail(user.start_put(batch, 1), code);
  }
  if (allows(right, Access::atomic)) {
    must_fail(user.fetch_add(handle, offset, 1), code);
    must_fail(user.start_compare_swap(handle, offset, 0, 1, 1), code);
  }
  require_same(local.bytes(), payload(9, 8));
  std::array<Completion, 1> room;
  must_fail(user.completions(room, no_wait), Errc::would_block);
}

TEST(Grants, ABadRangeRightOrAlignmentChangesNothingAndTheConnectionLives) {
  for (const Memory memory : memories) {
    Pair pair;
    const Exposed open(pair.server, pair.client, payload(1, size), everything, memory);
    for (const std::uint64_t offset : {size, size + 8, std::size_t{1} << 32, UINT64_MAX - 7}) {
      expect_refusal(pair.client, open.handle, offset, everything, Errc::out_of_range);
    }
    expect_refusal(pair.client, open.handle, size - 7, Access::read | Access::write, Errc::out_of_range);
    expect_refusal(pair.client, open.handle, 4, Access::atomic, Errc::invalid_argument);
    must_fail(pair.server.expose(slice(open.inside(), 4, 8), Access::atomic), Errc::invalid_argument);

    const std::array half_bad{Block{&open.handle, 0, blank(8)}, Block{&open.handle, size, blank(8)}};
    must_fail(pair.client.put(half_bad), Errc::out_of_range);
    must_fail(pair.client.put(std::array{Block{}}), Errc::invalid_argument);
    must_fail(pair.client.put(open.handle, 0, "x", no_wait), Errc::invalid_argument);

    for (const auto& [granted, lacking] : {std::pair{Access::read, Access::write | Access::atomic},
                                           std::pair{Access::write, Access::read | Access::atomic},
                                           std::pair{Access::device_atomic, Access::read | Access::write}}) {
      const Grant narrow = must(pair.server.expose(open.inside(), granted));
      expect_refusal(pair.client, narrow.handle(), 0, lacking, Errc::access_denied);
    }
    expect_working(pair.client, pair.server);
    open.expect(payload(1, size));
  }
}

TEST(Grants, AHandleWorksOnlyOnItsOwnConnectionAndInItsOwnDirection) {
  RemoteHandle earlier;
  {
    Pair gone;
    earlier = Exposed(gone.server, gone.client, payload(1, size), everything).handle;
  }
  Pair pair;
  Pair other;
  const Exposed own(pair.server, pair.client, payload(1, size), everything);
  const Exposed foreign(other.server, other.client, payload(2, size), everything);
  const Exposed ours(pair.client, pair.server, payload(3, size), everything);
  for (const RemoteHandle& handle : {earlier, foreign.handle, ours.handle, RemoteHandle()}) {
    expect_refusal(pair.client, handle, 0, everything, Errc::invalid_argument);
  }
  expect_working(pair.client, pair.server);
  own.expect(payload(1, size));
  foreign.expect(payload(2, size));
  ours.expect(payload(3, size));
}

TEST(Grants, ADamagedHandleIsRefused) {
  Pair pair;
  const Exposed range(pair.server, pair.client, payload(1, size), Access::read | Access::write);
  const ConstBytes encoded = range.handle.bytes();
  for (std::size_t index = 0; index < encoded.size(); ++index) {
    Scratch damaged(encoded.size());
    fill(damaged, encoded);
    damaged[index] ^= std::byte{0x10};
    for (const ConstBytes bytes : {ConstBytes(damaged), encoded.first(index)}) {
      const auto handle = RemoteHandle::parse(bytes);
      must_fail(handle ? pair.client.put(*handle, 0, "x") : handle.error(), Errc::invalid_argument);
    }
  }
  expect_working(pair.client, pair.server);
  range.expect(payload(1, size));
}

TEST(Grants, ARevokedHandleChangesNothingAndFailsTheConnection) {
  const std::function<bool(Connection&, const RemoteHandle&)> uses[] = {
      [](Connection& user, const RemoteHandle& handle) {
        return user.put(handle, 0, blank(size)).is(Errc::connection_reset);
      },
      [](Connection& user, const RemoteHandle& handle) {
        return user.get(handle, 0, blank(size)).is(Errc::connection_reset);
      },
      [](Connection& user, const RemoteHandle& handle) {
        return user.fetch_add(handle, 0, 1).is(Errc::connection_reset);
      }};
  for (const Memory memory : memories) {
    for (const auto& use : uses) {
      Pair pair;
      Exposed range(pair.server, pair.client, payload(1, size), everything, memory);
      must(pair.client.get(range.handle, 0, blank(8)));
      must(range.grant.revoke());
      must(range.grant.revoke());
      EXPECT_FALSE(range.inside().busy());
      // It may take over whatever the first grant had.
      const Grant successor = must(pair.server.expose(range.inside(), everything));
      EXPECT_TRUE(use(pair.client, range.handle));
      must_fail(pair.server.next(), Errc::connection_reset);
      must_fail(pair.client.next(), Errc::connection_reset);
      range.expect(payload(1, size));
    }
  }
}

TEST(Grants, NothingTouchesTheRangeOnceRevokingHasSucceeded) {
  Random random(target().seed);
  for (std::size_t round = 0; round < scaled(20); ++round) {
    Pair pair;
    constexpr std::size_t large = 200000;
    Exposed range(pair.server, pair.client, Scratch(large), Access::write, memories[round % 2]);
    const Buffer source = buffer_of(payload(1, large));
    pair.together({[&] {
                     Result<void> outcome;
                     while (outcome) outcome = pair.client.put(range.handle, 0, source);
                     must_fail(outcome, Errc::connection_reset);
                   },
                   [&] {
                     std::this_thread::sleep_for(random.below(target().emulated ? 100000 : 3000) * 1us);
                     must(range.grant.revoke());
                     fill(range.inside().bytes(), payload(2, large));
                   }});
    range.expect(payload(2, large));
  }
}

TEST(Grants, ComeAndGoWithoutDisturbingOthers) {
  Pair pair;
  const Exposed lasting(pair.server, pair.client, payload(1, size), Access::read);
  Scratch local(8);
  std::vector<Grant> grants(scaled(1500));
  for (int lap = 0; lap < 2; ++lap) {
    for (std::size_t number = 0; number < grants.size(); ++number) {
      grants[number] = must(pair.server.expose(slice(lasting.inside(), number, 8), Access::read));
      must(pair.client.get(grants[number].handle(), 0, local));
      require_same(local, payload(1, size).after(number).first(8));
    }
  }
  while (!finished(grants[0].revoke(no_wait))) {
  }
  grants.clear();
  must(pair.client.get(lasting.handle, 0, local));
  require_same(local, payload(1, 8));
}

TEST(Grants, MayOutliveTheirConnectionAndKeepTheirMemory) {
  Grant grant;
  const BufferPool pool = must(BufferPool::create(size, 1));
  {
    Pair pair;
    grant = must(pair.server.expose(must(pool.take()), everything));
    require_equal(pool.available(), 0);
    must(pair.client.put(grant.handle(), 0, "kept"));
    must(pair.server.close());
    expect_end(pair.client);
    EXPECT_FALSE(pair.client.put(grant.handle(), 0, "late"));
    must_fail(pair.server.expose(blank(8), everything), Errc::closed);
  }
  must(grant.revoke());
  require_same(must(pool.take()).bytes().first(4), "kept");
}

constexpr std::size_t owned = 200000;

const auto owner = [](Stage& stage) {
  const auto memory = static_cast<Memory>(stage.await_cue());
  Connection connection = stage.connect();
  const Guarded range(payload(1, owned), memory);
  const Grant grant = must(connection.expose(range.inside(), everything));
  send_handle(connection, grant);
  const std::uint64_t content = stage.await_cue();
  expect_message(connection, "done");
  range.expect(payload(content, owned));
};

TEST(ProcessRemote, WorksWhileTheOwnersProgramIsElsewhere) {
  for (const Memory memory : memories) {
    Peer peer(owner);
    peer.cue(static_cast<unsigned>(memory));
    Connection connection = peer.accept();
    const RemoteHandle handle = receive_handle(connection);
    const Buffer local = blank(owned);
    must(connection.get(handle, 0, local));
    require_same(local.bytes(), payload(1, owned));
    const std::uint64_t before = must(connection.fetch_add(handle, 0, 1));
    require_equal(must(connection.compare_swap(handle, 0, before + 1, 0)), before + 1);
    must(connection.put(handle, 0, payload(2, owned)));
    must(connection.send("done"));
    peer.cue(2);
    peer.join();
  }
}

// A device, or a mapping, serves a stopped owner's memory, so each call may succeed too.
TEST(ProcessRemote, AStoppedOwnerCostsAtMostTheDeadline) {
  Peer peer(owner);
  peer.cue(static_cast<unsigned>(Memory::heap));
  Connection connection = peer.accept();
  const RemoteHandle handle = receive_handle(connection);
  peer.stop();
  Scratch plain(owned);
  const Buffer local = blank(owned);
  const Stopwatch watch;
  finished(connection.get(handle, 0, plain, 30ms));
  fill(plain, payload(1, owned));
  finished(connection.put(handle, 0, plain, 30ms));
  fill(plain, payload(3, owned));
  finished(connection.get(handle, 0, local, 30ms));
  finished(connection.fetch_add(handle, 0, 0, 30ms));
  watch.require_under(1s);
  peer.resume();
  must(connection.send("done"));
  eventually([&] { return !local.busy(); });
  peer.cue(1);
  peer.join();
  require_same(plain, payload(3, owned));
}

TEST(ProcessRemote, WhenTheOwnerDiesEverythingPendingCompletesOnce) {
  for (const Memory memory : memories) {
    Peer peer(owner);
    peer.cue(static_cast<unsigned>(memory));
    Connection connection = peer.accept();
    const RemoteHandle handle = receive_handle(connection);
    peer.stop();
    constexpr std::size_t count = 20;
    const Buffer local = blank(count * owned);
    for (std::uint64_t tag = 0; tag < count; ++tag) {
      must(connection.start_get(handle, 0, slice(local, tag * owned, owned), tag));
      must(connection.start_fetch_add(handle, 0, 0, count + tag));
    }
    peer.kill();
    for (const auto& [tag, result] : take_completions(connection, 2 * count)) {
      if (!result) must_fail(result, Errc::connection_reset);
      if (result && tag < count)
        require_same(local.bytes().after(tag * owned).first(owned), payload(1, owned));
    }
    std::array<Completion, 1> room;
    must_fail(connection.completions(room), Errc::connection_reset);
    must_fail(connection.get(handle, 0, slice(local, 0, 8)), Errc::connection_reset);
    eventually([&] { return !local.busy(); });
  }
}

TEST(ProcessRemote, RevokingFromAStoppedUserIsOnTimeAndFinal) {
  Peer peer([](Stage& stage) {
    Connection connection = stage.connect();
    const RemoteHandle handle = receive_handle(connection);
    const Buffer source = buffer_of(payload(1, owned));
    must(connection.put(handle, 0, source));
    stage.say();
    while (connection.put(handle, 0, source)) {
    }
  });
  Connection connection = peer.accept();
  const Guarded range(payload(1, owned));
  Grant grant = must(connection.expose(range.inside(), Access::write));
  send_handle(connection, grant);
  peer.hear();
  peer.stop();
  const Stopwatch watch;
  const bool revoked = finished(grant.revoke(100ms));
  watch.require_under(1s);
  EXPECT_NE(range.inside().busy(), revoked);
  if (revoked) fill(range.inside().bytes(), payload(2, owned));
  peer.resume();
  must(grant.revoke());
  peer.join();
  range.expect(payload(revoked ? 2 : 1, owned));
}

}  // namespace
}  // namespace hawser::test

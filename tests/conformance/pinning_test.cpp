#include <unistd.h>

#include <fstream>

#include "support/suite.hpp"

namespace hawser::test {
namespace {

constexpr std::size_t large = 600 << 10;

/// Bulk messages both ways, then a get and a put. The two ends run the two halves.
void serve_everything(Connection& connection) {
  const Buffer buffer = blank(large);
  must(connection.receive(buffer));
  must(connection.send(buffer));
  const Grant grant = must(connection.expose(buffer, Access::read | Access::write | Access::device_atomic));
  send_handle(connection, grant);
  expect_message(connection, "done");
  require_same(buffer.bytes(), payload(2, large));
}

void use_everything(Connection& connection) {
  must(connection.send(buffer_of(payload(1, large))));
  const Buffer buffer = blank(large);
  must(connection.receive(buffer));
  require_same(buffer.bytes(), payload(1, large));
  const RemoteHandle handle = receive_handle(connection);
  const Buffer fetched = blank(large);
  must(connection.get(handle, 0, fetched));
  require_same(fetched.bytes(), payload(1, large));
  must(connection.fetch_add(handle, 0, 1));
  fill(buffer.bytes(), payload(2, large));
  must(connection.put(handle, 0, buffer));
  must(connection.send("done"));
}

std::size_t largest_shared_mapping() {
  std::ifstream maps("/proc/self/maps");
  std::size_t largest = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find("memfd:") == std::string::npos) continue;
    const std::size_t end = std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
    largest = std::max<std::size_t>(largest, end - std::stoull(line, nullptr, 16));
  }
  return largest;
}

TEST(ProcessPinning, APeerOfAnotherUserGetsEverythingButAMapping) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root, to be two users";
  constexpr std::size_t secret = 6 << 20;
  Peer peer([](Stage& stage) {
    become_unprivileged(8 << 20);
    Connection connection = stage.connect();
    use_everything(connection);
    serve_everything(connection);
    Scratch local(8);
    must(connection.get(receive_handle(connection), 0, local));
    must(connection.receive(blank(large)));
    require(largest_shared_mapping() < secret, "the other user's Buffer is not mapped here");
  });
  Connection connection = peer.accept();
  serve_everything(connection);
  use_everything(connection);
  const Buffer pool = blank(secret);
  const Grant grant = must(connection.expose(slice(pool, 0, 8), Access::read));
  send_handle(connection, grant);
  must(connection.send(slice(pool, 0, large)));
  peer.join();
}

TEST(ProcessPinning, ALockLimitThatFitsOnlyTheRingMeansCopying) {
  Peer peer([](Stage& stage) {
    become_unprivileged(512 << 10);
    Connection connection = stage.connect({.window = 64 << 10});
    use_everything(connection);
    serve_everything(connection);
    const Statistics counts = connection.statistics();
    require((counts.pin_failures > 0) == (target().transport == Transport::rdma),
            "failures to pin are counted");
    require(counts.pin_failures == 0 || counts.bytes_relayed >= 8 * large, "so is the copying");
  });
  Connection connection = peer.accept({.window = 64 << 10});
  serve_everything(connection);
  use_everything(connection);
  peer.join();
}

TEST(ProcessPinning, MustPinMakesThatAnErrorAndTheConnectionLives) {
  if (target().transport != Transport::rdma) GTEST_SKIP() << "needs RDMA";
  Peer peer([](Stage& stage) {
    become_unprivileged(512 << 10);
    Connection connection = stage.connect({.window = 64 << 10, .must_pin = true});
    const Buffer buffer = blank(large);
    require_mention(must_fail(connection.pin(buffer), Errc::out_of_memory), "ulimit -l");
    must_fail(connection.send(buffer), Errc::out_of_memory);
    must_fail(connection.start_send(buffer, 1), Errc::out_of_memory);
    must_fail(connection.expose(buffer, Access::read), Errc::out_of_memory);
    must_fail(connection.get(receive_handle(connection), 0, buffer), Errc::out_of_memory);
    must_fail(connection.receive(buffer), Errc::out_of_memory);
    expect_message(connection, payload(1, large));
  });
  Connection connection = peer.accept({.window = 64 << 10});
  const Buffer buffer = buffer_of(payload(1, large));
  const Grant grant = must(connection.expose(buffer, Access::read));
  send_handle(connection, grant);
  must(connection.send(buffer));
  expect_end(connection);
  peer.join();
}

TEST(Pinning, EndsWithTheBufferWhileTheConnectionLives) {
  Pair pair;
  const auto cycle = [&] {
    pair.together({[&] { serve_everything(pair.server); }, [&] { use_everything(pair.client); }});
  };
  // Each would otherwise be opened whenever its direction first sleeps.
  for (const Direction direction : {Direction::receive, Direction::send, Direction::completion}) {
    must(pair.client.descriptor(direction));
    must(pair.server.descriptor(direction));
  }
  cycle();
  settle();
  const std::size_t pinned = pinned_bytes();
  const std::size_t descriptors = open_descriptors();
  for (std::size_t round = 0; round < scaled(10); ++round) cycle();
  eventually([&] { return pinned_bytes() <= pinned && open_descriptors() <= descriptors; });
  eventually([&] { return target().transport != Transport::shm || largest_shared_mapping() != large; });
}

TEST(ProcessPinning, OneBufferGoesToAHundredClientsAndIsPinnedOnce) {
  constexpr std::size_t size = 20000;
  constexpr std::size_t pool_size = 4 << 20;
  static const Options small{.window = smallest_window, .queue_depth = 8};
  Peer peer([](Stage& stage) {
    std::vector<Connection> clients(100);
    for (Connection& client : clients) client = stage.connect(small);
    for (Connection& client : clients) {
      const Buffer buffer = blank(size);
      must(client.receive(buffer));
      require_same(buffer.bytes(), payload(1, size));
      must(client.get(must(RemoteHandle::parse(client.header())), 0, slice(buffer, 0, 8)));
      require_same(buffer.bytes(), payload(1, size));
    }
    stage.say();
    stage.await_cue();
  });
  Options trusting = small;
  trusting.domain = Domain();
  std::vector<Connection> served(100);
  for (Connection& connection : served) connection = peer.accept(trusting);
  const std::size_t before = pinned_bytes();
  const Buffer source = slice(buffer_of(payload(1, pool_size)), 0, size);
  std::vector<Grant> grants;
  for (Connection& connection : served) {
    grants.push_back(must(connection.expose(source, Access::read)));
    must(connection.start_send(Header(grants.back().handle().bytes()), source, 1));
  }
  for (Connection& connection : served) require_equal(must(completion_of(connection, 1)), size);
  peer.hear();
  EXPECT_LT(pinned_bytes() - before, 2 * pool_size);
  grants.clear();
  EXPECT_FALSE(source.busy());
  peer.cue();
  peer.join();
}

}  // namespace
}  // namespace hawser::test

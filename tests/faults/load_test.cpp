#include <sys/resource.h>

#include "faults/echo_server.hpp"
#include "faults/holdings.hpp"

namespace hawser::test {
namespace {

/// Returns the new limit.
std::size_t allow_most_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

/// Connects more at a time than the server's backlog holds.
std::vector<Connection> connect_crowd(Poller& poller, const std::string& address, std::size_t count) {
  constexpr std::size_t at_once = 300;
  std::vector<Connecting> attempts(count);
  std::vector<Connection> crowd(count);
  std::array<Event, 64> events;
  for (std::size_t begun = 0, made = 0; made < count;) {
    for (; begun < std::min(count, made + at_once); ++begun) {
      attempts[begun] = must(start_connect(address, on_target({.connect_timeout = 3 * patience})));
      must(poller.add(attempts[begun], begun));
    }
    for (const Event& event : must(poller.wait(events))) {
      crowd[event.tag] = checked(attempts[event.tag].finish(no_wait));
      ++made;
    }
  }
  return crowd;
}

/// Every connection makes its round trips at the same time as all the others.
void converse(Poller& poller, std::vector<Connection>& crowd, std::size_t trips) {
  std::vector<std::size_t> made(crowd.size());
  const auto question = [&](std::size_t tag) { return payload(tag * trips + made[tag], 1 + tag % 500); };
  for (std::size_t tag = 0; tag < crowd.size(); ++tag) {
    must(poller.add(crowd[tag], Direction::receive, tag));
    must(crowd[tag].send(question(tag)));
  }
  std::array<Event, 64> events;
  for (std::size_t left = crowd.size() * trips; left > 0;) {
    for (const Event& event : must(poller.wait(events))) {
      const auto answer = crowd[event.tag].receive_vector(no_wait);
      if (!finished(answer)) continue;
      require_same(*answer, question(event.tag));
      --left;
      if (++made[event.tag] < trips) must(crowd[event.tag].send(question(event.tag)));
    }
  }
}

TEST(ProcessLoad, OnePollerServesThousandsAndAStalledReaderTakesNoTurns) {
  const std::size_t count = scaled_rounds(2000, 2000);
  if (allow_most_descriptors() < 2 * count) GTEST_SKIP() << "needs a higher hard limit on descriptors";
  Peer peer([](Stage& stage) {
    allow_most_descriptors();
    const EchoServer server({.connect_timeout = 3 * patience});
    stage.say(server.port());
    while (stage.await_cue() == 0) stage.say(server.turns_of_first_client());
    eventually([&] { return server.clients() == 0; });
  });
  const std::string address = host_port(static_cast<std::uint16_t>(peer.hear()));
  const auto turns_of_stalled = [&] { return peer.cue(), peer.hear(); };
  Connection stalled = checked(connect(address, on_target({.window = smallest_window})));
  std::size_t unread = 0;
  while (finished(stalled.send(payload(unread, filler_size), 100ms))) ++unread;

  Poller poller = must(Poller::create());
  std::vector<Connection> crowd = connect_crowd(poller, address, count);
  const std::uint64_t turns_before = turns_of_stalled();
  converse(poller, crowd, target().emulated ? 2 : rounds(3, 200));
  // A keepalive probe may rouse it for nothing.
  EXPECT_LE(turns_of_stalled() - turns_before, 20U);
  if (target().transport == Transport::rdma) require_equal(Holdings::now().queue_pairs, count + 1);

  expect_numbered(stalled, unread, filler_size);
  must(stalled.close());
  for (Connection& connection : crowd) must(connection.close());
  peer.cue(1);
  peer.join();
}

/// Takes one of everything that a connection can hold.
void use_briefly(Connection& connection, Poller& poller, const Buffer& lasting) {
  must(poller.add(connection, Direction::receive, 0));
  must(connection.descriptor(Direction::send));
  const Grant grant = must(connection.expose(lasting, Access::read));
  send_handle(connection, grant);
  const Buffer fetched = blank(lasting.size());
  must(connection.get(receive_handle(connection), 0, fetched));
  require_same(fetched.bytes(), lasting.bytes());
  must(connection.send("fetched"));
  expect_message(connection, "fetched");
}

TEST(ProcessLoad, CyclesThatEndInACloseOrAKillLeaveNothingBehind) {
  static const auto make_lasting = [] { return buffer_of(payload(1, 40000)); };
  Poller poller = must(Poller::create());
  const Buffer lasting = make_lasting();
  const auto two_cycles = [&](bool kills_the_client) {
    Peer peer([](Stage& stage) {
      Poller own_poller = must(Poller::create());
      const Buffer own = make_lasting();
      std::array connections{stage.connect(), stage.accept()};
      for (Connection& connection : connections) use_briefly(connection, own_poller, own);
      must(connections.at(stage.await_cue()).close());
      stage.say();
      stage.await_cue();
    });
    std::array connections{peer.accept(), peer.connect()};
    for (Connection& connection : connections) use_briefly(connection, poller, lasting);
    const std::size_t closed = kills_the_client ? 1 : 0;
    peer.cue(closed);
    expect_end(connections[closed]);
    peer.hear();
    must(connections[closed].close());
    peer.kill();
    must_fail(connections[1 - closed].next(), Errc::connection_reset);
  };
  two_cycles(true);
  settle();
  const Holdings before = Holdings::now();
  const std::size_t resident = resident_bytes();
  for (std::size_t round = 0; round < scaled_rounds(100, 5000) / 2; ++round) two_cycles(round % 2 == 0);
  before.expect_no_growth();
  // The sanitizers hold on to freed memory.
  if (!sanitized) require(resident_bytes() < resident + (4 << 20), "the resident set is flat");
}

}  // namespace
}  // namespace hawser::test

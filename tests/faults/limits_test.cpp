#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "faults/echo_server.hpp"

// A peer process is left with none of some resource, then with a little more each time, so that each step of
// a call fails in turn.

namespace hawser::test {
namespace {

enum class Resource : std::uint8_t { descriptors, address_space, locked_memory, threads };

void PrintTo(Resource resource, std::ostream* out) {
  constexpr std::array names{"Descriptors", "AddressSpace", "LockedMemory", "Threads"};
  *out << names.at(static_cast<std::size_t>(resource));
}

/// Leaves this process `spare` units of a resource, for as long as it lives.
class Shortage {
 public:
  Shortage(Resource resource, std::size_t spare) {
    if (resource == Resource::descriptors) {
      lower(RLIMIT_NOFILE, 128);
      for (int taken = 0; (taken = dup(STDERR_FILENO)) >= 0;) hoard_.emplace_back(taken);
      hoard_.resize(hoard_.size() - spare);
    } else if (resource == Resource::address_space) {
      std::size_t pages = 0;
      std::ifstream("/proc/self/statm") >> pages;
      lower(RLIMIT_AS, pages * getpagesize() + (spare * spare + 1) * (256 << 10));
    } else if (resource == Resource::locked_memory) {
      lower(RLIMIT_MEMLOCK, pinned_bytes() + spare * spare * (8 << 10));
    } else {
      // The limit counts all processes of the user, so only none and plenty are certain.
      lower(RLIMIT_NPROC, spare == 0 ? 0 : RLIM_INFINITY);
    }
  }
  Shortage(const Shortage&) = delete;
  Shortage& operator=(const Shortage&) = delete;
  ~Shortage() { setrlimit(kind_, &before_); }

 private:
  void lower(int kind, rlim_t most) {
    getrlimit(kind_ = kind, &before_);
    const rlimit limit{std::min(most, before_.rlim_cur), before_.rlim_max};
    require(setrlimit(kind, &limit) == 0, "a limit can be lowered");
  }

  int kind_ = 0;
  rlimit before_{};
  std::vector<Socket> hoard_;
};

std::string_view remedy_for(Resource resource) {
  constexpr std::array remedies{"ulimit -n", "ulimit -v", "ulimit -l", "ulimit -u"};
  return remedies.at(static_cast<std::size_t>(resource));
}

Options with_fallback() { return {.transports = target().transport | Transport::tcp}; }

void expect_echo(Connection& connection) {
  must(connection.send(payload(1, 3000)));
  expect_message(connection, payload(1, 3000));
}

/// What fell short, in the library's words; nothing if the connection is on the transport under test.
Result<void> shortfall_of(const Result<Connection>& connection) {
  if (!connection) return connection.error();
  if (connection->path().transport == target().transport) return {};
  return Error(Errc::no_transport, connection->path().to_string());
}

/// The side that runs short.
class Pauper {
 public:
  explicit Pauper(Stage& stage)
      : resource(static_cast<Resource>(stage.await_cue())),
        server_port(static_cast<std::uint16_t>(stage.await_cue())) {
    if (resource == Resource::locked_memory || resource == Resource::threads) become_unprivileged(8 << 20);
  }

  /// Repeats the attempt until it succeeds, and returns how often it did not. Each failure has to name the
  /// remedy, and the standing connection has to work throughout.
  std::size_t sweep(const std::function<Result<void>()>& attempt, Where where = Where::current()) {
    for (std::size_t spare = 0; spare < 24; ++spare) {
      const Shortage shortage(resource, spare);
      const Result<void> outcome = attempt();
      if (standing) expect_echo(*standing);
      if (outcome) return spare;
      require_mention(outcome.error().message(), remedy_for(resource), where);
      require(!outcome.is(Errc::would_block), "a shortage does not pass for would_block", where);
    }
    fail("the attempt never succeeded", where);
  }

  std::size_t sweep_connect(const std::string& host, const Options& options) {
    return sweep([&] {
      auto connection = connect(Endpoint{host, server_port}.to_string(), options);
      if (connection) expect_echo(*connection);
      return shortfall_of(connection);
    });
  }

  void stand() { standing = checked(connect(host_port(server_port), on_target())); }

  const Resource resource;
  const std::uint16_t server_port;
  std::optional<Connection> standing;
};

class ProcessShortOf : public testing::TestWithParam<Resource> {
 protected:
  void SetUp() override {
    if (sanitized && GetParam() == Resource::address_space)
      GTEST_SKIP() << "the sanitizers end the process when they cannot map memory";
    if (undefined_sanitized && GetParam() == Resource::descriptors)
      GTEST_SKIP() << "UBSan needs two descriptors to check a virtual call";
  }

  void brief(Peer& peer) const {
    peer.cue(static_cast<std::uint64_t>(GetParam()));
    peer.cue(server_.port());
  }

  /// Whether a new connection needs the resource at all, in a process that has one already.
  static bool connections_need_it() {
    if (GetParam() == Resource::threads) return false;
    return GetParam() != Resource::locked_memory || target().transport == Transport::rdma;
  }

 private:
#ifdef __SANITIZE_ADDRESS__
  static constexpr bool undefined_sanitized = true;
#else
  static constexpr bool undefined_sanitized = false;
#endif
  EchoServer server_{with_fallback()};
};

TEST_P(ProcessShortOf, TheFirstConnectOfAProcessSaysSoAndWorksLater) {
  Peer peer([](Stage& stage) { stage.say(Pauper(stage).sweep_connect(target().host, on_target())); });
  brief(peer);
  EXPECT_EQ(peer.hear() > 0, connections_need_it() || GetParam() == Resource::threads);
  peer.join();
}

TEST_P(ProcessShortOf, ConnectFailsOrFallsBackWithTheReason) {
  Peer peer([](Stage& stage) {
    Pauper pauper(stage);
    pauper.stand();
    stage.say(pauper.sweep_connect(target().host, on_target()));
    pauper.sweep_connect(target().host, with_fallback());
    if (target().host == "127.0.0.1") pauper.sweep_connect("localhost", on_target());
  });
  brief(peer);
  EXPECT_GE(peer.hear(), connections_need_it() ? 1U : 0U);
  peer.join();
}

TEST_P(ProcessShortOf, AListenerTellsItsClientsOrKeepsThemWaiting) {
  Peer peer([](Stage& stage) {
    Pauper pauper(stage);
    pauper.stand();
    Listener listener;
    pauper.sweep([&]() -> Result<void> {
      auto opened = listen(host_port(0), with_fallback());
      if (!opened) return opened.error();
      listener = std::move(*opened);
      return {};
    });
    stage.say(listener.local_address().port());
    for (std::size_t spare = 0; (spare = stage.await_cue()) != SIZE_MAX;) {
      std::optional<Shortage> shortage(std::in_place, pauper.resource, spare);
      stage.say();
      const bool kept_waiting = stage.await_cue() == 1;
      expect_echo(*pauper.standing);
      if (kept_waiting) shortage.reset();
      if (stage.await_cue() == 0) continue;
      Connection connection = must(listener.accept());
      echo(connection);
    }
  });
  brief(peer);
  const std::string address = host_port(static_cast<std::uint16_t>(peer.hear()));
  for (const Options& options : {on_target(), with_fallback()}) {
    bool served = false;
    for (std::size_t spare = 0; !served; ++spare) {
      ASSERT_LT(spare, 24U);
      peer.cue(spare);
      peer.hear();
      Connecting attempt = must(start_connect(address, options));
      // With no descriptor for its socket, a client waits in the kernel's queue.
      const bool waits = GetParam() == Resource::descriptors && spare == 0;
      auto connection = attempt.finish(waits ? Deadline(50ms) : forever);
      peer.cue(attempt.pending() ? 1 : 0);
      if (attempt.pending()) connection = attempt.finish();
      peer.cue(connection ? 1 : 0);
      if (connection) expect_echo(*connection);
      const Result<void> shortfall = shortfall_of(connection);
      if (!shortfall) require_mention(shortfall.error().message(), remedy_for(GetParam()));
      served = shortfall && !waits;
    }
  }
  peer.cue(SIZE_MAX);
  peer.join();
}

template <class T>
Result<void> without_value(const Result<T>& result) {
  return result ? Result<void>() : result.error();
}

TEST_P(ProcessShortOf, DescriptorsPollersAndBuffersSaySoAndWorkLater) {
  Peer peer([](Stage& stage) {
    Pauper pauper(stage);
    pauper.stand();
    Connection& connection = *pauper.standing;
    Listener listener = open_listener();
    std::size_t failures = pauper.sweep([&] { return without_value(listener.descriptor()); });
    for (const Direction direction : {Direction::receive, Direction::send, Direction::completion}) {
      failures += pauper.sweep([&] { return without_value(connection.descriptor(direction)); });
    }
    failures += pauper.sweep([&]() -> Result<void> {
      auto poller = Poller::create();
      if (!poller) return poller.error();
      must(poller->add(connection, Direction::receive, 7));
      must(connection.send("polled"));
      std::array<Event, 1> events;
      require_equal(must(poller->wait(events))[0].tag, 7);
      expect_message(connection, "polled");
      return without_value(poller->descriptor());
    });
    failures += pauper.sweep([&] { return without_value(BufferPool::create(1 << 20, 4)); });
    const int descriptor = must(connection.descriptor(Direction::receive));
    must_fail(connection.next(no_wait), Errc::would_block);
    must(connection.send("shown"));
    require(readable(descriptor, patience), "a descriptor that came at last works");
    expect_message(connection, "shown");
    stage.say(failures);
  });
  brief(peer);
  EXPECT_EQ(peer.hear() > 0, GetParam() == Resource::descriptors || GetParam() == Resource::address_space);
  peer.join();
}

TEST_P(ProcessShortOf, AStandingConnectionStillMovesBlocksAndWindows) {
  constexpr std::size_t size = 400 << 10;
  Peer peer([](Stage& stage) {
    Pauper pauper(stage);
    Connection connection = stage.connect();
    const Buffer buffer = blank(size);
    Scratch ordinary(size);
    {
      const Shortage shortage(pauper.resource, 0);
      stage.say();
      expect_numbered(connection, stage.await_cue(), filler_size);
      must(connection.receive(buffer));
      require_same(buffer.bytes(), payload(1, size));
      must(connection.send(buffer));
      must(connection.get(receive_handle(connection), 0, ordinary));
      require_same(ordinary, payload(2, size));
    }
    // Without a Buffer of the program's, the library needs one of its own.
    pauper.sweep([&] { return without_value(connection.receive(ordinary)); });
    require_same(ordinary, payload(3, size));
  });
  brief(peer);
  Connection connection = peer.accept();
  peer.hear();
  peer.cue(fill_window(connection));
  must(connection.send(buffer_of(payload(1, size))));
  expect_message(connection, payload(1, size));
  const Grant grant = must(connection.expose(buffer_of(payload(2, size)), Access::read));
  send_handle(connection, grant);
  must(connection.send(buffer_of(payload(3, size))));
  peer.join();
}

INSTANTIATE_TEST_SUITE_P(, ProcessShortOf,
                         testing::Values(Resource::descriptors, Resource::address_space,
                                         Resource::locked_memory, Resource::threads),
                         testing::PrintToStringParamName());

TEST(ProcessAddressSpace, ClientsThatUseItUpLeaveTheServerItsConnections) {
  if (sanitized) GTEST_SKIP() << "the sanitizers end the process when they cannot map memory";
  Peer peer([](Stage& stage) {
    const EchoServer server(with_fallback());
    const Shortage shortage(Resource::address_space, 9);
    stage.say(server.port());
    stage.await_cue();
  });
  const std::string address = host_port(static_cast<std::uint16_t>(peer.hear()));
  std::vector<Connection> crowd;
  auto latest = connect(address, with_fallback());
  for (; latest; latest = connect(address, with_fallback())) {
    ASSERT_LT(crowd.size(), 500U);
    expect_echo(crowd.emplace_back(std::move(*latest)));
  }
  require_mention(latest.error().message(), "ulimit -v");
  require(crowd.at(0).path().transport == target().transport, "the first had room");
  for (Connection& connection : crowd) expect_echo(connection);
  peer.cue();
  peer.join();
}

TEST(ProcessAddressSpace, WithNoneLeftEveryWindowStillFills) {
  if (sanitized) GTEST_SKIP() << "the sanitizers end the process when they cannot map memory";
  if (target().transport != Transport::tcp) GTEST_SKIP() << "only TCP takes memory as it goes";
  constexpr std::size_t crowd = 20;
  Peer peer([](Stage& stage) {
    std::array<Connection, crowd> all;
    for (Connection& each : all) each = stage.connect({.window = &each == all.data() ? 16 << 20 : 256 << 10});
    const Shortage shortage(Resource::address_space, 0);
    stage.say();
    const std::size_t wide = stage.await_cue();
    const std::size_t narrow = stage.await_cue();
    for (Connection& each : all) expect_numbered(each, &each == all.data() ? wide : narrow, filler_size);
  });
  std::array<Connection, crowd> all;
  for (Connection& each : all) each = peer.accept();
  peer.hear();
  std::vector<std::size_t> counts;
  counts.reserve(all.size());
  for (Connection& each : all) counts.push_back(fill_window(each));
  peer.cue(counts.front());
  peer.cue(counts.back());
  peer.join();
}

TEST(ProcessAddressSpace, AWindowThatCannotGrowOnlySlowsItsSender) {
  if (sanitized) GTEST_SKIP() << "the sanitizers end the process when they cannot map memory";
  if (target().transport != Transport::tcp) GTEST_SKIP() << "only TCP takes memory as it goes";
  Peer peer([](Stage& stage) {
    Connection connection = stage.connect();
    const Shortage shortage(Resource::address_space, 0);
    stage.say();
    while (const std::size_t count = stage.await_cue()) {
      expect_numbered(connection, count, filler_size);
      // The reader finds nothing while the sender is starved, which is when a window grows.
      must_fail(connection.next(no_wait), Errc::would_block);
      stage.say();
    }
  });
  Connection connection = peer.accept();
  peer.hear();
  for (int turn = 0; turn < 6; ++turn) {
    const std::size_t count = fill_window(connection);
    EXPECT_LT(count * filler_size, 2 * connection.path().send_window);
    peer.cue(count);
    peer.hear();
    must(connection.check());
  }
  peer.cue(0);
  peer.join();
}

TEST(ProcessAddressSpace, AWindowThatDoesNotFitIsRefusedWhileConnecting) {
  if (sanitized) GTEST_SKIP() << "the sanitizers end the process when they cannot map memory";
  if (target().transport != Transport::tcp) GTEST_SKIP() << "the others commit their rings, or shrink them";
  Peer peer([](Stage& /*stage*/) {
    const Options widest{.window = 1 << 30};
    const Stopwatch watch;
    Pair pair(widest);
    watch.require_under(1s);
    const Listener listener = open_listener();
    const Shortage shortage(Resource::address_space, 20);
    require_mention(
        must_fail(connect(listener.local_address().to_string(), on_target(widest)), Errc::no_transport),
        "ulimit -v");
    expect_working(pair.client, pair.server);
  });
  peer.join();
}

TEST(ProcessLockedMemory, AProgramThatLocksAllOfItsMemoryIsToldTheLimit) {
  if (sanitized) GTEST_SKIP() << "the sanitizers ignore mlockall";
  Peer peer([](Stage& /*stage*/) {
    become_unprivileged(1 << 20);
    require(mlockall(MCL_FUTURE) == 0, "mlockall works");
    require_mention(must_fail(Buffer::allocate(2 << 20), Errc::out_of_memory), "ulimit -l");
    must(Buffer::allocate(64 << 10));
  });
  peer.join();
}

}  // namespace
}  // namespace hawser::test

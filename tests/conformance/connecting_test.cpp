#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/suite.hpp"

namespace hawser::test {
namespace {

TEST(Connecting, EachEndKnowsBothAddresses) {
  Listener listener = open_listener();
  EXPECT_NE(listener.local_address().port(), 0);
  const Connection client = dial(listener);
  const Connection server = checked(listener.accept());
  EXPECT_EQ(client.peer_address().to_string(), listener.local_address().to_string());
  EXPECT_EQ(server.local_address().to_string(), listener.local_address().to_string());
  EXPECT_EQ(server.peer_address().to_string(), client.local_address().to_string());
}

TEST(Connecting, CompletesFromTheBacklogAndMayBeOverBeforeAccept) {
  Listener listener = open_listener();
  for (std::size_t number = 0; number < 5; ++number) {
    Connection client = dial(listener);
    must(client.send(payload(number, 5000)));
    must(client.close());
  }
  for (std::size_t number = 0; number < 5; ++number) {
    Connection server = checked(listener.accept());
    expect_message(server, payload(number, 5000));
    expect_end(server);
  }
}

TEST(Connecting, AFullBacklogMakesClientsWaitForAccept) {
  Listener listener = open_listener({.backlog = 2});
  const std::array first{dial(listener), dial(listener)};
  Connecting third = must(start_connect(listener.local_address().to_string(), on_target()));
  must_fail(third.finish(100ms), Errc::timed_out);
  EXPECT_TRUE(third.pending());
  const Connection accepted = checked(listener.accept());
  checked(third.finish());
}

TEST(Connecting, OnePortServesEveryAddressAndName) {
  Listener listener = must(listen(":0", on_target()));
  EXPECT_TRUE(listener.local_address().is_wildcard());
  const std::string port = std::to_string(listener.local_address().port());
  std::vector<std::string> addresses{host_port(listener.local_address().port()), "127.0.0.1:" + port,
                                     "localhost:" + port, " LocalHost : " + port + " ", ":" + port};
  if (listen("[::1]:0")) addresses.push_back("[::1]:" + port);
  for (const std::string& address : addresses) {
    SCOPED_TRACE(address);
    Connection client = checked(connect(address, on_target()));
    Connection server = checked(listener.accept());
    expect_working(client, server);
  }
}

TEST(Connecting, EveryAddressOfANameIsTried) {
  for (const Address& address : must(Endpoint{"localhost"}.resolve())) {
    auto listener = listen(address.to_string(), on_target());
    if (!listener && address.is_ipv6()) continue;
    checked(connect(Endpoint{"localhost", listener.value().local_address().port()}.to_string(), on_target()));
  }
}

TEST(Connecting, FailuresNameTheirCause) {
  const Socket unused = Socket::bound(any_port());
  const std::string address = unused.address().to_string();
  require_mention(must_fail(connect(address, on_target()), Errc::connection_refused), address);
  require_mention(must_fail(connect("no-port"), Errc::invalid_argument), "no-port");
  must_fail(listen("127.0.0.1:70000"), Errc::invalid_argument);
  // The resolver refuses such a name without asking a server.
  require_mention(must_fail(connect("no..name:7000"), Errc::host_not_found), "no..name");
  must_fail(must(start_connect("no..name:7000")).finish(), Errc::host_not_found);
  must_fail(listen("no..name:0"), Errc::host_not_found);
  must_fail(connect(address, no_wait), Errc::invalid_argument);
}

TEST(Connecting, ASilentServerCostsTheDeadlineOrTheTimeOut) {
  const Socket silent = Socket::listening(any_port());
  const std::string address = silent.address().to_string();
  const Stopwatch watch;
  must_fail(connect(address, on_target(), 50ms), Errc::timed_out);
  must_fail(connect(address, on_target({.connect_timeout = 50ms})), Errc::timed_out);
  Connecting connecting = must(start_connect(address, on_target({.connect_timeout = 50ms})));
  must_fail(connecting.finish(), Errc::timed_out);
  EXPECT_FALSE(connecting.pending());
  watch.require_between(150ms, 2s);
}

TEST(Connecting, CanBeGivenUpAtAnyStage) {
  Listener listener = open_listener();
  Random random(target().seed);
  for (std::size_t round = 0; round < scaled(50); ++round) {
    const Connecting connecting = must(start_connect(listener.local_address().to_string(), on_target()));
    std::this_thread::sleep_for(random.size(target().emulated ? 200000 : 2000) * 1us);
  }
  Connection client = dial(listener);
  Connection server;
  while (server.peer_address() != client.local_address()) server = checked(listener.accept());
  expect_working(client, server);
}

TEST(Listening, APortHasOneListenerUnlessAllShareIt) {
  const Listener only = open_listener();
  const std::string taken = only.local_address().to_string();
  require_mention(must_fail(listen(taken), Errc::address_in_use),
                  std::to_string(only.local_address().port()));

  Listener first = open_listener({.reuse_port = true});
  Listener second = must(listen(first.local_address().to_string(), on_target({.reuse_port = true})));
  first.close();
  const Connection client = dial(second);
  checked(second.accept());
}

TEST(Listening, CloseFreesThePortWakesAcceptAndSparesAcceptedConnections) {
  Listener listener = open_listener();
  const std::string address = listener.local_address().to_string();
  Connection client = dial(listener);
  Connection server = checked(listener.accept());
  together({[&] { must_fail(listener.accept(), Errc::closed); },
            [&] {
              settle();
              listener.close();
            }});
  listener.close();
  must(listen(address));
  expect_working(client, server);
}

TEST(Listening, CloseResetsConnectionsNotYetAccepted) {
  Listener listener = open_listener();
  Connection client = dial(listener);
  listener.close();
  must_fail(client.next(), Errc::connection_reset);
}

TEST(Adopting, BothEndsOfASocketThatWasUsedBefore) {
  const Socket listening = Socket::listening(any_port());
  Socket near = Socket::connected(listening.address());
  Socket far = listening.accept();
  near.write("upgrade\n");
  EXPECT_EQ(far.read_line(), "upgrade");
  // The roles need not follow who connected.
  Connecting pending = must(start_adopt(near.release(), Role::server, on_target()));
  Connection client = checked(adopt(far.release(), Role::client, on_target()));
  Connection server = checked(pending.finish());
  expect_working(client, server);
}

TEST(Adopting, MeetsAListenerOrACallerOfConnect) {
  Listener listener = open_listener();
  Connection client =
      checked(adopt(Socket::connected(listener.local_address()).release(), Role::client, on_target()));
  Connection server = checked(listener.accept());
  expect_working(client, server);

  const Socket listening = Socket::listening(any_port());
  Connecting pending = must(start_connect(listening.address().to_string(), on_target()));
  server = checked(adopt(listening.accept().release(), Role::server, on_target()));
  client = checked(pending.finish());
  expect_working(client, server);
}

TEST(Adopting, OwnsTheSocketEvenOnFailure) {
  EXPECT_FALSE(adopt(-1, Role::client));
  EXPECT_FALSE(adopt(socket(AF_INET, SOCK_STREAM, 0), Role::client));
  const Socket listening = Socket::listening(any_port());
  for (const Options& options : {Options{.window = 1}, Options{.connect_timeout = 20ms}}) {
    EXPECT_FALSE(adopt(Socket::connected(listening.address()).release(), Role::server, options));
    listening.accept().read_to_end();
  }
}

TEST(Choice, OneHostGetsSharedMemory) {
  const Options any{.transports = Transports::all()};
  Listener listener = open_listener(any);
  const Connection client = must(connect(listener.local_address().to_string(), any));
  EXPECT_EQ(client.path().to_string(), "shm");
}

TEST(Choice, EitherEndRestrictsItAndTheReasonsAreKept) {
  const Options any{.transports = Transports::all()};
  for (const Pair& pair : {Pair(any, {}), Pair({}, any)}) {
    for (const Path& path : {pair.client.path(), pair.server.path()}) {
      ASSERT_EQ(path.passed_over.size(), static_cast<std::size_t>(target().transport)) << path.to_string();
      for (const auto& [transport, reason] : path.passed_over) {
        EXPECT_LT(transport, target().transport);
        EXPECT_NE(reason, "");
        require_mention(path.to_string(), reason);
      }
      EXPECT_EQ(path.device.empty(), target().transport != Transport::rdma);
      EXPECT_EQ(path.fabric.empty(), target().transport != Transport::rdma);
    }
  }
}

TEST(Choice, NoCommonTransportIsAnErrorAndTheListenerLivesOn) {
  Listener listener = open_listener();
  const Transport other = target().transport == Transport::tcp ? Transport::shm : Transport::tcp;
  const auto refused = connect(listener.local_address().to_string(), {.transports = other});
  require_mention(must_fail(refused, Errc::no_transport), to_string(other));
  Connection client = dial(listener);
  Connection server = checked(listener.accept());
  expect_working(client, server);
}

TEST(Choice, RdmaThatDoesNotWorkGivesWayToTcpOrIsAnError) {
  Listener listener = open_listener({.transports = Transports::all()});
  const std::string address = listener.local_address().to_string();
  for (Options options : {Options{.device = "absent0"}, Options{.remote_device = "absent0"}}) {
    options.transports = Transport::rdma;
    const std::string reason = must_fail(connect(address, options), Errc::no_transport);
    if (target().transport == Transport::rdma) require_mention(reason, "absent0");
    options.transports = Transport::rdma | Transport::tcp;
    Connection client = must(connect(address, options));
    Connection server = must(listener.accept());
    EXPECT_EQ(client.path().transport, Transport::tcp);
    require_mention(client.path().to_string(), "not rdma: ");
    expect_working(client, server);
  }
}

TEST(ProcessChoice, AnotherHostGetsTheFastestThatWorks) {
  if (target().peer.empty() || target().transport != Transport::rdma) GTEST_SKIP() << "needs two RDMA hosts";
  Peer peer([](Stage& stage) { stage.connect({.transports = Transports::all()}); });
  require_mention(peer.accept({.transports = Transports::all()}).path().to_string(), "not shm: ");
  peer.join();
}

}  // namespace
}  // namespace hawser::test

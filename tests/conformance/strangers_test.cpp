#include <sys/resource.h>
#include <sys/socket.h>

#include "os/fields.hpp"
#include "support/hello.hpp"
#include "support/suite.hpp"

namespace hawser::test {
namespace {

std::string with_versions(const std::string& message, std::uint16_t oldest, std::uint16_t newest) {
  return with(with(message, versions_at, oldest), versions_at + 2, newest);
}

/// No stranger has been accepted, and a real client gets through.
void expect_unharmed(Listener& listener, Where where = Where::current()) {
  const Stopwatch watch;
  Connection client = dial(listener, {}, where);
  Connection server = checked(listener.accept(), where);
  watch.require_under(2s, where);
  require(server.peer_address() == client.local_address(), "the real client is the one accepted", where);
  expect_working(client, server, where);
  must_fail(listener.accept(no_wait), Errc::would_block, where);
}

TEST(Strangers, SilentAndSlowOnesHoldUpNobodyAndCostNoRing) {
  Listener listener = open_listener({.backlog = 4, .allow_bypass = true});
  const std::string hello = Caller().hello;
  expect_unharmed(listener);
  settle();
  const std::size_t resident = resident_bytes();
  const std::size_t pinned = pinned_bytes();
  std::vector<Socket> strangers;
  for (std::size_t count = 0; count < 60; ++count) {
    strangers.push_back(Socket::connected(listener.local_address()));
    strangers.back().write(hello.substr(0, count % 3 * (hello.size() + 1) / 2));
  }
  settle();
  EXPECT_LE(pinned_bytes(), pinned);
  EXPECT_TRUE(sanitized || resident_bytes() < resident + strangers.size() * (32 << 10));
  expect_unharmed(listener);
}

TEST(Strangers, ASilentOneIsDroppedAtTheTimeOut) {
  const Listener listener = open_listener({.connect_timeout = 100ms});
  const Stopwatch watch;
  EXPECT_EQ(Socket::connected(listener.local_address()).read_to_end(), "");
  watch.require_between(100ms, 2s);
}

TEST(Strangers, ForeignOnesAreDroppedAtOnce) {
  Listener listener = open_listener();
  const std::string hello = Caller().hello;
  for (const std::string& opening :
       {std::string("GET / HTTP/1.1\r\n\r\n"), std::string("\x16\3\1"), std::string("\0\x1fN", 3),
        std::string("\n"), with(hello, length_at, UINT32_MAX), with(hello, length_at, 0U)}) {
    const Socket stranger = Socket::connected(listener.local_address());
    const Stopwatch watch;
    stranger.write(opening);
    EXPECT_EQ(stranger.read_to_end(), "");
    watch.require_under(2s);
  }
  expect_unharmed(listener);
}

TEST(Strangers, DamagedAndBrokenOffHellosDoNoHarm) {
  Listener listener = open_listener({.allow_bypass = true});
  const std::string hello = Caller().hello;
  Random random(target().seed);
  for (std::size_t round = 0; round < scaled(300); ++round) {
    std::string damaged = hello;
    for (std::size_t left = random.below(4); left > 0; --left) {
      damaged[fields_at + random.below(hello.size() - fields_at)] = static_cast<char>(random.size(255));
    }
    const Socket stranger = Socket::connected(listener.local_address());
    if (round % 4 == 0) damaged.resize(random.below(hello.size()));
    stranger.write(damaged);
    if (round % 4 > 1) stranger.read();
  }
  expect_unharmed(listener);
}

TEST(ProcessStrangers, CannotUseUpTheServersDescriptors) {
  Peer peer([](Stage& stage) {
    const rlimit limit{128, 128};
    require(setrlimit(RLIMIT_NOFILE, &limit) == 0, "the limit on descriptors can be lowered");
    Listener listener = open_listener();
    stage.say(listener.local_address().port());
    Connection connection = checked(listener.accept());
    echo(connection);
  });
  const std::string host = target().peer.empty() ? target().host : must(Endpoint::parse(target().peer)).host;
  const Address address = must(Address::from_ip(host, static_cast<std::uint16_t>(peer.hear())));
  std::array<Socket, 130> strangers;
  for (Socket& stranger : strangers) stranger = Socket::connected(address);
  Connection connection = checked(connect(address.to_string(), on_target()));
  must(connection.send("served"));
  expect_message(connection, "served");
  must(connection.close());
  peer.join();
}

TEST(Strangers, AForeignServerIsNamedAsSuch) {
  Caller caller;
  caller.socket.write("SSH-2.0-\x1b[2J\r\n");
  const std::string sentence = must_fail(caller.connecting.finish(), Errc::protocol);
  require_mention(sentence, "SSH-2.0");
  EXPECT_EQ(sentence, printable(sentence));

  Caller dropped;
  dropped.socket = Socket();
  must_fail(dropped.connecting.finish(), Errc::connection_reset);
}

TEST(Versions, AMismatchNamesBothAtEitherEnd) {
  const std::string ours = "version " + std::to_string(handshake::newest_version);
  Caller caller;
  const std::string from_the_future = with_versions(caller.hello, 77, 78);
  caller.socket.write(from_the_future);
  const std::string at_client = must_fail(caller.connecting.finish(), Errc::version_mismatch);
  require_mention(at_client, ours);
  require_mention(at_client, "77 to 78");

  const Socket client = Socket::connected(caller.listening.address());
  client.write(from_the_future);
  const auto adopted = adopt(caller.listening.accept().release(), Role::server, on_target());
  const std::string at_server = must_fail(adopted, Errc::version_mismatch);
  require_mention(at_server, ours);
  require_mention(at_server, "77 to 78");
  EXPECT_EQ(read_message(client).substr(0, length_at), caller.hello.substr(0, length_at));
}

TEST(Versions, AVersion1PeerIsRefusedInWordsThatItCanRead) {
  Caller caller;
  const std::string old_hello = with_versions(caller.hello, 1, 1);
  caller.socket.write(old_hello);
  require_mention(must_fail(caller.connecting.finish(), Errc::version_mismatch),
                  "version 1 and this end version 2");

  const Listener listener = open_listener();
  const Socket old_client = Socket::connected(listener.local_address());
  old_client.write(old_hello);
  const std::string refusal = read_message(old_client);
  EXPECT_EQ(refusal, with_versions(refusal, 2, 2));
  require_mention(refusal, "version 1 and this end version 2");
}

TEST(Versions, ALaterReleaseWithUnknownFieldsConnectsEvenByteByByte) {
  Listener listener = open_listener({.allow_bypass = true});
  Caller caller;
  const Socket server = Socket::connected(listener.local_address());
  std::string hello = caller.hello + os::Fields().add_text(999, "from a later release").encoded();
  hello = with(with_versions(hello, handshake::newest_version, 99), length_at,
               static_cast<std::uint32_t>(hello.size() - fields_at));
  for (const char& letter : hello) server.write({&letter, 1});

  const std::jthread forwarder([&](const std::stop_token& token) {
    const auto pass = [](const Socket& from, const Socket& to) {
      if (!readable(from.get(), 1ms)) return;
      const std::string bytes = from.read();
      bytes.empty() ? shutdown(to.get(), SHUT_WR) : to.write(bytes);
    };
    for (; !token.stop_requested(); pass(server, caller.socket)) pass(caller.socket, server);
  });
  Connection client = checked(caller.connecting.finish());
  Connection accepted = checked(listener.accept());
  expect_working(client, accepted);
}

}  // namespace
}  // namespace hawser::test

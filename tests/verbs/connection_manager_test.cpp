#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "verbs/ends.hpp"

namespace hawser::verbs::test {
namespace {

bool carries_a_message(const End& from, const End& to) {
  to.pair.post(ReceiveRequest(to.memory.slice(0, 8))).value();
  return from.run(SendRequest::send(from.put(0, "ping"))).ok() && to.text(0, to.next().byte_len) == "ping";
}

TEST(ConnectionManager, ConnectsOverIpv6) {
  End client;
  End server;
  if (address_of(server.port, true).empty()) GTEST_SKIP() << "the port has no global IPv6 address";
  connect(client, server, true);
  EXPECT_TRUE(server.id.peer_address().is_ipv6());
  EXPECT_EQ(client.id.device_name(), client.port.device);
  EXPECT_TRUE(carries_a_message(client, server));
}

TEST(ConnectionManager, ARequestBringsItsPrivateDataAndCanBeRejected) {
  End client;
  End server;
  const std::array secret{std::byte{4}, std::byte{2}};
  request(client, listen(server), {.private_data = secret});
  const CmEvent asked = server.events.expect(RDMA_CM_EVENT_CONNECT_REQUEST, patience).value();
  EXPECT_EQ(asked.tag, 7);
  ASSERT_GE(asked.private_data.size(), secret.size());
  EXPECT_TRUE(std::equal(secret.begin(), secret.end(), asked.private_data.begin()));
  asked.request.reject().value();
  EXPECT_TRUE(client.events.expect(RDMA_CM_EVENT_ESTABLISHED, patience).is(Errc::connection_refused));
}

TEST(ConnectionManager, APortCannotBeTakenTwice) {
  End server;
  listen(server);
  EXPECT_TRUE(CmId::create(server.events).value().listen(server.id.local_address()).is(Errc::address_in_use));
}

TEST(ConnectionManager, DisconnectingTellsThePeerAndFlushes) {
  End client;
  End server;
  connect(client, server);
  server.pair.post(ReceiveRequest(server.memory.slice(0, 8))).value();
  client.id.disconnect().value();
  server.events.expect(RDMA_CM_EVENT_DISCONNECTED, patience).value();
  server.id.disconnect().value();
  EXPECT_TRUE(server.next().flushed());
}

template <class Body>
bool succeeds_in_a_child(Body body) {
  const pid_t child = fork();
  if (child == 0) _exit([&]() noexcept { return body() ? 0 : 1; }());
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(Fork, AChildMakesItsOwnConnectionsAndLeavesOursAlone) {
  auto client = std::make_unique<End>();
  End server;
  connect(*client, server);
  EXPECT_TRUE(succeeds_in_a_child([&] {
    End left;
    End right;
    connect(left, right);
    const bool refused = client->pair.post(SendRequest::send({})).is(Errc::closed);
    client.reset();
    return refused && carries_a_message(left, right);
  }));
  EXPECT_TRUE(carries_a_message(*client, server));
}

TEST(Fork, AChildKeepsNeitherDescriptorsNorMappings) {
  End client;
  End server;
  connect(client, server);
  const std::array descriptors{client.device.native()->cmd_fd, client.device.event_descriptor(),
                               client.queue.native()->channel->fd, client.events.descriptor()};
  EXPECT_TRUE(succeeds_in_a_child([&] {
    for (const int descriptor : descriptors) {
      if (std::filesystem::is_symlink("/proc/self/fd/" + std::to_string(descriptor))) return false;
    }
    std::ifstream maps("/proc/self/maps");
    return std::string(std::istreambuf_iterator<char>(maps), {}).find("/dev/infiniband") == std::string::npos;
  }));
}

}  // namespace
}  // namespace hawser::verbs::test

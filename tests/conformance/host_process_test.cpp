// The library in a program that closes its standard descriptors, changes its user or loses its peer.

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

#include "support/suite.hpp"

namespace hawser::test {
namespace {

constexpr std::size_t large = 600 << 10;
/// No other mapping has this size.
constexpr std::size_t allocation = 7 << 20;

TEST(ProcessWithoutStandardDescriptors, GetsNoneOfOursThereAndItsOutputLandsNowhere) {
  Peer peer([](Stage& stage) {
    for (const int standard : {0, 1, 2}) close(standard);
    std::atomic<bool> landed = false;
    {
      const std::jthread logger([&](const std::stop_token& token) {
        // Past ThreadSanitizer, which would report the very race for the number that is being tested.
        for (; !token.stop_requested(); std::this_thread::sleep_for(100us))
          landed = landed || syscall(SYS_write, 2, "log line", 8) >= 0;
      });
      const Buffer zeros = blank(large);
      Poller poller = must(Poller::create());
      for (Connection& connection : std::array{stage.connect(), stage.accept()}) {
        must(poller.add(connection, Direction::completion, 0));
        require(must(connection.descriptor(Direction::send)) > 2, "it is above the standard three");
        must(connection.receive(blank(large)));
        must(connection.send(zeros));
        eventually([] { return fcntl(0, F_GETFD) < 0 && fcntl(1, F_GETFD) < 0 && fcntl(2, F_GETFD) < 0; });
      }
    }
    stage.say(landed ? 1 : 0);
    _exit(0);
  });
  for (Connection& connection : std::array{peer.accept(), peer.connect()}) {
    const Buffer source = buffer_of(payload(1, large));
    must(connection.send(source));
    require_same(source.bytes(), payload(1, large));
    expect_message(connection, Scratch(large));
  }
  require_equal(peer.hear(), 0);
}

/// The rights of this process's mapping of the peer's allocation, as "rw-s", or nothing.
std::string rights_of_mapping() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const std::size_t end = std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
    if (line.find("memfd:") != std::string::npos && end - std::stoull(line, nullptr, 16) == allocation)
      return line.substr(line.find(' ') + 1, 4);
  }
  return {};
}

/// Grants a part for reading, and on cue one for writing.
void lend_a_part(Stage& stage) {
  Connection connection = stage.connect();
  const Buffer whole = buffer_of(payload(1, allocation));
  const Grant readable = must(connection.expose(slice(whole, 0, 16 << 10), Access::read));
  send_handle(connection, readable);
  stage.await_cue();
  const Grant writable = must(connection.expose(slice(whole, 0, 8), Access::write));
  send_handle(connection, writable);
  stage.await_cue();
}

void read_the_part(Connection& connection) {
  Scratch room(16 << 10);
  must(connection.get(receive_handle(connection), 0, room));
  require_same(room, payload(1, allocation).first(room.size()));
}

class ProcessReach : public testing::Test {
  void SetUp() override {
    if (target().transport != Transport::shm) GTEST_SKIP() << "only shared memory maps Buffers";
  }
};

TEST_F(ProcessReach, AMappingIsReadOnlyUntilAWriteNeedsMore) {
  Peer peer([](Stage& stage) { lend_a_part(stage); });
  Connection connection = peer.accept();
  read_the_part(connection);
  EXPECT_EQ(rights_of_mapping(), "r--s");
  peer.cue();
  must(connection.put(receive_handle(connection), 0, payload(2, 8)));
  EXPECT_EQ(rights_of_mapping(), "rw-s");
  EXPECT_EQ(connection.statistics().bytes_relayed, 0U);
}

TEST_F(ProcessReach, AMappingGoesWithItsDeadOwnerOrAnAbortAndNeedsNoFurtherCall) {
  for (const bool aborts : {false, true}) {
    Peer peer([](Stage& stage) { lend_a_part(stage); });
    Connection connection = peer.accept();
    read_the_part(connection);
    EXPECT_NE(rights_of_mapping(), "");
    aborts ? connection.abort() : peer.kill();
    eventually([] { return rights_of_mapping().empty(); });
  }
}

TEST_F(ProcessReach, AnotherNamespaceGetsAMappingOnlyWithinADomain) {
  for (const int kind : {CLONE_NEWUSER, CLONE_NEWPID}) {
    for (const bool in_domain : {false, true}) {
      Peer peer([](Stage& stage) {
        const std::string user = std::to_string(geteuid());
        const int wanted = static_cast<int>(stage.await_cue());
        const bool entered = unshare(wanted) == 0;
        stage.say(entered ? 1 : 0);
        // The same number as outside, so that only the namespace differs.
        if (entered && wanted == CLONE_NEWUSER)
          std::ofstream("/proc/self/uid_map") << user << ' ' << user << " 1";
        if (const pid_t child = wanted == CLONE_NEWPID ? fork_dependant() : 0)
          _exit(waitpid(child, nullptr, 0) > 0 ? 0 : 1);
        // In a Domain itself, so that it would map whatever it is sent.
        Connection connection = stage.connect({.domain = Domain()});
        read_the_part(connection);
        stage.say(rights_of_mapping().size());
        stage.await_cue();
      });
      peer.cue(kind);
      if (peer.hear() == 0) GTEST_SKIP() << "cannot make namespaces here";
      Connection connection = peer.accept({.domain = in_domain ? std::optional(Domain()) : std::nullopt});
      const Grant grant =
          must(connection.expose(slice(buffer_of(payload(1, allocation)), 0, 16 << 10), Access::read));
      send_handle(connection, grant);
      EXPECT_EQ(peer.hear() > 0, in_domain);
    }
  }
}

TEST_F(ProcessReach, APeerThatHasChangedItsUserSinceConnectingGetsNoMapping) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root, to be two users";
  Peer peer([](Stage& stage) {
    Connection connection = stage.connect({.domain = Domain()});
    become_unprivileged(8 << 20);
    stage.say();
    read_the_part(connection);
    stage.say(rights_of_mapping().size());
    stage.await_cue();
  });
  Connection connection = peer.accept();
  peer.hear();
  const Grant grant =
      must(connection.expose(slice(buffer_of(payload(1, allocation)), 0, 16 << 10), Access::read));
  send_handle(connection, grant);
  EXPECT_EQ(peer.hear(), 0U);
}

}  // namespace
}  // namespace hawser::test

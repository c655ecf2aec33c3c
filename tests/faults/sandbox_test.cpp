#include <fmt/format.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "faults/flows.hpp"

// Peers in what containers are made of. Each makes its own sandbox, which ends with it.

namespace hawser::test {
namespace {

/// Tells the test whether the system allows it. Without root, it takes a user namespace as well.
void enter_namespaces(Stage& stage, int kinds) {
  const std::string user = fmt::format("0 {} 1", geteuid());
  const bool entered = unshare(kinds) == 0;
  const bool as_root_inside = !entered && unshare(kinds | CLONE_NEWUSER) == 0;
  stage.say(entered || as_root_inside ? 0 : errno);
  if (as_root_inside) std::ofstream("/proc/self/uid_map") << user;
  if (!entered && !as_root_inside) stage.await_cue();
}

#define SKIP_WITHOUT_NAMESPACES(peer)                      \
  if (const int refusal = static_cast<int>((peer).hear())) \
  GTEST_SKIP() << "cannot make namespaces here: " << std::strerror(refusal)

// By `_exit`, as the leak checker does not work in every sandbox.
[[noreturn]] void exit_as(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  _exit(status == 0 ? 0 : 1);
}

[[noreturn]] void carry_traffic(Stage& stage) {
  AllTraffic(stage).finish();
  _exit(0);
}

void meet_traffic(Peer& peer) {
  AllTraffic(peer).finish();
  peer.join();
}

TEST(ProcessSandboxed, ATinyDevShmIsNoLimit) {
  Peer peer([](Stage& stage) {
    enter_namespaces(stage, CLONE_NEWNS);
    require(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0, "mounts can be kept private");
    require(mount("tiny", "/dev/shm", "tmpfs", 0, "size=4k,nr_inodes=1") == 0, "a tmpfs can be mounted");
    carry_traffic(stage);
  });
  SKIP_WITHOUT_NAMESPACES(peer);
  meet_traffic(peer);
}

// The namespace has no name for any user, so its side trusts nobody while the other side trusts it.
TEST(ProcessSandboxed, InAnotherUserNamespaceEverythingWorks) {
  Peer peer([](Stage& stage) {
    enter_namespaces(stage, CLONE_NEWUSER);
    carry_traffic(stage);
  });
  SKIP_WITHOUT_NAMESPACES(peer);
  meet_traffic(peer);
}

TEST(ProcessSandboxed, InAnotherPidNamespaceEverythingWorks) {
  Peer peer([](Stage& stage) {
    enter_namespaces(stage, CLONE_NEWPID | CLONE_NEWIPC);
    if (const pid_t child = fork_dependant()) exit_as(child);
    require(getpid() == 1, "this is the first process of its namespace");
    carry_traffic(stage);
  });
  SKIP_WITHOUT_NAMESPACES(peer);
  meet_traffic(peer);
}

void run_ip(const std::string& commands) {
  require(std::system(("printf '" + commands + "' | ip -batch -").c_str()) == 0, "ip does " + commands);
}

TEST(ProcessSandboxed, InAnotherNetworkNamespaceSharedMemoryGivesWayWithItsReason) {
  Peer peer([](Stage& stage) {
    enter_namespaces(stage, CLONE_NEWNET);
    const std::string address = "192.0.2.1:7000";
    const Options options{.transports = target().transport | Transport::shm | Transport::tcp};
    const auto check_path = [](const Path& path) {
      require_mention(path.to_string(), "not shm: ");
      require_mention(path.to_string(), "another network namespace");
    };
    const pid_t server = getpid();
    const pid_t client = fork_dependant();
    if (client == 0) {
      require(unshare(CLONE_NEWNET) == 0, "a second namespace can be made");
      run_ip(fmt::format("link add name near type veth peer name far netns {}\n", server) +
             "address add 192.0.2.2/24 dev near\nlink set near up\n");
      stage.say();
      stage.await_cue();
      require_mention(must_fail(connect(address, {.transports = Transport::shm}), Errc::no_transport),
                      "another network namespace");
      Connection connection = must(connect(address, options));
      check_path(connection.path());
      must(connection.send(buffer_of(payload(1, 300 << 10))));
      expect_message(connection, payload(1, 300 << 10));
      must(connection.close());
      _exit(0);
    }
    eventually([] { return if_nametoindex("far") != 0; });
    run_ip("address add 192.0.2.1/24 dev far\nlink set far up\n");
    Listener listener = must(listen(address, options));
    stage.say();
    Connection connection = must(listener.accept(patience));
    check_path(connection.path());
    echo(connection);
    exit_as(client);
  });
  SKIP_WITHOUT_NAMESPACES(peer);
  peer.hear();
  peer.hear();
  peer.cue();
  peer.join();
}

void forbid_membarrier() {
  std::array<sock_filter, 4> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{rules.size(), rules.data()};
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
              syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0,
          "every thread can be denied a system call");
  require(syscall(SYS_membarrier, 0, 0, 0) < 0 && errno == EPERM, "membarrier is forbidden");
}

TEST(ProcessSandboxed, WithMembarrierForbiddenFromTheStart) {
  if (target().transport != Transport::shm) GTEST_SKIP() << "only shared memory uses it";
  Peer peer([](Stage& stage) {
    forbid_membarrier();
    carry_traffic(stage);
  });
  meet_traffic(peer);
}

// A reader that has not slept through many windows has told its writer not to fence.
TEST(ProcessSandboxed, WithMembarrierForbiddenOnceAReaderReliesOnIt) {
  if (target().transport != Transport::shm) GTEST_SKIP() << "only shared memory uses it";
  constexpr std::size_t flood = 5000;
  constexpr std::size_t trips = 500;
  Peer peer([](Stage& stage) {
    Connection connection = stage.connect({.window = smallest_window, .spin = 0s});
    stage.await_cue();
    for (std::size_t number = 0; number < flood; ++number) {
      while (!connection.ready(Direction::receive)) std::this_thread::sleep_for(10us);
      expect_message(connection, payload(number, 16));
    }
    forbid_membarrier();
    stage.say();
    echo(connection);
    must(connection.close());
    _exit(0);
  });
  Connection connection = peer.accept();
  // Both processes enrol in the background.
  std::this_thread::sleep_for(100ms);
  peer.cue();
  send_numbered(connection, flood, 16);
  peer.hear();
  for (std::size_t trip = 0; trip < trips; ++trip) {
    must(connection.send(payload(trip, 16)));
    expect_message(connection, payload(trip, 16));
  }
  must(connection.close());
  peer.join();
}

}  // namespace
}  // namespace hawser::test

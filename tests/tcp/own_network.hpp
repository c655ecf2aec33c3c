#pragma once

#include <gtest/gtest.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include <fstream>

#include "tcp/sockets.hpp"

namespace hawser::tcp_test {

inline void set_loopback(bool up) {
  ifreq request{};
  std::ranges::copy("lo", request.ifr_name);
  request.ifr_flags = up ? IFF_UP : 0;
  ASSERT_EQ(ioctl(new_socket().get(), SIOCSIFFLAGS, &request), 0);
}

/// Runs the test in a process with a network namespace of its own. The suite's name has to end in DeathTest,
/// which makes it run while this process has no service thread: ThreadSanitizer cannot follow a child of a
/// process with threads.
inline void in_own_network(const std::function<void()>& test) {
  constexpr int no_namespace = 77;
  fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    if (const uid_t user = geteuid(); unshare(CLONE_NEWNET) != 0) {
      if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) _exit(no_namespace);
      std::ofstream("/proc/self/uid_map") << "0 " + std::to_string(user) + " 1";
    }
    try {
      set_loopback(true);
      test();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  if (WIFEXITED(status) && WEXITSTATUS(status) == no_namespace)
    GTEST_SKIP() << "cannot make a network namespace";
  EXPECT_EQ(status, 0);
}

}  // namespace hawser::tcp_test

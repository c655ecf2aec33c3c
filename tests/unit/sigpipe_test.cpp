#include "os/sigpipe.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace hawser::os {
namespace {

class Sigpipe : public testing::Test {
 protected:
  static void write_to_a_closed_pipe() {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    close(ends[0]);
    {
      const NoSigpipe guard;
      EXPECT_EQ(write(ends[1], "", 1), -1);
    }
    EXPECT_EQ(errno, EPIPE);
    close(ends[1]);
  }

  /// Returns whether it was blocked.
  static bool mask(int how) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    sigset_t before;
    pthread_sigmask(how, &set, &before);
    return sigismember(&before, SIGPIPE) == 1;
  }

  void SetUp() override {
    raised = 0;
    handler = std::signal(SIGPIPE, [](int) { raised = 1; });
  }
  void TearDown() override { std::signal(SIGPIPE, handler); }

  static inline volatile std::sig_atomic_t raised;
  void (*handler)(int) = nullptr;
};

TEST_F(Sigpipe, IsDroppedAndTheMaskIsRestored) {
  write_to_a_closed_pipe();
  EXPECT_FALSE(mask(SIG_UNBLOCK));
  EXPECT_EQ(raised, 0);
}

TEST_F(Sigpipe, IsNotLeftPendingForAThreadThatBlocksIt) {
  mask(SIG_BLOCK);
  write_to_a_closed_pipe();
  EXPECT_TRUE(mask(SIG_UNBLOCK));
  EXPECT_EQ(raised, 0);
}

TEST_F(Sigpipe, OfTheProgramsOwnIsKept) {
  mask(SIG_BLOCK);
  raise(SIGPIPE);
  write_to_a_closed_pipe();
  mask(SIG_UNBLOCK);
  EXPECT_EQ(raised, 1);
}

}  // namespace
}  // namespace hawser::os

#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>

namespace hawser::rdma_test {

/// Runs a function in a process of its own, which is killed with this object.
class Child {
 public:
  explicit Child(const std::function<void()>& body) : id_(fork()) {
    if (id_ != 0) return;
    EXPECT_NO_THROW(body());
    std::fflush(stdout);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (id_ <= 0) return;
    signal(SIGKILL);
    wait();
  }

  void signal(int number) const { kill(id_, number); }
  bool stops() { return WIFSTOPPED(wait(WUNTRACED)); }
  bool succeeds() { return wait() == 0; }

 private:
  int wait(int flags = 0) {
    int status = -1;
    waitpid(id_, &status, flags);
    if (!WIFSTOPPED(status)) id_ = 0;
    return status;
  }

  pid_t id_;
};

}  // namespace hawser::rdma_test

#include "os/sigpipe.hpp"

#include <cerrno>
#include <csignal>
#include <ctime>

namespace hawser::os {
namespace {

sigset_t only_sigpipe() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGPIPE);
  return set;
}

}  // namespace

NoSigpipe::NoSigpipe() {
  const sigset_t sigpipe = only_sigpipe();
  sigset_t found;
  pthread_sigmask(SIG_BLOCK, &sigpipe, &found);
  was_blocked_ = sigismember(&found, SIGPIPE) == 1;
  if (was_blocked_ && sigpending(&found) == 0) was_pending_ = sigismember(&found, SIGPIPE) == 1;
}

NoSigpipe::~NoSigpipe() {
  const int number = errno;
  const sigset_t sigpipe = only_sigpipe();
  const timespec at_once{};
  if (!was_pending_) sigtimedwait(&sigpipe, nullptr, &at_once);
  if (!was_blocked_) pthread_sigmask(SIG_UNBLOCK, &sigpipe, nullptr);
  errno = number;
}

}  // namespace hawser::os

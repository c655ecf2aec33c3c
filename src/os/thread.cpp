#include "os/thread.hpp"

#include <pthread.h>

#include <csignal>
#include <thread>

namespace hawser::os {

Result<void> start_thread(const char* name, std::function<void()> body) {
  // A thread inherits its creator's mask; setting it afterwards would leave a gap.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  Result<void> outcome;
  try {
    std::thread([name, body = std::move(body)] {
      pthread_setname_np(pthread_self(), name);
      body();
    }).detach();
  } catch (const std::system_error& failure) {
    outcome = Error(Errc::out_of_memory, "cannot start a thread: " + failure.code().message());
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return outcome;
}

}  // namespace hawser::os

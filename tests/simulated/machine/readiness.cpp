// Waiting for descriptors. The kernel's own are used, since they change only within a call of ours.

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "simulated/machine/scheduler.hpp"
#include "simulated/machine/timespec.hpp"

using namespace hawser::machine;

namespace {

/// The process has one timer descriptor: the service thread's.
Time alarm_time = Time::max();

int poll_until(pollfd* watched, nfds_t count, Time limit) {
  const timespec at_once{};
  long ready = 0;
  pass();
  await([&] { return (ready = syscall(SYS_ppoll, watched, count, &at_once, nullptr, 0)) != 0; }, limit);
  return static_cast<int>(ready);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the library's names are reserved.

int ppoll(pollfd* watched, nfds_t count, const timespec* timeout, const sigset_t*) {
  return poll_until(watched, count, timeout == nullptr ? Time::max() : now() + to_duration(*timeout));
}

int epoll_wait(int set, epoll_event* events, int most, int milliseconds) {
  pollfd watched{set, POLLIN, 0};
  if (milliseconds != 0)
    poll_until(&watched, 1, milliseconds < 0 ? Time::max() : now() + std::chrono::milliseconds(milliseconds));
  return static_cast<int>(syscall(SYS_epoll_pwait, set, events, most, 0, nullptr, 0));
}

int timerfd_create(int, int) noexcept {
  const int timer = eventfd(0, EFD_NONBLOCK);
  spawn("the timer", [timer] {
    for (;;) {
      const Time time = alarm_time;
      if (await([time] { return alarm_time != time; }, time)) continue;
      alarm_time = Time::max();
      eventfd_write(timer, 1);
    }
  });
  return timer;
}

int timerfd_settime(int timer, int, const itimerspec* setting, itimerspec*) noexcept {
  eventfd_t count = 0;
  eventfd_read(timer, &count);
  alarm_time = Time(to_duration(setting->it_value));
  return 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// Threads, locks and time. Defined in the program itself, these take precedence over the C library's.

#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdarg>
#include <ctime>

#include "simulated/machine/scheduler.hpp"
#include "simulated/machine/timespec.hpp"

using namespace hawser::machine;

namespace {

std::uint64_t futex_wakes = 0;

int& held(pthread_mutex_t* mutex) { return mutex->__data.__lock; }
long long& signals(pthread_cond_t* condition) { return condition->__align; }

int wait_for_signal(pthread_cond_t* condition, pthread_mutex_t* mutex, Time limit) {
  const long long seen = signals(condition);
  held(mutex) = 0;
  const bool signalled = await([=] { return signals(condition) != seen; }, limit);
  pthread_mutex_lock(mutex);
  return signalled ? 0 : ETIMEDOUT;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the library's names are reserved.

int pthread_create(pthread_t* thread, const pthread_attr_t*, void* (*body)(void*), void* argument) noexcept {
  *thread = 1;
  spawn("a thread of the library", [=] { body(argument); });
  return 0;
}

int pthread_detach(pthread_t) noexcept { return 0; }

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  pass();
  if (held(mutex) != 0) await([mutex] { return held(mutex) == 0; });
  held(mutex) = 1;
  return 0;
}

int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  pass();
  return held(mutex) != 0 ? EBUSY : (held(mutex) = 1, 0);
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  held(mutex) = 0;
  pass();
  return 0;
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return wait_for_signal(condition, mutex, Time::max());
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t,
                           const timespec* limit) {
  return wait_for_signal(condition, mutex, Time(to_duration(*limit)));
}

int pthread_cond_signal(pthread_cond_t* condition) noexcept { return ++signals(condition), 0; }
int pthread_cond_broadcast(pthread_cond_t* condition) noexcept { return ++signals(condition), 0; }
int pthread_cond_destroy(pthread_cond_t*) noexcept { return 0; }

int pthread_once(pthread_once_t* stage, void (*body)()) {
  enum : pthread_once_t { fresh, begun, done };
  if (*stage == fresh) {
    *stage = begun;
    body();
    *stage = done;
  }
  await([stage] { return *stage == done; });
  return 0;
}

// Reading the clock is slow here, which keeps spinning short.
int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (!running()) return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  const auto nanoseconds = now().time_since_epoch().count();
  *time = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  pass(std::chrono::microseconds(2));
  return 0;
}

// Like the real one, it reads six arguments however many were given.
[[gnu::no_sanitize_address]] long syscall(long number, ...) noexcept {
  static const auto real = reinterpret_cast<long (*)(long, ...)>(dlsym(RTLD_NEXT, "syscall"));
  std::array<long, 6> given{};
  va_list list;
  va_start(list, number);
  for (long& argument : given) argument = va_arg(list, long);
  va_end(list);
  if (number != SYS_futex || !running())
    return real(number, given[0], given[1], given[2], given[3], given[4], given[5]);

  const auto* word = reinterpret_cast<const std::uint32_t*>(given[0]);
  pass();
  if ((static_cast<int>(given[1]) & FUTEX_CMD_MASK) == FUTEX_WAKE) return ++futex_wakes, 0;
  const auto value = static_cast<std::uint32_t>(given[2]);
  const auto* longest = reinterpret_cast<const timespec*>(given[3]);
  const Time limit = longest != nullptr ? now() + to_duration(*longest) : Time::max();
  if (*word == value) await([=, seen = futex_wakes] { return futex_wakes != seen && *word != value; }, limit);
  return 0;
}

int nanosleep(const timespec* time, timespec*) { return sleep(to_duration(*time)), 0; }

int sched_yield() noexcept {
  return running() ? (sleep(Duration(1)), 0) : static_cast<int>(syscall(SYS_sched_yield));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

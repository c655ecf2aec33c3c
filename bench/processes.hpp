#pragma once

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <functional>

namespace bench {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Of all this process's threads, in the kernel too.
inline double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

inline void require(bool success, const char* action) {
  if (success) return;
  std::perror(action);
  std::exit(1);
}

/// Zeroed, and on a page of its own, as the peers' benchmarks have theirs.
inline char* own_memory(std::size_t size) {
  return static_cast<char*>(std::memset(std::aligned_alloc(4096, (size / 4096 + 1) * 4096), 0, size));
}

/// Zeroed, and shared with the children that follow.
inline char* shared_memory(std::size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  require(memory != MAP_FAILED, "mmap");
  return static_cast<char*>(memory);
}

/// Pins this process to the first or the last of the CPUs that it may use.
inline void pin(bool last) {
  cpu_set_t cpus;
  require(sched_getaffinity(0, sizeof cpus, &cpus) == 0, "sched_getaffinity");
  int chosen = -1;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus) && (last || chosen < 0)) chosen = cpu;
  }
  CPU_ZERO(&cpus);
  CPU_SET(chosen, &cpus);
  require(sched_setaffinity(0, sizeof cpus, &cpus) == 0, "sched_setaffinity");
}

/// The other end of a benchmark: a child on a CPU of its own, which lives no longer than this object.
class Peer {
 public:
  explicit Peer(const std::function<void()>& work) : child_(fork()) {
    require(child_ >= 0, "fork");
    pin(child_ == 0);
    if (child_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    work();
    _exit(0);
  }
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer() {
    kill(child_, SIGKILL);
    waitpid(child_, nullptr, 0);
  }

  void await_exit() const {
    siginfo_t end{};
    require(waitid(P_PID, child_, &end, WEXITED | WNOWAIT) == 0 && end.si_status == 0, "the peer");
  }

 private:
  pid_t child_;
};

/// Repeats `step` for about `seconds`, after a tenth of that to warm up. `settle` waits for the peer to catch
/// up, so that only what arrived is counted. Returns steps per second.
template <class Step, class Settle>
double rate_of(double seconds, Step step, Settle settle) {
  double rate = 0;
  for (const double length : {seconds / 10, seconds}) {
    const auto start = Clock::now();
    long steps = 0;
    while (seconds_since(start) < length) {
      for (const long goal = steps + steps / 32 + 1; steps < goal; ++steps) step();
    }
    settle();
    rate = static_cast<double>(steps) / seconds_since(start);
  }
  return rate;
}

}  // namespace bench

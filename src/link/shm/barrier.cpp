#include "link/shm/barrier.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "os/fork.hpp"
#include "os/thread.hpp"

namespace hawser::link::shm {
namespace {

struct Enrolment {
  std::atomic<bool> begun{false};
  std::atomic<bool> complete{false};
};

/// No store stays in flight for this long.
constexpr std::chrono::milliseconds longest_store(2);

bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

}  // namespace

void enrol_for_barriers() {
  Enrolment& enrolment = os::per_process<Enrolment>();
  if (enrolment.begun.exchange(true)) return;
  // Where this fails, every send keeps its own fence.
  static_cast<void>(os::start_thread("hawser-barrier", [&enrolment] {
    enrolment.complete = membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED);
  }));
}

bool enrolled_for_barriers() { return os::per_process<Enrolment>().complete; }

void fence_other_processes() {
  if (membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED)) return;
  // A sandbox has forbidden the call since. The pause is needed once.
  os::per_process<Enrolment>().complete = false;
  std::this_thread::sleep_for(longest_store);
}

void fence_other_threads() {
  if (enrolled_for_barriers()) return fence_other_processes();
  std::this_thread::sleep_for(longest_store);
}

}  // namespace hawser::link::shm

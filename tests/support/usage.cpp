#include "support/usage.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <new>

#include "support/checks.hpp"

namespace hawser::test {
namespace {

thread_local std::size_t allocation_count = 0;

std::size_t status_field(const std::string& name) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(name)) return std::stoull(line.substr(name.size()));
  }
  fail("/proc/self/status has no " + name);
}

}  // namespace

std::size_t allocations() { return allocation_count; }

std::size_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

std::size_t threads() { return status_field("Threads:"); }
std::size_t resident_bytes() { return status_field("VmRSS:") << 10; }
std::size_t pinned_bytes() { return status_field("VmPin:") << 10; }

std::chrono::nanoseconds processor_time() {
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

void become_unprivileged(std::size_t lock_limit) {
  const rlimit limit{lock_limit, lock_limit};
  require(setrlimit(RLIMIT_MEMLOCK, &limit) == 0, "the limit on locked memory can be set");
  if (geteuid() != 0) return;
  constexpr uid_t nobody = 65534;
  require(setgid(nobody) == 0 && setuid(nobody) == 0, "root can be given up");
  // A change of user clears both.
  prctl(PR_SET_DUMPABLE, 1);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
}

}  // namespace hawser::test

// The sanitizers keep their own operators.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
void* operator new(std::size_t size) {
  ++hawser::test::allocation_count;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
#endif

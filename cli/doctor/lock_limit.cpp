#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <fstream>
#include <optional>

#include "common/quantity.hpp"
#include "doctor/checks.hpp"
#include "doctor/loop.hpp"

namespace hawser::cli::doctor {
namespace {

constexpr std::string_view lock_check = "locked-memory";
constexpr std::uint64_t ample = 1 << 30;
constexpr const char* how_to_raise =
    "ulimit -l unlimited; for good, \"* - memlock unlimited\" in /etc/security/limits.conf, "
    "LimitMEMLOCK=infinity "
    "in a systemd unit, or docker run --ulimit memlock=-1";

/// Asks the kernel, since a privileged process is exempt and root in a container often is not. No page is
/// touched.
bool can_lock(std::size_t size) {
  void* memory = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return false;
  const bool locked = mlock2(memory, size, MLOCK_ONFAULT) == 0;
  munmap(memory, size);
  return locked;
}

std::uint64_t pinned_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmPin:") {
  }
  std::uint64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes << 10;
}

struct Capacity {
  std::uint64_t connections = 0;
  bool measured_to_the_end = false;
  std::optional<Error> other_failure;
};

/// Hawser shrinks windows as the allowance runs out, so the count is found by connecting until it has.
Capacity measure_capacity(const std::string& port, std::uint64_t limit) {
  // As many as the usual limit on descriptors allows with room to spare.
  constexpr std::size_t most_loops = 48;
  std::vector<Loop> loops;
  try {
    while (loops.size() < most_loops) loops.emplace_back(port);
  } catch (const Exception& failure) {
    const bool is_the_limit = failure.error().message().find("ulimit -l") != std::string::npos;
    return {2 * loops.size(), true, is_the_limit ? std::nullopt : std::optional(failure.error())};
  }
  const std::uint64_t count = 2 * loops.size();
  return {std::max(count, count * limit / std::max<std::uint64_t>(pinned_bytes(), 1))};
}

}  // namespace

bool examine_lock_limit(Chart& chart, const std::string& port) {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  const std::string size = to_text(static_cast<double>(limit.rlim_cur), Quantity::size);
  if (limit.rlim_cur == RLIM_INFINITY) return chart.pass(lock_check, "", "no limit"), true;
  if (limit.rlim_cur >= ample) return chart.pass(lock_check, "", "the limit is " + size), true;
  if (can_lock(ample))
    return chart.pass(lock_check, "", "the limit of " + size + " does not bind this privileged user"), true;

  const auto [connections, measured_to_the_end, other_failure] = measure_capacity(port, limit.rlim_cur);
  std::string detail = "the limit is " + size;
  if (!other_failure && connections == 0) {
    detail += ", which allows no connection";
  } else if (!other_failure) {
    detail += fmt::format(", which allows {} {} connections a process",
                          measured_to_the_end ? "about" : "at least", connections);
  }
  // Any other failure is for the next check to name.
  const bool has_room = connections > 0 || other_failure;
  if (has_room) detail += "; Buffers beyond it are copied";
  chart.add({has_room ? Verdict::warning : Verdict::failed, lock_check, "", "low_lock_limit", detail,
             how_to_raise});
  return has_room;
}

}  // namespace hawser::cli::doctor

#include "perf/measure/machine.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <vector>

#include "common/failure.hpp"

namespace hawser::cli::perf {
namespace {

std::string without(std::string text, std::initializer_list<const char*> words) {
  for (const char* word : words) {
    while (const char* found = strcasestr(text.c_str(), word))
      text.erase(found - text.c_str(), std::strlen(word));
  }
  for (std::size_t at = 0; (at = text.find("  ")) != std::string::npos;) text.erase(at, 1);
  return text.erase(text.find_last_not_of(' ') + 1);
}

/// As in "2 Cores: AMD EPYC 2.4GHz".
std::string describe_cpu(const utsname& system) {
  std::string model;
  double megahertz = 0;
  bool mixed = false;
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find(": ");
    if (colon == std::string::npos) continue;
    const std::string value = line.substr(colon + 2);
    if (line.starts_with("model name")) {
      mixed = mixed || (!model.empty() && model != value);
      model = value;
    } else if (line.starts_with("cpu MHz")) {
      megahertz = std::max(megahertz, std::strtod(value.c_str(), nullptr));
    }
  }
  std::string text = mixed ? "Mixed CPUs" : without(model, {"(R)", "(TM)", "CPU ", "processor "});
  if (text.empty()) text = system.machine;
  if (!mixed && megahertz > 0 && !text.ends_with("Hz")) {
    text +=
        megahertz < 1000 ? fmt::format(" {:.0f}MHz", megahertz) : fmt::format(" {:.1f}GHz", megahertz / 1000);
  }
  const long cores = sysconf(_SC_NPROCESSORS_ONLN);
  return cores == 1 ? text : fmt::format("{} Cores: {}", cores, text);
}

/// The lowest-numbered CPU of the same core.
int core_of(int cpu) {
  std::ifstream siblings(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
  int first = 0;
  return siblings >> first ? first : cpu;
}

}  // namespace

Host describe_host() {
  utsname system{};
  uname(&system);
  return {system.nodename, describe_cpu(system), fmt::format("{} {}", system.sysname, system.release),
          std::string(qperf_version)};
}

Timers read_timers() {
  Timers timers{};
  std::ifstream file("/proc/stat");
  std::string label;
  file >> label;
  const auto scale = static_cast<std::uint64_t>(ticks_per_second / sysconf(_SC_CLK_TCK));
  for (std::uint64_t& ticks : std::span(timers).subspan(1)) {
    file >> ticks;
    ticks *= scale;
  }
  timers[0] = std::chrono::duration_cast<std::chrono::microseconds>(Clock::now().time_since_epoch()).count();
  return timers;
}

cpu_set_t allowed_cpus() {
  cpu_set_t cpus{};
  checked(sched_getaffinity(0, sizeof cpus, &cpus), "cannot learn the processor affinity");
  return cpus;
}

void run_on(const cpu_set_t& cpus) {
  checked(sched_setaffinity(0, sizeof cpus, &cpus), "cannot set processor affinity");
}

void run_on(std::uint64_t cpu) {
  cpu_set_t one{};
  CPU_SET(cpu, &one);
  const std::string action = fmt::format("cannot set processor affinity (cpu {})", cpu);
  checked(sched_setaffinity(0, sizeof one, &one), action);
}

std::array<cpu_set_t, 2> divide_cpus(const cpu_set_t& cpus, std::size_t wanted) {
  std::vector<int> cores;
  std::vector<int> order;
  std::vector<int> second_threads;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &cpus)) continue;
    const int core = core_of(cpu);
    (std::ranges::count(cores, core) == 0 ? order : second_threads).push_back(cpu);
    cores.push_back(core);
  }
  order.insert(order.end(), second_threads.begin(), second_threads.end());
  if (order.size() < 2) return {cpus, cpus};
  std::array<cpu_set_t, 2> shares{};
  for (std::size_t i = 0; i < std::min(order.size(), 2 * wanted); ++i) CPU_SET(order[i], &shares[i % 2]);
  return shares;
}

}  // namespace hawser::cli::perf
